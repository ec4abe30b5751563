"""A `stages` sweep as lines of MLflow's runs table."""

import numpy as np
from numpy.typing import NDArray

from sweeps.analysis.measures import finite, thinned, trial_counts
from sweeps.analysis.stages.scores import Config, Scores, carried_on
from sweeps.analysis.statistics import spread
from sweeps.analysis.summary import Curve, Run
from sweeps.store.reader import Stored

_MEANS = ("avg_incremental_accuracy", "balanced_accuracy", "forgetting", "backward_transfer")


def runs(scores: Scores, stored: Stored) -> list[Run]:
    counts = stored.manifest.spec["stages"]["counts"]
    steps = np.cumsum([sum(stage) for stage in counts]) if counts else np.arange(1, scores.n_stages + 1)
    trials = stored.trials.groupby("config")
    return [
        Run(
            name=config.name,
            config=config.name,
            role="configuration",
            params=_tuned(config),
            metrics=finite(_metrics(config) | trial_counts(trials.get_group(config.name))),
            curves=_curves(config, steps),
        )
        for config in scores.configs
    ]


def _tuned(config: Config) -> dict[str, str]:
    """The setting that most draws chose."""
    if config.tuning.empty:
        return {}
    choice = config.choices().iloc[0]
    return {f"chosen_{name}": f"{choice[name]:g}" for name in ("C", "sigma", "gamma")}


def _metrics(config: Config) -> dict[str, float | None]:
    errors = 1 - config.accuracy
    return {
        "final_error": errors[:, -1].mean(),
        "final_error_std": spread(errors[:, -1]),
        "mean_error": errors.mean(),
        "mean_error_std": spread(errors.mean(axis=1)),
        "avg_incremental_accuracy_std": spread(config.trials["avg_incremental_accuracy"].dropna()),
        "seconds_per_sample": (config.trials["seconds"] / config.trials["n_samples"]).mean(),
        "n_estimators": None if config.members is None else config.members[:, -1].mean(),
        **{name: config.mean_of(name) for name in _MEANS},
    }


def _curves(config: Config, steps: NDArray[np.intp]) -> dict[str, Curve]:
    curves = {"error": thinned(steps, 1 - config.accuracy.mean(axis=0))}
    if len(config.trials) > 1:
        curves["error_std"] = thinned(steps, [spread(stage) for stage in config.accuracy.T])
    if config.growth:
        # Each draw's members in sequence, with the gaps after its shorter stages closed.
        padded = np.hstack([stage[:, 1:] for stage in config.growth])
        packed = np.take_along_axis(padded, np.argsort(np.isnan(padded), axis=1, kind="stable"), axis=1)
        mean = carried_on(packed[:, ~np.isnan(packed).all(axis=0)]).mean(axis=0)
        curves["accuracy_by_members"] = thinned(np.arange(1, len(mean) + 1), mean)
    return curves
