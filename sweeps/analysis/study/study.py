"""Everything that the answers about a sweep are drawn from. Each part is read when a question first asks for it."""

from functools import cached_property

import pandas as pd

from sweeps.analysis.study.chunks import ChunkReader
from sweeps.analysis.study.class_scores import ClassScores, summarise_class_scores
from sweeps.analysis.study.cohorts import Cohort, find_cohorts
from sweeps.analysis.study.confirmation import Confirmation, find_confirmations
from sweeps.analysis.study.curves import Curves, summarise_curves
from sweeps.analysis.study.task_scores import TaskScores, summarise_task_scores
from sweeps.store.reader import Stored

MAX_FEATURED = 4
_AXIS_NAMES = {
    "n_samples": "Training samples",
    "n_classes": "Classes taught",
    "error_all": "Test error",
    "error_seen": "Error on taught classes",
    "error_prequential": "Prequential error so far",
}


class Study:
    """What a sweep is follows from its tables and columns, and never from the name of its kind."""

    def __init__(self, stored: Stored) -> None:
        self.stored, self.classes, self.spec = stored, stored.manifest.classes, stored.manifest.spec
        self.domains, trials = stored.manifest.domains, stored.trials
        self.by_draw = self.has("stages")  # its trials differ in their rows, and not only in their order
        self.unit = "draw" if self.by_draw else "order"
        progress, errors = stored.curve_columns
        self.axis_names = _AXIS_NAMES[progress], _AXIS_NAMES[errors]
        if self.by_draw:
            self.score_name, score = "final error", trials["final_error"]
        elif stored.has_tasks or self.domains:
            self.score_name, score = "average incremental error", 1 - trials["avg_incremental_accuracy"]
        elif errors == "error_prequential":
            self.score_name, score = "prequential error", trials["prequential_error"]
        else:
            self.score_name, score = "mean error", trials["mean_error"]

        # From here on, a domain is a task of one unit.
        self.trials = trials.assign(score=score, units=trials["domain_order" if self.domains else "class_order"])
        if self.domains:
            self.trials["task_sizes"] = [[1] * len(self.domains)] * len(trials)
        self.cohorts = find_cohorts(self.trials, is_complete=len(trials) == stored.manifest.n_planned)
        self.originals = [cohort for cohort in self.cohorts if cohort.variant is None]
        # Beside starts, fixed orders have no random orders to stand among, so they stay out of most answers.
        self.plain = [cohort for cohort in self.originals if cohort.start is not None] or self.originals
        self.reader = ChunkReader(stored, self.cohorts)

    def has(self, *tables: str) -> bool:
        return set(tables) <= set(self.stored.manifest.tables)

    @cached_property
    def curves(self) -> dict[Cohort, Curves]:
        every = self.spec["scoring"]["every"]
        return summarise_curves(
            self.reader, self.cohorts, *self.stored.curve_columns, None if every == "step" else every
        )

    @cached_property
    def class_scores(self) -> dict[Cohort, ClassScores]:
        """Of the cohorts that have them: an accuracy matrix gives none, and nor does a stream without test rows."""
        return summarise_class_scores(self.reader, self.cohorts, self.classes)

    @cached_property
    def tasks(self) -> list[list[str]]:
        """The units of each task, if all orders have the same tasks."""
        return self.stored.manifest.tasks or [[domain] for domain in self.domains]

    @cached_property
    def task_scores(self) -> dict[Cohort, TaskScores]:
        """Of the plain cohorts with several steps."""
        stepped = [cohort for cohort in self.plain if len(cohort.task_sizes) > 1]
        if self.domains:
            return summarise_task_scores(self.reader, stepped, self.domains, self.tasks, ["domain_scores"])
        tables = ["class_scores", *(["task_scores"] if self.stored.manifest.own_training else [])]
        return summarise_task_scores(self.reader, stepped, self.classes, self.tasks, tables)

    @cached_property
    def confirmations(self) -> list[Confirmation]:
        if not self.has("search"):
            return []
        return find_confirmations(self.trials, self.originals, self.spec["search"]["objective"])

    def rows(self, table: str) -> dict[Cohort, pd.DataFrame]:
        """Each cohort's rows of a small table, if it has any, with the `order_id` of their trials."""
        trials = [cohort.trials[["trial_id", "order_id"]].assign(cohort=cohort) for cohort in self.cohorts]
        # In the cohorts' sequence, so that sums do not depend on the one in which the trials finished.
        return (
            dict(iter(pd.concat(trials).merge(self.stored.frame(table)).groupby("cohort", sort=False)))
            if trials
            else {}
        )

    @cached_property
    def stages(self) -> dict[Cohort, pd.DataFrame]:
        """Each cohort's `accuracy` and `n_estimators`, with a row for each draw and a column for each stage."""
        return {
            cohort: rows.pivot(index="order_id", columns="stage", values=["accuracy", "n_estimators"]).astype(float)
            for cohort, rows in self.rows("stages").items()
        }

    @cached_property
    def rankings(self) -> list[list[Cohort]]:
        """Per start, the plain configurations from the lowest mean score to the highest."""
        starts: dict[int | None, list[Cohort]] = {}
        for cohort in self.plain:
            starts.setdefault(cohort.start, []).append(cohort)
        return [sorted(cohorts, key=lambda cohort: round(cohort.mean("score"), 12)) for cohorts in starts.values()]

    @cached_property
    def featured(self) -> list[Cohort]:
        """The cohorts that get sentences of their own: all if they are few, or else the leaders."""
        if len(self.plain) <= MAX_FEATURED:
            return [cohort for ranking in self.rankings for cohort in ranking]
        return [ranking[0] for ranking in self.rankings][:MAX_FEATURED]

    def variants(self, variant: str) -> list[tuple[Cohort, Cohort]]:
        """Each plain cohort that has this variant, and the variant's cohort."""
        derived = {(cohort.baseline, cohort.start): cohort for cohort in self.cohorts if cohort.variant == variant}
        return [(cohort, derived[key]) for cohort in self.plain if (key := (cohort.config, cohort.start)) in derived]
