"""How far do the orders' scores spread, and how much of that would chance give?"""

from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MEASURE_NAMES, Study
from sweeps.analysis.summary import HOW_MUCH, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import capitalised, percent, points

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    if not study.plain:
        return Analysis()
    if not (varied := [cohort for cohort in study.plain if cohort.spread("shown").value >= 0]):
        return Analysis().under(HOW_MUCH, "One order cannot show that: raise orders.count, or finish the sweep.")
    first = max(varied, key=lambda cohort: (study.verdicts[cohort].order_matters, cohort.spread("shown").value))
    others = [cohort for cohort in study.featured if cohort in varied and cohort is not first]
    table = tabulate(
        "order_or_chance",
        "Order or chance?",
        [row for cohort in varied if cohort in study.chance for row in _rows(study, cohort)],
        "Standard deviations. That of chance is of one order, when only the seed and the shuffle within its steps "
        "change. It comes from running the first orders once more (orders.reruns).",
        unfolded=True,
    )
    return Analysis([_sentence(study, cohort) for cohort in others], table).under(HOW_MUCH, _sentence(study, first))


def _sentence(study: Study, cohort: Cohort) -> str:
    scores, deviation = cohort.orders["shown"], cohort.spread("shown").value
    if not deviation > 0 and not cohort.extremes:
        return (
            f"Order makes no difference to {cohort.label}: its {study.score_name} is {percent(scores.mean())} in "
            f"{'' if cohort.is_population else 'all '}{cohort.orders_in_words}."
        )
    spread = (
        f"runs from {percent(scores.min())} to {percent(scores.max())} over {cohort.orders_in_words}, with a standard "
        f"deviation of {points(deviation)}"
    )
    if cohort not in study.chance:
        unknown = ", chance included, which orders.reruns = 10 would tell apart" if cohort.task_sizes else ""
        return f"The {study.score_name} of {cohort.label} {spread}{unknown}."
    noise = study.chance[cohort].deviation("shown")
    rest = f"against {points(noise)} when only the seed and the shuffle change" if noise else "and none of it is chance"
    verdict = "matters" if study.verdicts[cohort].order_matters else "is not shown to matter"
    return f"Order {verdict} to {cohort.label}: its {study.score_name} {spread}, {rest}."


def _rows(study: Study, cohort: Cohort) -> list[dict[str, Cell]]:
    verdict = study.verdicts[cohort]
    return [
        {
            "Configuration": cohort.label,
            "Measure": capitalised(MEASURE_NAMES[name]),
            "Over orders": cohort.spread(measure).value,
            "By chance": study.chance[cohort].deviation(measure),
            "Reruns": len(study.chance[cohort].changes),
            "Order matters": "yes" if matters else "not shown",
        }
        for measure, name, matters in (
            ("shown", study.score_column, verdict.order_matters),
            ("final_accuracy", "final_accuracy", verdict.order_matters_final),
        )
    ]
