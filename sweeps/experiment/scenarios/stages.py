"""The kind `stages`: data arrives in a few instalments, which may bring new classes (Erdem et al. 2005).

Each trial draws its own split. One's training rows are another's test rows, so a learner is tuned for each.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest, learner_seed, random_stream
from sweeps.common.measures import Measure, choosing_measure
from sweeps.common.parts import dealt_into_parts
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays
from sweeps.experiment.scenarios.base import CEILING, FLOOR, Scenario, Splits, setting_keys
from sweeps.experiment.scenarios.draws import Draws
from sweeps.experiment.scenarios.stage_scoring import ByStage
from sweeps.experiment.timing import RunShape
from sweeps.features.extracted import Extracted
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.held_out import HeldOutRows, summed_by_part
from sweeps.selection.tuning import TuningRuns
from sweeps.selection.tuning_rounds import most_runs
from sweeps.spec.model import Spec
from sweeps.training.adapters.scikit_learn import RefitAdapter
from sweeps.training.evaluation import CandidateRun
from sweeps.training.learner import Learner, StepFacts
from sweeps.training.runs import Run, RunResult, TrainingData, TrainingSequence

_FOLDS_FOR_AN_SVM = 5


class Stages(Scenario):
    tables = ByStage.tables
    count_key = "stages.trials"
    step_name = "stage"
    is_shared = False

    def __init__(self, spec: Spec, dataset: Dataset, learners: Sequence[Learner]) -> None:
        draws = self._draws = Draws.of(spec, dataset)
        self._groups = dataset.inseparable
        self.first_split = draws.split(0)
        self.n_splits = spec.stages.trials
        self.usual_plan = StepPlan((1,) * len(draws.counts), "mixed")
        self.sources = [_Draw(f"draw-{number}", self.usual_plan, number) for number in range(self.n_splits)]
        trainable = dataset.y[self.first_split.train] if draws.fixed else dataset.y
        measure = choosing_measure(spec.scoring.measure, np.bincount(trainable))
        self.scoring = ByStage(draws, self._groups, dataset.classes, measure)
        self.identity = draws.key, *self.scoring.revisions
        self.references = (CEILING, FLOOR) if spec.stages.references else ()
        for learner in learners:
            if _is_cross_validated(learner) and (draws.counts[0] >= _FOLDS_FOR_AN_SVM).sum() < 2:
                raise InputError(
                    f"{learner.name}: tune needs a first stage with {_FOLDS_FOR_AN_SVM} rows or more of at least two "
                    "classes."
                )
            if learner.tuning and not _is_cross_validated(learner):
                _held_out_rows(draws, self._groups, 0)
            if learner.name in self.references:
                raise InputError(f"The name {learner.name!r} is taken by a reference model. Choose another.")

    @classmethod
    def count_orders(cls, spec: Spec) -> int:
        return spec.stages.trials

    def step_facts(self) -> StepFacts:
        n_classes = self._draws.counts.shape[1]
        return StepFacts(True, n_classes, np.count_nonzero(self._draws.counts[1:], axis=1).min(initial=n_classes))

    def describe(self) -> list[str]:
        sizes = ", ".join(f"{size:,}" for size in self._draws.counts.sum(axis=1))
        return [f"Stages: {sizes} training rows; {len(self.first_split.test):,} test rows"]

    def training_rows(self, split: int) -> Ints:
        return self._draws.split(split).train

    def splits(self, extracted: Extracted | None) -> Splits:
        assert extracted is not None
        return Splits(partial(_data_of_draw, extracted, self._draws), None, extracted.is_fitted_so_far)

    def trial_ids(self, config_key: str, every: int | str) -> Callable[[OrderSource, int], str]:
        return lambda source, _repeat: digest(config_key, source.split)

    def tuning_runs(self, learner: Learner, splits: Splits, training: TrainingSet) -> TuningRuns:
        if not _is_cross_validated(learner):
            plan_run = partial(_run_through_stages, splits, self._draws, self._groups, training.measure)
            return TuningRuns(("stages", training.key), setting_keys(learner), plan_run)
        keys = []
        for setting in learner.possible:
            described = setting.adapter.describe_classifier(setting)
            keys.append(described[1] if described else setting.key)
        plan_run = partial(_fold_of_first_stage, splits, self._draws, self._groups, training.measure)
        return TuningRuns(("first stage", training.key), keys, plan_run, n_folds=_FOLDS_FOR_AN_SVM)

    def tuning_size(self, learner: Learner) -> tuple[int, Learner, RunShape]:
        if _is_cross_validated(learner):
            n_rows = int(self._draws.counts[0].sum())
            fold = RunShape(n_rows, n_rows // _FOLDS_FOR_AN_SVM, n_steps=1)
            return _FOLDS_FOR_AN_SVM * len(learner.possible), learner.adapter.classifier_alone(learner), fold
        n_train, n_test = map(len, self.first_split)
        return most_runs(len(learner.possible)), learner, RunShape(n_train, n_test, len(self._draws.counts))


@dataclass(frozen=True, eq=False)
class _Draw(OrderSource):
    """The stages of one split, whose rows come shuffled already."""

    number: int
    origin = "draw"

    @property
    def split(self) -> int:
        return self.number

    def identity(self) -> object:
        return self.number

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return replace(self.plan.schedule(range(self.plan.n_items), shuffle=None), split=self.number)


def _data_of_draw(extracted: Extracted, draws: Draws, number: int) -> TrainingData:
    data = TrainingData.of(extracted, draws.y, draws.counts.shape[1], *draws.split(number))
    return replace(data, unit_of_row=draws.stage_of_row)


def _is_cross_validated(learner: Learner) -> bool:
    """An SVM's C and width are cross-validated on the first stage, without the ensemble (Erdem et al. 2005)."""
    return learner.tuning is not None and learner.tuning.is_of_svm


