"""Does order change each learner's final model, only its score during training, or nothing?"""

from collections.abc import Sequence
from enum import IntEnum, auto

from sweeps.analysis.study.aims import MEASURE_NAMES
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MOST_LINES, Study
from sweeps.analysis.summary import HOW_MUCH, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import capitalised, first_lines, learner_list, name_list, percent

TABLES = ("curves",)
_MOST_RANGES = 2  # in one line


class _Effect(IntEnum):
    """Learners with the same one share a line. The lines come in this order."""

    FINAL_MODEL = auto()
    DURING_TRAINING = auto()
    NOT_SHOWN = auto()
    NOT_KNOWN = auto()
    SAME_MODEL_BUT_SCORES = auto()  # which are shown to differ during training
    SAME_MODEL = auto()
    NONE = auto()


def answer(study: Study) -> Analysis:
    if not study.verdicts:
        return Analysis()
    varied = [cohort for cohort in study.plain if cohort.n_orders > 1 and cohort not in study.guessers]
    lines = _lines(study, [cohort for cohort in study.learners if cohort in varied])
    guessing = guessing_lines(study)
    if not varied and not all(verdict.guessing for verdict in study.verdicts.values()):
        lines.append(_without_spread(study))
    others = _lines(study, [cohort for cohort in study.featured if cohort in varied and cohort not in study.learners])
    table = tabulate(
        "order_or_chance",
        "Order or chance?",
        [row for cohort in varied for row in _rows(study, cohort)],
        "Over orders: the standard deviation of the measure. Order matters if that is more than chance and the luck of "
        f"the {study.scored_rows} would give.",
        notes={
            "By chance": "By chance: the standard deviation of one order's runs, when only the seed and the shuffle "
            "within its steps change. Some orders are run again to measure it."
        },
        unfolded=True,
    )
    return Analysis(others, table).under(HOW_MUCH, *first_lines(lines + guessing, MOST_LINES, "order_or_chance"))


def guessing_lines(study: Study) -> list[str]:
    """On the learners that have learnt nothing in any of their settings."""
    lines = []
    for cohort in study.learners:
        if guessing := study.guessers.get(cohort):
            claim = "does no" if guessing.is_certain else f"has too few {study.scored_rows} to show that it does"
            lines.append(
                f"{cohort.label} {claim} better than guessing: its {MEASURE_NAMES[guessing.measure]} is "
                f"{percent(guessing.score)}, and guessing gives {percent(guessing.by_guessing)}."
            )
    return lines


def _without_spread(study: Study) -> str:
    labels = [each.label for each in study.verdicts.values() if each.order_matters or each.order_matters_final]
    if labels:
        names = learner_list(labels)
        return f"Order matters to {names}, as the chosen order shows. To see how much, raise orders.count."
    if study.all_orders:
        return "To tell the spread of all orders from the luck of the test rows, raise orders.count."
    return (
        f"One order cannot show that: raise orders.{'max_runs' if study.is_limited else 'count'}, or finish the sweep."
    )


def _lines(study: Study, cohorts: Sequence[Cohort]) -> list[str]:
    alike: dict[tuple[_Effect, bool, str], list[Cohort]] = {}
    for cohort in sorted(cohorts, key=lambda each: -each.spread("shown").value):
        is_uncounted = study.verdicts[cohort.label].n_parts == 1
        alike.setdefault((_effect(study, cohort), is_uncounted, cohort.orders_in_words), []).append(cohort)
    lines = []
    said = None
    for (effect, _, orders), own in sorted(alike.items(), key=lambda item: item[0]):
        lines.append(_sentence(study, effect, own, "" if orders == said else f"over {orders}, "))
        said = orders
    return lines


