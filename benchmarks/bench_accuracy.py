"""The ensembles' accuracy: with the settings of Erdem et al. (2005) beside their figures, and with our defaults."""

import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd

import sweeps
from benchmarks.harness import DATA, Measurement
from sweeps.spec import presets

_OCR = presets.values("erdem-ocr", local_files=False)
_PUBLISHED = {"learnpp": "60, 63, 80", "learnpp-mt": "59, 59, 85"}
_DATASETS = {
    "optdigits": {"source": [DATA / "optdigits/optdigits.tra", DATA / "optdigits/optdigits.tes"]},
    "USPS": {"source": [DATA / "usps/zip.train.gz", DATA / "usps/zip.test.gz"], "label": 0},
    "letter, A to J": {"source": DATA / "letter/letter-recognition.data", "label": 0, "classes": list("ABCDEFGHIJ")},
    "gas-drift": {"source": DATA / "gas-drift/batch*.dat*"},
}


def measure() -> Iterator[Measurement]:
    for learner in _OCR["learners"][:2]:
        accuracy = _accuracy("optdigits", _OCR["stages"], learner, _OCR["features"])
        method = f"By stage {_by_stage(accuracy)}; the paper has {_PUBLISHED[learner['type']]}"
        yield Measurement(f"`{learner['type']}` of the preset `erdem-ocr`", accuracy.mean().iloc[-1], " %", method)

    accuracy, work = _accuracy("optdigits", _OCR["stages"]), "Default `LearnPPMT`, optdigits, table 1"
    yield Measurement(f"{work}: stage 2", accuracy[2].mean(), " %", "Mean of 20 draws, standardised", at_least=76)
    yield Measurement(f"{work}: stage 3", accuracy[3].mean(), " %", "The same draws", at_least=96.5)
    yield Measurement(f"{work}: deviation", accuracy[3].std(), " points", "At stage 3", at_most=1)
    for name in ("USPS", "letter, A to J"):
        yield _final(name, "table 1", _OCR["stages"])
    for name in _DATASETS:
        n_classes = 6 if name == "gas-drift" else 10
        counts = [[400 * (label // 2 == stage) for label in range(n_classes)] for stage in range(n_classes // 2)]
        stages = {"counts": counts, "test_counts": [110] * n_classes, "trials": 20}
        yield _final(name, f"{len(counts)} stages of two new classes", stages, 90 if name == "optdigits" else None)


def _final(name: str, schedule: str, stages: dict[str, Any], target: float | None = None) -> Measurement:
    accuracy = _accuracy(name, stages)
    last = accuracy.iloc[:, -1]
    method = f"By stage {_by_stage(accuracy)}; deviation {last.std():.1f} over {len(last)} draws"
    return Measurement(f"Default `LearnPPMT`, {name}, {schedule}", last.mean(), " %", method, at_least=target)


def _accuracy(
    name: str, stages: dict[str, Any], learner: object = "learnpp-mt", features: object = None
) -> pd.DataFrame:
    """In percent, draws by stages."""
    spec = {"kind": "stages", "data": _DATASETS[name], "features": features or {}, "learners": [learner]}
    with tempfile.TemporaryDirectory() as out:
        results = sweeps.run(spec | {"stages": stages | {"references": False}}, out, executor="serial", tracking=False)
        return 100 * results.stages.pivot(index="trial_id", columns="stage", values="accuracy")


def _by_stage(accuracy: pd.DataFrame) -> str:
    return ", ".join(f"{mean:.1f}" for mean in accuracy.mean())
