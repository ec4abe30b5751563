"""The tables of a `stages` sweep."""

import itertools

import numpy as np

from sweeps.analysis.stages.scores import MEANINGS, Config, Scores
from sweeps.analysis.statistics import spread
from sweeps.analysis.style import short_labels
from sweeps.analysis.summary import Cell, Column, Table
from sweeps.common.wording import counted

_MOST_CLASS_COLUMNS = 26
_TERMINAL_LEARNERS = 4
_TERMINAL_ROWS = 30
_ALL_PAIRS_UP_TO = 4


def tables(scores: Scores) -> list[Table]:
    every = [
        _overview(scores),
        *(_by_class(scores, config, number) for number, config in enumerate(scores.configs, 1)),
        _differences(scores),
        _by_stage(scores),
        _tuning(scores),
    ]
    return [table for table in every if table.rows]


def _percents(*titles: str) -> list[Column]:
    return [Column(title=title, style="percent") for title in titles]


def _without_empty_columns(table: Table) -> Table:
    kept = [at for at in range(len(table.columns)) if any(row[at] is not None for row in table.rows)]
    columns, rows = [table.columns[at] for at in kept], [[row[at] for at in kept] for row in table.rows]
    return table.model_copy(update={"columns": columns, "rows": rows})


def _meaning(config: Config) -> str:
    return f" The {config.variant} is {MEANINGS[config.variant]}." if config.variant else ""


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _overall(config: Config, stage: int) -> list[Cell]:
    """The mean and deviation over draws."""
    return [float(config.accuracy[:, stage].mean()), _known(spread(config.accuracy[:, stage]))]


def _members(config: Config, stage: int) -> list[Cell]:
    """The mean number added by a stage, and so far."""
    if (added := config.added) is None:
        return [None, None]
    return [round(float(added[stage]), 1), round(float(np.cumsum(added)[stage]), 1)]


def _overview(scores: Scores) -> Table:
    references = [config for config in scores.configs if config.variant]
    rows = [
        [
            config.name,
            *_overall(config, -1),
            *map(_known, config.intervals[-1]),
            config.on_arrival,
            config.mean_of("forgetting"),
            _members(config, -1)[1],
            len(config.trials),
        ]
        for config in [*scores.ranked, *references]
    ]
    table = Table(
        name="final_accuracy",
        title=f"Accuracy after stage {scores.n_stages}, the last",
        columns=[
            Column(title="Learner"),
            *_percents("Accuracy", "Std.", "Low", "High", "New classes", "Forgetting"),
            Column(title="Members", style="number"),
            Column(title="Draws", style="integer"),
        ],
        rows=rows,
        caption="Means over the draws, on all test rows. Low and High bound the 95% interval of the mean. New classes: "
        "accuracy on the classes that a later stage brings, just after it." + "".join(map(_meaning, scores.references)),
        in_terminal=True,
    )
    return _without_empty_columns(table)


def _by_class(scores: Scores, config: Config, number: int) -> Table:
    """Like tables 2, 3, 5 and 6 of Erdem et al., but turned on its side where classes are many."""
    stages = range(scores.n_stages)
    cells: list[list[Cell]] = [
        [_known(value) if arrival <= stage else None for value, arrival in zip(values, config.arrival, strict=True)]
        for stage, values in enumerate(config.class_accuracy)
    ]
    is_wide = len(scores.classes) <= _MOST_CLASS_COLUMNS
    draws = counted(len(config.trials), "draw")
    caption = f"Mean of {draws}. A dash marks a class that is not yet taught or has no test rows."
    if is_wide:
        columns = [Column(title="Stage", style="integer"), *_percents(*short_labels(scores.classes), "Overall", "Std.")]
        rows: list[list[Cell]] = [[stage + 1, *cells[stage], *_overall(config, stage)] for stage in stages]
        caption += " Overall counts all test rows, those of untaught classes too."
        if config.members is not None:
            columns += [Column(title="Added", style="number"), Column(title="Members", style="number")]
            rows = [[*row, *_members(config, stage)] for stage, row in enumerate(rows)]
    else:
        columns = [Column(title="Class"), *_percents(*(f"Stage {stage + 1}" for stage in stages))]
        rows = [list(row) for row in zip(scores.classes, *cells, strict=True)]
    return Table(
        name=f"class_accuracy_{number}",
        title=f"Accuracy by class and stage: {config.name}",
        columns=columns,
        rows=rows,
        caption=caption + _meaning(config),
        in_terminal=is_wide and config.variant is None and len(scores.learners) <= _TERMINAL_LEARNERS,
    )


