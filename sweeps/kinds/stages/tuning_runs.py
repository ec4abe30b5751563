"""The runs that tune a learner in stages. Each draw has its own race: one's training rows are another's test rows."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest, learner_seed, random_stream
from sweeps.common.parts import dealt_into_parts
from sweeps.errors import InputError
from sweeps.kinds.stages.draw_trials import DrawData
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.references import classifier_alone
from sweeps.kinds.tuning.held_out_rows import HeldOutRows, summed_by_part
from sweeps.kinds.tuning.race import PartSums
from sweeps.kinds.tuning.tuner import TuningRuns
from sweeps.training import Learner, Run, train
from sweeps.training.building.description import Description
from sweeps.training.building.resolving import TEACHING_VERSION
from sweeps.training.runs import TrainingSequence
from sweeps.training.teaching.ensemble import ByStages, classifier_of
from sweeps.training.teaching.refitted import ByRefitting

N_FOLDS = 5


def check_tuning(learner: Learner, draws: Draws, groups: Ints | None) -> None:
    assert learner.tuning is not None
    if not learner.tuning.is_of_svm:
        _held_out_rows(draws, groups, 0)
    elif (draws.counts[0] >= N_FOLDS).sum() < 2:
        raise InputError(
            f"{learner.name}: tune needs a first stage with {N_FOLDS} rows or more of at least two classes."
        )


def described_classifier(learner: Learner) -> tuple[str, str]:
    """The parameters, as JSON, and the identity of the classifier that the references fit."""
    if not isinstance(learner.teacher, ByStages):
        return learner.params, learner.key
    ensemble = learner.builder.prototype
    described = Description(classifier_of(ensemble))
    params = {"estimator": described.type, **described.params}
    if learner.tuning:
        params["tune"] = learner.tuning.lists
    has_own_base = ensemble.estimator is not None
    depends_on_ensemble = has_own_base or (learner.tuning and not learner.tuning.is_of_svm)
    return json.dumps(params, sort_keys=True), digest(TEACHING_VERSION, params, depends_on_ensemble and learner.key)


class AllStages(TuningRuns):
    """The learner goes through all stages, without some rows of each."""

    def __init__(self, source: DrawData, key: str) -> None:
        self._source = source
        self.key = "stages", key
        self.fits_features = source.extracted.is_fitted_so_far
        self.image_shape = source.extracted.image_shape

    def scores(self, learner: Learner, race: int, numbers: Sequence[int]) -> list[PartSums]:
        source = self._source
        data, stages = source.of_draw(race)
        runs = {}
        for number in numbers:
            random = random_stream(source.draws.seed, "tuning run", race, number)
            sequence = TrainingSequence.of_steps([random.permutation(stage) for stage in stages])
            runs[number] = Run(sequence, int(random.integers(2**31)))
        return _held_out_rows(source.draws, source.groups, race).scores(learner, data, runs, counts_untaught=False)


class FirstStage(TuningRuns):
    """An SVM's C and width are cross-validated on the first stage, without the ensemble (Erdem et al. 2005)."""

    def __init__(self, source: DrawData, key: str) -> None:
        self._source = source
        self.key = "first stage", key
        self.fits_features = source.extracted.is_fitted_so_far
        self.image_shape = source.extracted.image_shape
        self.n_folds = N_FOLDS

    def identity(self, learner: Learner) -> str:
        """Ensembles with the same base share their runs."""
        return described_classifier(learner)[1]

    def scores(self, learner: Learner, race: int, numbers: Sequence[int]) -> list[PartSums]:
        source = self._source
        data, [rows, *_] = source.of_draw(race)
        labels = data.rows.y_train[rows]
        groups = None if source.groups is None else source.groups[source.draws.rows(race)[0][0]]
        splits = _splits(labels, groups)
        parts = dealt_into_parts(labels, groups, source.draws.seed)
        classifier = replace(classifier_alone(learner), teacher=ByRefitting())
        results = []
        for number in numbers:
            if number >= len(splits):  # there are fewer groups than folds
                results.append(summed_by_part(np.empty(0), parts[:0]))
                continue
            kept, held = splits[number]
            run = Run(TrainingSequence.of_steps([rows[kept]]), learner_seed(source.draws.seed, race))
            [answers] = train(classifier, data.tested_on(rows[held]), [run])
            results.append(summed_by_part(answers.at_step_ends[0] == labels[held], parts[held]))
        return results


def _held_out_rows(draws: Draws, groups: Ints | None, number: int) -> HeldOutRows:
    stages = draws.rows(number)[0]
    rows = np.concatenate(stages)
    stage_of_row = np.repeat(np.arange(len(stages)), list(map(len, stages)))
    strata = stage_of_row * draws.counts.shape[1] + draws.y[rows]
    return HeldOutRows.at_random(strata, None if groups is None else groups[rows], draws.seed)


def _splits(labels: Ints, groups: Ints | None) -> list[tuple[Ints, Ints]]:
    """The rows come shuffled."""
    folds = StratifiedKFold(N_FOLDS) if groups is None else StratifiedGroupKFold(min(N_FOLDS, len(np.unique(groups))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
        return list(folds.split(labels, labels, groups))
