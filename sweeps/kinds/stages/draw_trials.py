"""Runs one learner through one draw of stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.metrics import TaskMatrix, TrialScores, measure
from sweeps.common.parts import RowParts, dealt_into_parts, part_columns
from sweeps.features.extracted import Extracted
from sweeps.kinds import part_scores
from sweeps.kinds.score_tables import add_logged, score_columns
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.references import FLOOR, classifier_alone
from sweeps.kinds.trial_runner import Runner
from sweeps.store.trial import Rows, Trial
from sweeps.training import Learner, Run, TrainingData, train, warm_up
from sweeps.training.runs import TrainingSequence


@dataclass(frozen=True, slots=True)
class DrawTrial(Trial):
    draw: int


@dataclass(frozen=True, eq=False)
class DrawData:
    """The rows of every draw, under one feature setting."""

    extracted: Extracted
    draws: Draws
    groups: Ints | None
    n_classes: int

    def of_draw(self, number: int) -> tuple[TrainingData, list[Ints]]:
        """The draw's rows, and each stage's positions among its training rows."""
        stages, test = self.draws.rows(number)
        rows = np.concatenate(stages)
        positions = np.split(np.arange(len(rows)), self.draws.counts.sum(axis=1).cumsum()[:-1])
        return TrainingData.of(self.extracted, self.draws.y, self.n_classes, rows, test), positions

    def test_parts(self, number: int) -> RowParts:
        """A row has one part in all draws, so that the parts show the luck of the dataset itself."""
        test = self.draws.rows(number)[1]
        return RowParts(self._part_of_row[test], self.draws.y[test], self.n_classes, self._part_of_row.max() + 1)

    @cached_property
    def _part_of_row(self) -> Ints:
        y = self.draws.y
        tested = self.draws.fixed[1] if self.draws.fixed else np.arange(len(y))
        parts = np.zeros(len(y), np.int64)
        parts[tested] = dealt_into_parts(
            y[tested], None if self.groups is None else self.groups[tested], self.draws.seed
        )
        return parts


@dataclass(eq=False)
class StageRunner(Runner):
    source: DrawData
    classes: Sequence[str]
    learners: Mapping[tuple[int, int], Learner]  # by position and draw, as tuned for that draw

    @property
    def draws(self) -> Draws:
        return self.source.draws

    def warm_up(self, trial: DrawTrial) -> None:
        warm_up(
            self.learners[trial.config.learner_index, trial.draw], fits_features=self.source.extracted.is_fitted_so_far
        )

    def run(self, trial: DrawTrial) -> Rows:
        trial.raise_obstacle()
        learner = self.learners[trial.config.learner_index, trial.draw]
        seed = learner_seed(self.draws.seed, trial.draw)
        data, stages = self.source.of_draw(trial.draw)
        rows = Rows()
        if trial.config.variant:
            learner = classifier_alone(learner)
            sequences = [TrainingSequence.of_steps([each]) for each in self._reference_rows(trial, stages)]
        else:
            sequences = [TrainingSequence.of_steps(stages)]
        answers = train(learner, data, [Run(sequence, seed, keeps_model=trial.keeps_model) for sequence in sequences])
        rows.model = answers[-1].model
        hits = np.concatenate([each.class_hits for each in answers])
        self._add_scores(rows, hits, answers[0].member_hits, data.rows)
        is_right = np.concatenate([each.at_step_ends for each in answers]) == data.rows.y_test
        by_class = self.source.test_parts(trial.draw)
        without_each = part_scores.of_final_model(by_class, is_right[-1])
        if "forgetting" in rows.trial:
            without_each |= part_scores.of_tasks(by_class, is_right, self._first_stages)
        rows.trial |= part_columns(rows.trial, without_each)
        if not trial.config.variant:
            add_logged(rows, answers[0].logbook)
        return rows

    @cached_property
    def _first_stages(self) -> Ints:
        """For each class, the first stage that teaches it; or the number of stages, if none does."""
        counts = self.draws.counts
        return np.where(counts.any(axis=0), (counts > 0).argmax(axis=0), len(counts))

    def _reference_rows(self, trial: DrawTrial, stages: list[Ints]) -> Iterator[Ints]:
        """What a fresh classifier learns at each stage: the ceiling all rows so far, shuffled; the floor the latest."""
        for position, stage in enumerate(stages):
            random = random_stream(self.draws.seed, "ceiling", trial.draw, position)
            yield stage if trial.config.variant == FLOOR else random.permutation(stage[-1] + 1)

    def _add_scores(self, rows: Rows, hits: Ints, by_member: list[Ints], data: Workload) -> None:
        counts = self.draws.counts
        n_test = np.bincount(data.y_test, minlength=len(self.classes))
        tested = n_test > 0
        numbers = np.arange(1, len(hits) + 1)
        accuracy = hits.sum(axis=1) / n_test.sum()
        by_class = hits[:, tested] / n_test[tested]
        sizes = [len(members) for members in by_member]
        rows.tables["stages"] = {
            "stage": numbers,
            "accuracy": accuracy,
            "n_estimators": np.cumsum(sizes) if sizes else [None] * len(hits),
        }
        rows.tables["class_scores"] = score_columns(by_class, n_test[tested], list(compress(self.classes, tested)))
        if sizes:
            rows.tables["members"] = {
                "stage": np.repeat(numbers, sizes),
                "n_estimators": np.arange(1, sum(sizes) + 1),
                "accuracy": np.concatenate(by_member) / n_test.sum(),
            }

        first_stage = self._first_stages
        new_classes = np.bincount(first_stage, minlength=len(counts) + 1)[:-1]
        rows.trial |= {
            "class_order": [
                self.classes[index] for index in np.argsort(first_stage, kind="stable")[: new_classes.sum()]
            ],
            "task_sizes": new_classes.tolist(),
            "n_samples": len(data.y_train),
        }
        has_tasks = set(range(len(counts))) <= set(first_stage[tested].tolist())
        tasks = TaskMatrix.of(by_class, n_test[tested], first_stage[tested]) if has_tasks else None
        rows.trial |= measure(TrialScores(1 - accuracy, by_class, tasks))