def _by_stage(scores: Scores) -> Table:
    table = Table(
        name="stage_accuracy",
        title="Accuracy after each stage",
        columns=[
            Column(title="Learner"),
            Column(title="Stage", style="integer"),
            *_percents("Accuracy", "Std.", "Low", "High"),
            Column(title="Added", style="number"),
            Column(title="Members", style="number"),
        ],
        rows=[
            [config.name, stage + 1, *_overall(config, stage), *map(_known, ends), *_members(config, stage)]
            for config in scores.configs
            for stage, ends in enumerate(config.intervals)
        ],
        caption="Means over the draws, on all test rows. Low and High bound the 95% interval of the mean.",
        in_terminal=len(scores.classes) > _MOST_CLASS_COLUMNS
        and len(scores.configs) * scores.n_stages <= _TERMINAL_ROWS,
    )
    return _without_empty_columns(table)


def _differences(scores: Scores) -> Table:
    """Few learners are all compared at every stage; of many, the best with each other one at the end."""
    ranked = scores.ranked
    is_full = len(ranked) <= _ALL_PAIRS_UP_TO
    pairs = list(itertools.combinations(ranked, 2)) if is_full else [(ranked[0], other) for other in ranked[1:]]
    last = scores.n_stages - 1
    compared = [(a, b, stage) for a, b in pairs for stage in (range(scores.n_stages) if is_full else [last])]
    compared += [(a, other, last) for a in ranked[:1] for other in scores.references]
    rows: list[list[Cell]] = []
    for a, b, stage in compared:
        difference, n_ahead = a.compare(b, stage)
        if difference.n_pairs:
            ends = _known(difference.low), _known(difference.high)
            rows.append([a.name, b.name, stage + 1, difference.mean, *ends, n_ahead, difference.n_pairs])
    table = Table(
        name="paired_differences",
        title="Paired differences in accuracy",
        columns=[
            Column(title="Learner"),
            Column(title="Against"),
            Column(title="Stage", style="integer"),
            *_percents("Difference", "Low", "High"),
            Column(title="Wins", style="integer"),
            Column(title="Draws", style="integer"),
        ],
        rows=rows,
        caption="In percentage points, over the same draws of this data set. Low and High bound each difference's 95% "
        "interval, not corrected for the number of comparisons. Wins counts the draws in which the learner is ahead.",
        in_terminal=len(rows) <= _TERMINAL_ROWS,
    )
    return _without_empty_columns(table)


def _tuning(scores: Scores) -> Table:
    rows: list[list[Cell]] = [
        [config.name, choice["C"], choice["sigma"], choice["gamma"], choice["count"], choice["accuracy"]]
        for config in scores.configs
        if len(config.tuning)
        for choice in config.choices().to_dict("records")
    ]
    return Table(
        name="tuning",
        title="C and σ chosen by cross-validation",
        columns=[
            Column(title="Learner"),
            *(Column(title=title, style="number") for title in ("C", "σ", "gamma")),
            Column(title="Draws that chose it", style="integer"),
            *_percents("5-fold accuracy"),
        ],
        rows=rows,
        caption="Each draw chooses on its own first stage; the accuracy is the mean over all draws. "
        "gamma = 1 / (2 σ²).",
        in_terminal=len(rows) <= _TERMINAL_ROWS,
    )
