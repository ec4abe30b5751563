"""Does a sample cost the same all along the sequence? The paper's second measure."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import NDArray

from sweeps.analysis import drawing, style
from sweeps.analysis.lines import Line
from sweeps.analysis.study.chunks import Chunk
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHAT_IT_COSTS, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.common.arrays import Floats

TABLES = ("timings",)
_STRETCHES = 20
_NOTABLE_GROWTH = 2
_FEWEST_TRIALS = 8
_EARLY = 0.26  # of the sequence: its first quarter, and a little for rounding
_LATE = 0.76
_SHORTEST = 0.7  # of the usual stretch
_MICRO = 1e6


def answer(study: Study) -> Analysis:
    lines, trial_growths = _timings(study)
    growths = {cohort: growth for cohort, line in lines.items() if (growth := _growth(line)) is not None}
    slowing = [cohort for cohort in growths if _always_grows(trial_growths[cohort])]
    findings = []
    if slowing:
        cohort = max(slowing, key=growths.__getitem__)
        findings.append(
            f"{cohort.label} slows down: a sample takes {growths[cohort]:.1f} times as long in the last quarter of the "
            "sequence as in the first, scoring included."
        )
    rows: list[dict[str, Cell]] = [
        {
            "Configuration": cohort.label,
            "Seconds per trial": cohort.trials["seconds"].median(),
            "Microseconds per sample": _MICRO * seconds_per_sample(cohort),
            "Growth": growths.get(cohort),
        }
        for cohort in study.plain
    ]
    table = tabulate(
        "time",
        "Time",
        rows,
        "Medians over trials, scoring included. Other programs on the machine disturb them.",
        notes={
            "Growth": "Growth: a sample's time in the last quarter of the sequence, divided by its time in the first."
        },
        numbers=["Seconds per trial", "Microseconds per sample", "Growth"],
    )
    plots = drawing.of_few(
        study,
        "time_per_sample",
        "Time per sample along the sequence",
        "How long it takes to learn one sample and to score, as training goes on. A rising line marks a learner that "
        "slows down. It is the geometric mean over the trials, which one slow trial hardly moves.",
        list(lines),
        partial(_draw, study, lines),
    )
    return Analysis(findings, table, plots).under(WHAT_IT_COSTS)


def seconds_per_sample(cohort: Cohort) -> float:
    return float((cohort.trials["seconds"] / cohort.trials["n_samples"]).dropna().median())


def _always_grows(trial_growths: Sequence[float]) -> bool:
    """A busy machine slows some trials early and some late. A learner that slows down does so in nearly all."""
    known = [growth for growth in trial_growths if np.isfinite(growth)]
    return len(known) >= _FEWEST_TRIALS and float(np.quantile(known, 0.1, method="lower")) >= _NOTABLE_GROWTH


def _timings(study: Study) -> tuple[dict[Cohort, Line], dict[Cohort, list[float]]]:
    """Microseconds per sample, pooled in equal stretches of the sequence; and each trial's own growth."""
    growths: dict[Cohort, list[float]] = {cohort: [] for cohort in study.plain}
    totals = {cohort: np.zeros((3, _STRETCHES + 1)) for cohort in study.plain}
    lengths = {cohort: cohort.trials["n_samples"].max() for cohort in study.plain}
    for chunk in study.reader.stream("timings", ["n_samples", "seconds_per_sample"]):
        for cohort, share in study.reader.by_cohort(chunk):
            if cohort in totals:
                timed = (share.columns["seconds_per_sample"] > 0) & _is_usual(share)
                samples, seconds = share.columns["n_samples"][timed], share.columns["seconds_per_sample"][timed]
                stretches = np.rint(samples / lengths[cohort] * _STRETCHES).astype(np.intp)
                for total, weights in zip(totals[cohort], (None, samples, np.log(seconds)), strict=True):
                    total += np.bincount(stretches, weights, _STRETCHES + 1)
                growths[cohort] += _trial_growths(share.owners[timed], samples / lengths[cohort], seconds)
    lines = {}
    for cohort, total in totals.items():
        counts, samples, logs = total[:, total[0] > 0]
        if len(counts) > 1:
            lines[cohort] = Line(samples / counts, _MICRO * np.exp(logs / counts))
    return lines, growths


def _trial_growths(trials: NDArray[np.intp], progress: Floats, seconds: Floats) -> list[float]:
    """Each trial's fastest stretch in the last quarter, over its fastest in the first. Disturbances only add time."""
    early, late = np.full((2, trials.max(initial=0) + 1), np.nan)
    for fastest, chosen in ((early, progress <= _EARLY), (late, progress > _LATE)):
        np.fmin.at(fastest, trials[chosen], seconds[chosen])
    return (late / early).tolist()


def _is_usual(timings: Chunk) -> NDArray[np.bool_]:
    """A short stretch, such as the rows left over at the end, bears a whole scoring pass and so seems slow."""
    ends = timings.columns["n_samples"]
    lengths = np.diff(ends, prepend=0)
    lengths[timings.ends - timings.lengths] = ends[timings.ends - timings.lengths]
    return lengths >= _SHORTEST * np.median(lengths)


def _growth(line: Line) -> float | None:
    early, late = line.y[line.x <= _EARLY * line.x[-1]], line.y[line.x > _LATE * line.x[-1]]
    return float(np.median(late) / np.median(early)) if len(early) else None


def _draw(study: Study, lines: dict[Cohort, Line], cohorts: Sequence[Cohort]) -> Figure:
    figure, (panel,) = style.panels()
    handles = [drawing.draw_line(panel, lines[cohort], **style.series(study.series_of(cohort))) for cohort in cohorts]
    times = np.concatenate([lines[cohort].y for cohort in cohorts])
    if times.max() > 10 * times.min():
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        style.plain_log_ticks(panel.yaxis)
    else:
        panel.set_ylim(0, 1.1 * times.max())
    panel.set(xlabel="Training samples", ylabel="Microseconds per sample", xlim=(0, None))
    style.legend_below(figure, handles, [cohort.label for cohort in cohorts])
    return figure