def _effect(study: Study, cohort: Cohort) -> _Effect:
    verdict = study.verdicts[cohort.label]
    is_flat = not (cohort.spread("shown").value > 0 or cohort.spread(study.aim.final).value > 0 or cohort.extremes)
    if is_flat and not (verdict.order_matters or verdict.order_matters_final):
        return _Effect.NONE
    if verdict.order_matters_final:
        return _Effect.FINAL_MODEL
    if verdict.has_same_model and cohort.spread(study.aim.final).value == 0:
        return _Effect.SAME_MODEL_BUT_SCORES if verdict.order_matters else _Effect.SAME_MODEL
    if verdict.order_matters:
        return _Effect.DURING_TRAINING
    return _Effect.NOT_SHOWN if cohort in study.chance else _Effect.NOT_KNOWN


def _sentence(study: Study, effect: _Effect, cohorts: Sequence[Cohort], over: str) -> str:
    """`over` names the orders, unless the line before has."""
    names = learner_list([cohort.label for cohort in cohorts])
    orders = cohorts[0].orders_in_words
    score_name = "mean error during training" if study.score_column == "mean_error" else study.score_name
    during = over + _ranges(cohorts, "shown", score_name)
    matters = f"Order matters to {names}"
    if study.verdicts[cohorts[0].label].n_parts == 1:
        matters += f" on these {study.scored_rows}"
    if effect is _Effect.FINAL_MODEL:
        finals = _ranges(cohorts, study.aim.final, study.aim.final_name)
        return f"{matters}, and changes the final model: {over}{finals}."
    if effect is _Effect.DURING_TRAINING:
        return f"{matters}: {during}.{_on_the_final_model(study, cohorts[0])}"
    if effect is _Effect.NOT_SHOWN:
        return f"Order is not shown to matter to {names}: {during}, which may be chance."
    if effect is _Effect.NOT_KNOWN:
        cure = "a higher orders.max_runs" if study.is_limited else "orders.reruns = 10"
        return (
            f"Whether order matters to {names} is not known: {during}, chance included, which {cure} would tell apart."
        )
    if effect is _Effect.NONE:
        scores = name_list([percent(cohort.mean("shown")) for cohort in cohorts])
        all_orders = orders if cohorts[0].is_population else f"all {orders}"
        return f"Order makes no difference to {names}: the {study.score_name} is {scores} in {all_orders}."
    return _of_same_model(study, effect, cohorts, during)


def _on_the_final_model(study: Study, cohort: Cohort) -> str:
    if not cohort.spread(study.aim.final).value > 0:  # a stream may have no test rows
        return ""
    if study.stored.has_tasks:
        return " The cause may only be that easier classes come first: the final model is not shown to change."
    return " The final model is not shown to change."


def _of_same_model(study: Study, effect: _Effect, cohorts: Sequence[Cohort], during: str) -> str:
    is_known = all(cohort.config in study.stored.manifest.order_free for cohort in cohorts)
    names = learner_list([cohort.label for cohort in cohorts])
    same = f"Every order gives {names} the same model{'' if is_known else ', as far as the test rows show'}."
    if study.stored.has_tasks:
        return f"{same} Only the classes scored early differ: {during}."
    if effect is _Effect.SAME_MODEL_BUT_SCORES:
        return f"{same} Order changes only how soon it gets good: {during}."
    return f"{same} {capitalised(during)}, which may be chance."


def _ranges(cohorts: Sequence[Cohort], measure: str, name: str) -> str:
    def of(cohort: Cohort) -> str:
        scores = cohort.of_orders(measure)
        return f"from {percent(scores.min())} to {percent(scores.max())}"

    if len(cohorts) == 1:
        return f"its {name} runs {of(cohorts[0])}"
    if len(cohorts) <= _MOST_RANGES:
        return f"their {name} runs {', and '.join(map(of, cohorts))}"
    widest = max(cohorts, key=lambda cohort: cohort.spread(measure).value)
    return f"the {name} varies most for {widest.label}, {of(widest)}"


def _rows(study: Study, cohort: Cohort) -> list[dict[str, Cell]]:
    verdict = study.verdicts[cohort.label]
    chance = study.chance.get(cohort)
    claims = {study.aim.score: verdict.order_matters, study.aim.final: verdict.order_matters_final}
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
