"""Text, a deployed model and constraints, on Banking77.

sentence-transformers/all-MiniLM-L6-v2 must be in Hugging Face's cache or within reach.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import sweeps
from benchmarks.harness import DATA, Measurement, cpu_seconds
from sweeps.data import load_dataset
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.executors import Executors
from sweeps.execution.options import Execution
from sweeps.features.extraction import extract_features
from sweeps.features.ngrams import USUAL_WIDTH, hashed_ngrams
from sweeps.features.setting import FeatureSetting
from sweeps.orders.constraints import Constraints
from sweeps.orders.space import OrderSpace
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from sweeps.spec.model import ResourceSpec

_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_DATA = {"source": str(DATA / "banking77" / "train.csv"), "test": str(DATA / "banking77" / "test.csv")}
_DEPLOYED = 37


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORDERSWEEP_CACHE"] = folder
        yield from _constrained_draws()
        yield _ngrams()
        yield from _release_plan()
        yield _embedding()
        for name, features, target in (("n-grams", {}, 83), (_MODEL, {"network": _MODEL}, 88)):
            spec = {"kind": "sample-order", "data": _DATA, "features": features, "scoring": {"every": "step"}}
            error = sweeps.train(spec | {"learners": ["streaming-lda"]}, "random-0").trial["final_error"]
            yield Measurement(f"`streaming-lda` on {name}", 100 * (1 - error), " %", "Final accuracy", at_least=target)


def _constrained_draws() -> Iterator[Measurement]:
    for step_size, n_groups in ((1, 0), (10, 50)):
        random = np.random.default_rng(0)
        pairs = random.permutation(1000).reshape(-1, 2).tolist()
        links = [sorted(random.choice(len(pairs), 2, replace=False)) for _ in range(200 - n_groups)]
        before = tuple((pairs[earlier][0], pairs[later][1]) for earlier, later in links)
        constraints = Constraints(before, tuple(map(tuple, pairs[:n_groups])))
        space = OrderSpace((step_size,) * (1000 // step_size), constraints=constraints)
        start = time.perf_counter()
        n_allowed = sum(space.allows(space.draw(random)) for _ in range(1000))
        work = f"1,000 orders of 1,000 classes under 200 constraints, in steps of {step_size}"
        yield Measurement(work, time.perf_counter() - start, " s", f"{n_allowed:,} checked as allowed", at_most=10)


def _ngrams() -> Measurement:
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = pd.read_csv(_DATA["source"])["text"].tolist()
    plain = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=USUAL_WIDTH, dtype=np.float32)
    ratio = cpu_seconds(lambda: plain.transform(texts).toarray()) / cpu_seconds(
        lambda: hashed_ngrams(texts, USUAL_WIDTH)
    )
    return Measurement("N-grams, against scikit-learn's HashingVectorizer", ratio, "×", "10,003 texts", at_least=2)


def _embedding() -> Measurement:
    import torch
    from sentence_transformers import SentenceTransformer

    dataset, spec = load_dataset(DataSpec.model_validate(_DATA)), FeatureSpec(network=_MODEL)
    with Executors(Execution("ray")) as backends:
        backends(ResourceSpec())  # a sweep starts Ray for its trials anyway
        start = time.perf_counter()
        ours = extract_features(dataset, FeatureSetting.of(dataset, spec), CachedMap(backends, ResourceSpec())).numbers
        seconds = time.perf_counter() - start
    torch.set_num_threads(os.cpu_count() or 1)
    start = time.perf_counter()
    assert dataset.texts is not None
    plain = SentenceTransformer(_MODEL).encode(dataset.texts.tolist())
    theirs = time.perf_counter() - start
    method = f"{seconds:.0f} s against {theirs:.0f} s; features differ by at most {np.abs(ours - plain).max():.1g}"
    return Measurement(f"{len(ours):,} texts on Ray, against `encode`", seconds / theirs, "×", method, at_most=1)


def _release_plan() -> Iterator[Measurement]:
    classes = np.random.default_rng(0).permutation(pd.read_csv(_DATA["source"])["category"].unique()).tolist()
    deployed, later = classes[:_DEPLOYED], classes[_DEPLOYED:]
    spec: dict[str, Any] = {"kind": "sample-order", "data": _DATA | {"classes": deployed}, "scoring": {"every": "step"}}
    model = sweeps.train(spec | {"learners": ["online-logistic"]}, "random-0")
    pairs = np.reshape(later[:20], (10, 2)).tolist()
    orders = {"increment": 8, "before": pairs[:6], "together": pairs[6:], "curricula": ["searched"]}
    spec = {"kind": "class-order", "data": _DATA, "orders": orders, "learners": [{"start": model, "replay": 500}]}
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        trials = sweeps.run(spec, out, tracking=False).trials
        minutes = (time.perf_counter() - start) / 60
    is_searched = trials["order_id"].str.endswith("searched")
    average, final = trials["avg_incremental_accuracy"], 1 - trials["final_error"]
    beaten = [
        100 * (each[~is_searched] < each[is_searched].mean()).mean() for each in (average + final, average, final)
    ]
    method = f"Of {(~is_searched).sum()}, in the objective. Average accuracy: {beaten[1]:.1f}. Final: {beaten[2]:.1f}"
    yield Measurement("Five releases of eight: allowed random orders beaten", beaten[0], " %", method, at_least=99)
    yield Measurement("That sweep, with its report", minutes, " min", f"{os.cpu_count()} cores", at_most=5)
