"""The cells of a comparison: means over orders, the leads that hold, and mean ranks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sweeps.analysis.across.columns import Column, Entry, columns_of
from sweeps.analysis.significance import Difference
from sweeps.analysis.study.leads import Leads
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.study import MEASURE_NAMES, Study
from sweeps.common.arrays import Floats
from sweeps.common.parts import BY_PART
from sweeps.errors import InputError, did_you_mean

AHEAD = "ahead"  # of the reference
BEHIND = "behind"  # the reference, or the best
BEST = "best"  # and ahead of every other
_MEASURES = [name for name in ("final_accuracy", *BY_PART) if name != "final_error"]
_NO_LEAD = Difference(math.nan)


@dataclass(frozen=True)
class Score:
    """One cell."""

    by_order: Floats
    deviation: float
    worst: float
    lead: Difference  # over the reference or the best; positive where this method does better
    mark: str | None

    @property
    def mean(self) -> float:
        return float(self.by_order.mean())


class Scoreboard:
    """Constructing it refuses sweeps that have nothing to compare, and an unknown reference or measure."""

    def __init__(self, studies: Sequence[Study], reference: str | None, measure: str | None) -> None:
        for study in studies:
            _check(study)
        self.studies = studies
        self.measure = _measure(studies, measure)
        self.measure_name = MEASURE_NAMES[self.measure]
        self.unit = "draw" if all(study.by_draw for study in studies) else "order"
        self.columns = columns_of(studies, self.measure)
        self.methods = list(dict.fromkeys(method for column in self.columns for method in column.entries))
        self.reference = reference
        if reference is not None and reference not in self.methods:
            raise InputError(f"No sweep has the reference {reference!r}. {did_you_mean(reference, self.methods)}")
        # The best is known only afterwards, so any pair of a column could have been tested.
        sizes = [len(self._measured(column)) for column in self.columns]
        self._n_claims = max(1, sum(math.comb(size, 2) if reference is None else size - 1 for size in sizes if size))

    @cached_property
    def scores(self) -> dict[Column, dict[str, Score]]:
        """By method. One that was not run on a dataset is absent there."""
        return {column: self._scores(column) for column in self.columns}

    @cached_property
    def ranked_columns(self) -> list[Column]:
        """Those that have every method, since ranks among fewer would flatter."""
        return [column for column, scores in self.scores.items() if len(scores) == len(self.methods)]

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """The best has rank 1, and methods that tie share their ranks."""
        means = [[self.scores[column][method].mean for method in self.methods] for column in self.ranked_columns]
        merits = pd.DataFrame(merit(self.measure, means).reshape(-1, len(self.methods)), columns=self.methods)
        return merits.round(12).rank(axis=1, ascending=False).mean().to_dict()

    def frame(self, notes: list[str]) -> pd.DataFrame:
        rows = {
            (method, column.name): {
                "mean": score.mean,
                "std": score.deviation,
                "worst": score.worst,
                "n_orders": len(score.by_order),
                **dict(zip(("lead", "low", "high"), score.lead.estimate, strict=True)),
                "p": score.lead.p,
                "mark": score.mark or "",
                "mean_rank": self.mean_ranks[method],
            }
            for method in self.methods
            for column in self.columns
            if (score := self.scores[column].get(method))
        }
        frame = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(list(rows), names=["method", "dataset"]))
        frame.attrs = {"measure": self.measure, "notes": notes}
        return frame

    def _measured(self, column: Column) -> dict[str, Entry]:
        entries = column.entries.items()
        return {method: entry for method, entry in entries if np.isfinite(entry.cohort.of_orders(self.measure)).all()}

    def _scores(self, column: Column) -> dict[str, Score]:
        entries = self._measured(column)
        if not entries:
            return {}
        best = max(
            entries, key=lambda method: round(float(merit(self.measure, entries[method].cohort.mean(self.measure))), 12)
        )
        yardstick = self.reference or best
        leads = self._leads_over(entries[yardstick], entries) if yardstick in entries else {}
        marks = {method: AHEAD if lead.mean > 0 else BEHIND for method, lead in leads.items() if lead.is_clear}
        if self.reference is None:
            marks = {method: mark for method, mark in marks.items() if mark == BEHIND}
            if leads and len(marks) == len(leads):
                marks[best] = BEST
        scores = {}
        for method, (_, cohort) in entries.items():
            values = cohort.of_orders(self.measure)
            worst = float(values[merit(self.measure, values).argmin()])
            scores[method] = Score(
                values, cohort.deviation(values), worst, leads.get(method, _NO_LEAD), marks.get(method)
            )
        return scores

    def _leads_over(self, yardstick: Entry, entries: dict[str, Entry]) -> dict[str, Difference]:
        parts = {cohort: study.parts for study, cohort in entries.values()}
        chances = {cohort: chance for study, _ in entries.values() for cohort, chance in study.chance_of_seeds.items()}
        leads = Leads(parts, chances, [], [self.measure])
        return {
            method: leads.among_claims(entry.cohort, yardstick.cohort, self.measure, self._n_claims).lead
            for method, entry in entries.items()
            if entry is not yardstick
        }


def _check(study: Study) -> None:
    location, manifest = study.stored.folder.location, study.stored.manifest
    if not study.has("class_scores"):
        raise InputError(f"{location} holds a sweep of the kind {manifest.kind}, which has no learners to compare.")
    if not study.rankings:
        raise InputError(f"{location} holds no finished trial on an order. Run that sweep again.")


def _measure(studies: Sequence[Study], wanted: str | None) -> str:
    """By default the sweeps' own score, or the final accuracy if they differ in that."""
    own = {study.score_column for study in studies}
    measure = wanted or (own.pop() if len(own) == 1 else "final_accuracy")
    cohorts = [cohort for study in studies for cohort in study.plain]
    known = [name for name in _MEASURES if any(np.isfinite(cohort.mean(name)) for cohort in cohorts)]
    if measure not in known:
        raise InputError(f"These sweeps have no measure {measure!r}. {did_you_mean(measure, known)}")
    return measure