def _held_out_rows(draws: Draws, groups: Ints | None, split: int) -> HeldOutRows:
    rows = draws.split(split).train
    strata = draws.stage_of_row * draws.counts.shape[1] + draws.y[rows]
    return HeldOutRows.at_random(strata, None if groups is None else groups[rows], draws.seed)


def _run_through_stages(
    splits: Splits, draws: Draws, groups: Ints | None, measure: Measure, setting: Learner, split: int, draw: int
) -> CandidateRun:
    """A tuning run through all stages, without some rows of each."""
    random = random_stream(draws.seed, "tuning run", split, draw)
    stages = [random.permutation(np.flatnonzero(draws.stage_of_row == stage)) for stage in range(len(draws.counts))]
    run = Run(TrainingSequence.of_steps(stages), int(random.integers(2**31)))
    held_out = _held_out_rows(draws, groups, split)
    return held_out.tuning_run(setting, splits.data(split), run, draw, measure, counts_untaught=False)


def _fold_of_first_stage(
    splits: Splits, draws: Draws, groups: Ints | None, measure: Measure, setting: Learner, split: int, draw: int
) -> CandidateRun:
    rows = draws.rows(split)[0][0]  # they are the first of the split's training rows
    labels = draws.y[rows]
    own_groups = None if groups is None else groups[rows]
    folds = _folds(labels, own_groups)
    kept, held = folds[draw % len(folds)]
    if draw >= len(folds):  # there are fewer groups than folds, and each row counts once
        held = held[:0]
    parts = dealt_into_parts(labels, own_groups, draws.seed)

    def summarise(result: RunResult) -> Arrays:
        scores = measure.row_scores(labels[held], result.predictions[0]) if len(held) else np.empty(0)
        return summed_by_part(scores, parts[held])

    classifier = replace(setting.adapter.classifier_alone(setting), adapter=RefitAdapter)
    run = Run(TrainingSequence.of_steps([kept]), learner_seed(draws.seed, split))
    return CandidateRun(classifier, splits.data(split), run, held, summarise)


def _folds(labels: Ints, groups: Ints | None) -> list[tuple[Ints, Ints]]:
    """The rows come shuffled."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    folds = StratifiedKFold(_FOLDS_FOR_AN_SVM)
    if groups is not None:
        folds = StratifiedGroupKFold(min(_FOLDS_FOR_AN_SVM, len(np.unique(groups))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
        return list(folds.split(labels, labels, groups))
