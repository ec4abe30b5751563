"""Does order matter to each learner: on the way, to its final model, or not at all?"""

from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MEASURE_NAMES, MOST_LINES, Study
from sweeps.analysis.summary import HOW_MUCH, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import capitalised, class_list, first_lines, percent

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    if not study.verdicts:
        return Analysis()
    varied = [cohort for cohort in study.plain if cohort.n_orders > 1]
    if not varied:
        return Analysis().under(HOW_MUCH, _without_spread(study))
    learners = sorted((each for each in study.learners if each in varied), key=lambda each: _dependence(study, each))
    lines = first_lines([_sentence(study, cohort) for cohort in learners], MOST_LINES, "order_or_chance")
    others = [_sentence(study, cohort) for cohort in study.featured if cohort in varied and cohort not in learners]
    table = tabulate(
        "order_or_chance",
        "Order or chance?",
        [row for cohort in varied for row in _rows(study, cohort)],
        "Over orders: the standard deviation of the measure. Order matters if that is more than chance and the luck of "
        "the test rows would give.",
        notes={
            "By chance": "By chance: the standard deviation of one order's runs, when only the seed and the shuffle "
            "within its steps change. The first orders are run again to measure it (orders.reruns)."
        },
        unfolded=True,
    )
    return Analysis(others, table).under(HOW_MUCH, *lines)


def _without_spread(study: Study) -> str:
    labels = [each.label for each in study.verdicts.values() if each.order_matters or each.order_matters_final]
    if labels:
        return (
            f"Order matters to {class_list(labels, 4)}, as the gain below shows. To see how much, raise orders.count."
        )
    if study.all_orders:
        return "To tell the spread of all orders from the luck of the test rows, raise orders.count."
    return "One order cannot show that: raise orders.count, or finish the sweep."


def _dependence(study: Study, cohort: Cohort) -> tuple[bool, bool, bool, float]:
    """Sorts those first whose final model depends on order, and those last whose final model never changes."""
    verdict = study.verdicts[cohort.label]
    return (
        not verdict.order_matters_final,
        _ends_alike(cohort),
        not verdict.order_matters,
        -cohort.spread("shown").value,
    )


def _ends_alike(cohort: Cohort) -> bool:
    return cohort.spread("final_accuracy").value == 0


def _sentence(study: Study, cohort: Cohort) -> str:
    verdict = study.verdicts[cohort.label]
    label = cohort.label
    on_the_way = f"its {study.score_name} {_range(cohort, 'shown')}"
    in_the_end = f"its final accuracy {_range(cohort, 'final_accuracy')}"
    over = f"over {cohort.orders_in_words}"
    is_flat = not cohort.spread("shown").value > 0 and not cohort.extremes
    if is_flat and not cohort.spread("final_accuracy").value > 0:
        orders = cohort.orders_in_words if cohort.is_population else f"all {cohort.orders_in_words}"
        return (
            f"Order makes no difference to {label}: its {study.score_name} is {percent(cohort.mean('shown'))} in "
            f"{orders}."
        )
    matters = f"Order matters to {label}" if verdict.n_parts > 1 else f"Order matters to {label} on these test rows"
    if verdict.order_matters and verdict.order_matters_final:
        return f"{matters}, on the way and in the end: {over}, {on_the_way}, and {in_the_end}."
    if verdict.order_matters_final:
        return f"{matters} in the end: {in_the_end} {over}. It is not shown to matter on the way."
    if _ends_alike(cohort):
        ending = f"{label} ends at {percent(cohort.mean('final_accuracy'))} in every order."
        if verdict.order_matters:
            return f"{ending} Order matters to it only on the way: {on_the_way} {over}."
        return f"{ending} {_not_shown(study, cohort, f'{on_the_way} {over}', 'on the way')}"
    if verdict.order_matters:
        has_final = cohort.spread("final_accuracy").value > 0
        rest = " It is not shown to matter in the end." if has_final else ""
        return f"{matters} on the way: {on_the_way} {over}.{rest}"
    return _not_shown(study, cohort, f"{on_the_way} {over}", f"to {label}")


def _not_shown(study: Study, cohort: Cohort, scores: str, where: str) -> str:
    if cohort in study.chance:
        return f"Order is not shown to matter {where}: {scores}, which may be chance."
    return (
        f"Whether order matters {where} is not known: {scores}, chance included, which orders.reruns = 10 would tell "
        "apart."
    )


def _range(cohort: Cohort, measure: str) -> str:
    scores = cohort.orders[measure]
    if scores.isna().all():  # a stream may have no test rows
        return "is unknown"
    return f"runs from {percent(scores.min())} to {percent(scores.max())}"


def _rows(study: Study, cohort: Cohort) -> list[dict[str, Cell]]:
    verdict = study.verdicts[cohort.label]
    chance = study.chance.get(cohort)
    claims = {study.score_column: verdict.order_matters, "final_accuracy": verdict.order_matters_final}
    return [
        {
            "Configuration": cohort.label,
            "Measure": capitalised(MEASURE_NAMES[measure]),
            "Over orders": cohort.spread(measure).value,
            "By chance": chance.deviation(measure) if chance else None,
            "Reruns": len(chance.reruns) if chance else None,
            "Order matters": "yes" if matters else "not shown",
        }
        for measure, matters in claims.items()
        if cohort.spread(measure).value >= 0
    ]
