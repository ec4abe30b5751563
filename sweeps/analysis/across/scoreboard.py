"""The cells of a comparison: means over orders, the leads that hold, and mean ranks."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sweeps.analysis.across.columns import Column, Entry, columns_of
from sweeps.analysis.significance import Difference
from sweeps.analysis.study.aims import MEASURE_NAMES, stored_name
from sweeps.analysis.study.leads import Leads
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.study import Study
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
        self.has_plain_scores = studies[0].has_plain_scores
        self.unit = "draw" if all(study.by_draw for study in studies) else "order"
        self.columns = columns_of(studies, self.measure)
        self.methods = list(dict.fromkeys(method for column in self.columns for method in column.entries))
        self.reference = reference
        if reference is not None and reference not in self.methods:
            raise InputError(f"No sweep has the reference {reference!r}. {did_you_mean(reference, self.methods)}")
        # Unless a measure is asked for, that of the final model stands beside the score.
        self.final: Scoreboard | None = None
        final = studies[0].aim.final
        if measure is None and final != self.measure and final in _known_measures(studies):
            self.final = copy.copy(self)
            self.final.measure = final

    @property
    def measure_name(self) -> str:
        return MEASURE_NAMES[self.measure]

    @cached_property
    def _n_claims(self) -> int:
        """The best is known only afterwards, so any pair of a column could have been tested."""
        sizes = [len(self._measured(column)) for column in self.columns]
        return max(1, sum(math.comb(size, 2) if self.reference is None else size - 1 for size in sizes if size))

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
        if self.final:
            frame = frame.join(self.final.frame(notes)[["mean", "std", "worst", "mark"]].add_prefix("final_"))
        frame.attrs = {"measure": stored_name(self.measure), "notes": notes}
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
        leads = self._leads_over(entries[yardstick], entries, self._n_claims) if yardstick in entries else {}
        if self.reference is None:  # to be the best is one claim, however many the rivals are
            as_the_best = self._leads_over(entries[best], entries, len(self.columns))
            if all(lead.is_behind for lead in as_the_best.values()):
                leads = as_the_best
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

    def _leads_over(self, yardstick: Entry, entries: dict[str, Entry], n_claims: int) -> dict[str, Difference]:
        parts = {cohort: study.parts for study, cohort in entries.values()}
        chances = {cohort: chance for study, _ in entries.values() for cohort, chance in study.chance_of_seeds.items()}
        guessers = [cohort for study, cohort in entries.values() if cohort in study.guessers]
        leads = Leads(parts, chances, [], [self.measure], guessers)
        return {
            method: leads.among_claims(entry.cohort, yardstick.cohort, self.measure, n_claims).lead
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
    """By default the sweeps' own score, or that of the final model if they differ in that."""
    scores = {study.aim.score for study in studies}
    finals = {study.aim.final for study in studies}
    if any(study.has_plain_scores for study in studies):
        if len(finals) > 1:
            raise InputError("These sweeps' scores are not of one kind. Compare those with the same scoring.better.")
        own = {stored_name(name): name for name in scores | finals}
        if wanted and wanted not in own:
            raise InputError(f"These sweeps have no measure {wanted!r}. {did_you_mean(wanted, own)}")
        return own[wanted] if wanted else (scores if len(scores) == 1 else finals).pop()
    measure = wanted or next((each.pop() for each in (scores, finals) if len(each) == 1), "final_accuracy")
    if measure not in (known := _known_measures(studies)):
        raise InputError(f"These sweeps have no measure {measure!r}. {did_you_mean(measure, known)}")
    return measure


def _known_measures(studies: Sequence[Study]) -> list[str]:
    cohorts = [cohort for study in studies for cohort in study.plain]
    return [
        name for name in (*_MEASURES, studies[0].aim.final) if any(np.isfinite(cohort.mean(name)) for cohort in cohorts)
    ]
