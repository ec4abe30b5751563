"""The error model in plain loops, and a made-up learner that errs just as a given model says."""

import itertools

import numpy as np

from sweeps.selection.confusions import Confusions
from sweeps.selection.error_model import ErrorModel


def random_model(random, n_classes, n_steps):
    affinity = random.lognormal(size=(2, 2, n_classes, n_classes)) * (1 - np.eye(n_classes))
    return ErrorModel(random.uniform(0.01, 0.1, (n_steps, 3, 3)), affinity)


def cells(strength, step_of):
    """Each (step, i, j) that can occur, with the places of its two factors."""
    for step, i, j in itertools.product(range(len(strength)), range(len(step_of)), range(len(step_of))):
        own, other = step - step_of[i], step - step_of[j]
        if own >= 0 and other >= 0:
            yield (step, i, j), (step, min(own, 2), min(other, 2)), (int(own > 0), int(other > 0), i, j)


def shares(model, step_of):
    """By step, true class and answer."""
    odds = np.zeros((len(model.strength), len(step_of), len(step_of)))
    for cell, of_strength, of_affinity in cells(model.strength, step_of):
        odds[cell] = 1 if cell[1] == cell[2] else model.strength[of_strength] * model.affinity[of_affinity]
    return odds / np.maximum(odds.sum(axis=2, keepdims=True), 1)


def errors(model, step_of, class_rows):
    right = np.diagonal(shares(model, step_of), axis1=1, axis2=2) @ class_rows
    return 1 - right / np.bincount(step_of, class_rows).cumsum()


def sampled_run(model, step_of, class_rows, random):
    labels = np.repeat(np.arange(len(step_of)), class_rows)
    below = shares(model, step_of).cumsum(axis=2)[:, labels]
    answers = (random.random((*below.shape[:2], 1)) > below).sum(axis=2) % len(step_of)
    return Confusions.of(step_of, labels, answers)


def fitted(runs, rounds=25, prior=2):
    n_classes, n_steps = len(runs[0].step_of), max(runs[0].step_of) + 1
    model = ErrorModel(np.zeros((n_steps, 3, 3)), np.ones((2, 2, n_classes, n_classes)) - np.eye(n_classes))

    def counts_and_chances(factor):
        counts, chances = np.zeros((2, *(model.strength, model.affinity)[factor].shape))
        for run in runs:
            seen, share = dict(zip(map(tuple, run.cells), run.counts, strict=True)), shares(model, run.step_of)
            for (step, i, j), *places in cells(model.strength, run.step_of):
                other = (model.affinity[places[1]], model.strength[places[0]])[factor]
                counts[places[factor]] += seen.get((step, i, j), 0)
                chances[places[factor]] += run.n_rows[i] * share[step, i, i] * other
        return counts, chances

    for _ in range(rounds):
        for _ in range(2):
            counts, chances = counts_and_chances(0)
            model.strength[:] = counts / (chances + 1e-9)
        counts, chances = counts_and_chances(1)
        for i, j in itertools.permutations(range(n_classes), 2):
            there, back = np.s_[:, :, i, j], np.s_[:, :, j, i]
            either = ((counts[there] + counts[back]).sum() + prior) / ((chances[there] + chances[back]).sum() + prior)
            pair = (counts[there].sum() + prior) / (chances[there].sum() + prior / either)
            model.affinity[there] = (counts[there] + prior) / (chances[there] + prior / pair)
    return model
