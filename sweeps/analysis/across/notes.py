"""Where the sweeps of a comparison are not comparable, and where a cell rests on less than its neighbours."""

import itertools
from collections.abc import Iterator

from sweeps.analysis.across.columns import SPLIT, Column
from sweeps.analysis.across.scoreboard import Scoreboard
from sweeps.analysis.wording import class_list
from sweeps.common.wording import counted

_MOST_NAMED = 6
_DIFFER_BY_DATASET = ("the seed", SPLIT, "the features", "orders.tasks", "orders.initial", "the scoring points")


def notes_on(board: Scoreboard) -> list[str]:
    """Where the sweeps are not comparable, or a number rests on less than it seems to."""
    finders = (_protocols, _doubles, _settings, _unfinished, _uneven_orders, _uncounted_luck, _gaps)
    return list(dict.fromkeys(note for find in finders for note in find(board)))


def _protocols(board: Scoreboard) -> Iterator[str]:
    """Each column is held against the first on the same data, or else against the first of all."""
    for position, column in enumerate(board.columns):
        earlier = [each for each in board.columns[:position] if each.start_name == column.start_name]
        on_same_data = [each for each in earlier if each.data == column.data]
        if on_same_data:
            names = _both(on_same_data[0], column)
            differences = _differences(on_same_data[0], column)
            yield f"{names} are not comparable, so each has a column: on the same data, they differ in {differences}."
        elif earlier and (differences := _differences(earlier[0], column, _DIFFER_BY_DATASET)):
            yield f"{_both(earlier[0], column)} are not comparable but by their ranks: they differ in {differences}."
    own_data = [
        column.name for column in board.columns if any(each.stored.manifest.own_training for each in column.studies)
    ]
    if own_data:
        yield (
            f"In {_listed(own_data)}, your own training code scores on rows of its own. It compares fairly only with "
            "methods that it scores on the same rows."
        )


def _differences(first: Column, second: Column, ignored: tuple[str, ...] = ()) -> str:
    names = [
        name for name, value in first.protocol.items() if value != second.protocol.get(name) and name not in ignored
    ]
    return "the kind" if "the kind" in names else " and in ".join(names)


def _doubles(board: Scoreboard) -> Iterator[str]:
    methods: dict[tuple[str, str], list[str]] = {}
    for shown, left_out in (pair for column in board.columns for pair in column.doubles):
        folders = shown.study.stored.folder.location, left_out.study.stored.folder.location
        methods.setdefault(folders, []).append(shown.cohort.config)
    for (shown_in, left_in), names in methods.items():
        yield (
            f"Two sweeps ran {_listed(names)} with the same settings, under other versions of the code. "
            f"The table shows the trials of {shown_in}, and not those of {left_in}."
        )


def _settings(board: Scoreboard) -> Iterator[str]:
    for method in board.methods:
        entries = [(column, column.entries[method]) for column in board.columns if method in column.entries]
        for (first, one), (second, other) in itertools.pairwise(entries):
            names = sorted(name for name in one.params | other.params if one.params.get(name) != other.params.get(name))
            if names:
                yield f"{method} has other settings in {second.name} than in {first.name}: {_listed(names)}."
                break


def _unfinished(board: Scoreboard) -> Iterator[str]:
    for study in board.studies:
        n_finished = int((study.trials["status"] == "ok").sum())
        n_planned = study.stored.manifest.n_planned
        if n_finished < n_planned:
            yield (
                f"{study.stored.folder.location} is incomplete: {n_finished:,} of "
                f"{counted(n_planned, 'planned trial')} finished, and only those count."
            )


def _uneven_orders(board: Scoreboard) -> Iterator[str]:
    for column, scores in board.scores.items():
        counts = {len(score.by_order) for score in scores.values()}
        if len(counts) > 1:
            yield (
                f"In {column.name}, the methods have {min(counts):,} to {max(counts):,} {board.unit}s, so their worst "
                f"ones are not comparable. A lead is taken on the {board.unit}s that both methods share."
            )


def _uncounted_luck(board: Scoreboard) -> Iterator[str]:
    uncounted = [
        column.name
        for column, scores in board.scores.items()
        if any(_lacks_parts(column, method, board.measure) for method in scores)
    ]
    if uncounted:
        yield (
            f"In {_listed(uncounted)}, some trials have no {board.measure_name} by parts of the test rows. Their marks "
            "hold for these test rows, and may not hold for new ones."
        )


def _lacks_parts(column: Column, method: str, measure: str) -> bool:
    study, cohort = column.entries[method]
    return study.parts.of_orders(cohort, measure).shape[1] == 1


def _gaps(board: Scoreboard) -> Iterator[str]:
    without = [column.name for column, scores in board.scores.items() if board.reference not in (None, *scores)]
    if without:
        yield f"The reference {board.reference} has no result in {_listed(without)}, so nothing is marked there."
    unranked = [column.name for column in board.columns if column not in board.ranked_columns]
    if not board.ranked_columns:
        yield "No dataset has a result of every method, so there are no mean ranks."
    elif unranked:
        yield f"The mean ranks leave out {_listed(unranked)}, where a method has no result."


def _both(first: Column, second: Column) -> str:
    return f"{first.name} and {second.name}"


def _listed(names: list[str]) -> str:
    return class_list(names, _MOST_NAMED)
