"""The dry run's estimates against the runs themselves, for each kind; and memory against a feature grid's size.

facebook/dinov2-small must be in Hugging Face's cache or within reach.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.cifar import cifar_images
from benchmarks.command import run_sweep
from benchmarks.harness import DATA, Measurement

_UNITS = {"second": 1, "minute": 60, "hour": 3600}
_STAGES = [[120] * 6 + [0] * 4, [60] * 6 + [120] * 2 + [0] * 2, [40] * 8 + [200] * 2]
_SPECS = {
    "sample-order": f"""
        kind = "sample-order"
        data = {{ source = "{DATA}/letter/letter-recognition.data", label = 0 }}
        orders.count = 28
        scoring.every = 100
        learners = ["online-logistic", {{ type = "sklearn.naive_bayes.GaussianNB", batch_size = 100 }}]
    """,
    "class-order": f"""
        kind = "class-order"
        data = {{ source = "{DATA}/usps/zip.train.gz", label = 0, image_shape = 16 }}
        features.hog = true
        orders = {{ count = 80, curricula = ["optimal", "searched"], control = true }}
        scoring.every = 20
        learners = ["online-logistic", "ilda-apca"]
    """,
    "domain-order": f"""
        kind = "domain-order"
        data = {{ source = "{DATA}/gas-drift/batch*.dat.gz", domain_by_file = true }}
        orders.count = 200
        learners = ["streaming-lda", "ilda-apca"]
    """,
    "class-order, with networks": f"""
        kind = "class-order"
        data = {{ source = "{DATA}/usps/zip.train.gz", label = 0 }}
        orders = {{ count = 100, increment = 2 }}
        learners = [{{ type = "er", params.hidden = [64] }}, {{ type = "der++", params.hidden = [64] }}]
    """,
    "PCA": f"""
        kind = "class-order"
        data = {{ source = "{DATA}/mnist", train_per_class = 200, test_per_class = 200 }}
        features.pca = 50
        orders = {{ count = 200, increment = 2 }}
        scoring.every = "step"
        learners = ["online-logistic"]
    """,
    "bounds": f"""
        kind = "bounds"
        data = {{ source = "{DATA}/mnist" }}
        features.grid.pca = [false, 100]
    """,
    "stages": f"""
        kind = "stages"
        data.source = "{DATA}/optdigits/optdigits.tra"
        stages = {{ counts = {_STAGES}, trials = 150 }}
        learners = ["learnpp", "learnpp-mt"]
    """,
    "lockstep": f"""
        kind = "class-order"
        data = {{ source = "{DATA}/usps/zip.train.gz", label = 0, image_shape = 16 }}
        orders = {{ count = 60, increment = 2 }}
        learners = ["er", "der++"]
    """,
    "tuning": f"""
        kind = "class-order"
        data = {{ source = "{DATA}/semeion/semeion.data.gz", one_hot_labels = 10 }}
        orders = {{ count = 40, increment = 2 }}
        learners = [{{ type = "er", tune = {{ learning_rate = [0.001, 0.01], weight_decay = [0, 0.001, 0.01] }} }}]
    """,
    "backbones": """
        kind = "class-order"
        data = { source = "cifar-100/train", test = "cifar-100/test", classes = ["bee", "bus", "cup", "fox", "sea"] }
        features.resize = 70
        orders = { count = 4, increment = 2, reruns = 0 }

        [[learners]]
        type = "er"
        params = { backbone = "facebook/dinov2-small", epochs = 2 }
        grid.train = ["head", "last-block", "lora"]
    """,
}


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        yield _feature_grid(folder := Path(name))
        cifar_images(folder)
        os.environ["ORDERSWEEP_CACHE"] = f"{name}/cache"
        for kind, keys in _SPECS.items():
            spec = folder / f"{kind}.toml"
            spec.write_text(keys)
            said = run_sweep(spec, folder / kind, "--dry-run").log
            [(count, unit)] = re.findall(r"Time: about (\d+) (second|minute|hour)", said)
            [gigabytes] = re.findall(r"Memory: about ([\d.]+)", said)
            used = run_sweep(spec, folder / kind, watched=True)
            for what, estimate, real, shown in (
                ("time", int(count) * _UNITS[unit], used.seconds, "{:.0f} s"),
                ("memory", float(gigabytes), used.total_gb, "{:.1f} GB"),
            ):
                method = f"Estimated {shown.format(estimate)}, measured {shown.format(real)}"
                off = max(estimate / real, real / estimate)
                yield Measurement(f"`{kind}`: the estimate of {what} is off by", off, "×", method, at_most=2)


def _feature_grid(folder: Path) -> Measurement:
    random = np.random.default_rng(0)
    np.savez(folder / "rows.npz", X=random.normal(size=(20_000, 320)), y=random.integers(10, size=20_000))
    peaks = []
    for count in (4, 40):
        keys = f'data.source = "rows.npz"\nfeatures.grid.pca = {list(range(320 - count, 320))}\norders.count = 1'
        (spec := folder / "grid.toml").write_text(
            f'kind = "sample-order"\n{keys}\nscoring.every = 4000\nlearners = ["nearest-mean"]'
        )
        peaks.append(run_sweep(spec, folder / f"grid-{count}", "--executor=serial", "--no-tracking").peak_gb)
    method = f"{peaks[1]:.2f} GB for 40 settings of 20,000 × 320, against {peaks[0]:.2f} GB for 4"
    return Measurement("Ten times the feature settings: peak memory", peaks[1] / peaks[0], "×", method, at_most=1.3)
