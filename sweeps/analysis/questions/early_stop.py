"""Would fewer samples do? What moving on to the next class early saves, and what it costs."""

from sweeps.analysis.significance import Difference
from sweeps.analysis.study.cohorts import Cohort, paired
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHAT_IT_COSTS, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import points, share

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    stopped = {full: early for full, early in study.variants("early-stop") if len(paired(full, early, "score")[0])}
    table = tabulate(
        "early_stop",
        "Stopping each step early",
        [_row(study, full, early) for full, early in stopped.items()],
        "Means over the same orders. Paid: the accuracy without early stop minus that with it. "
        "Held-out rows are not taught, and count as saved.",
        unfolded=True,
    )
    return Analysis([_finding(study, full, stopped[full]) for full in study.featured if full in stopped], table).under(
        WHAT_IT_COSTS
    )


def _samples(full: Cohort, early: Cohort) -> tuple[float, float]:
    everything, fewer = paired(full, early, "n_samples")
    return float(everything.mean()), float(fewer.mean())


def _changes(study: Study, full: Cohort, early: Cohort) -> list[Difference]:
    return [study.leads.of_variant(early, full, measure).lead for measure in (study.score_column, "final_accuracy")]


def _finding(study: Study, full: Cohort, early: Cohort) -> str:
    everything, fewer = _samples(full, early)
    on_the_way, in_the_end = _changes(study, full, early)
    return (
        f"Stopping early teaches {full.label} {share(1 - fewer / everything)} fewer samples "
        f"({fewer:,.0f} of {everything:,.0f}). Its {study.score_name} {_change(on_the_way)}, "
        f"and its final accuracy {_change(in_the_end)}."
    )


def _change(paid: Difference) -> str:
    if paid.is_clear:
        return f"{'falls' if paid.mean < 0 else 'rises'} by {points(*paid.size)}"
    return f"changes by {points(*paid.estimate)}, which may be chance" if paid.mean else "stays the same"


def _row(study: Study, full: Cohort, early: Cohort) -> dict[str, Cell]:
    everything, fewer = _samples(full, early)
    on_the_way, in_the_end = _changes(study, full, early)
    return {
        "Configuration": full.label,
        "Samples taught": round(fewer),
        "Without early stop": round(everything),
        "Saved": 1 - fewer / everything,
        "Average incremental accuracy paid": -on_the_way.mean,
        "Final accuracy paid": -in_the_end.mean,
    }
