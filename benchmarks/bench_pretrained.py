"""`features.network`: its time against a plain batched loop, and its memory on 60,000 images.

The timed model, facebook/dinov2-small, must be in Hugging Face's cache or within reach.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.cifar import cifar_images
from benchmarks.harness import Measurement
from sweeps.data import load_dataset
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.executors import Executors
from sweeps.execution.options import Execution
from sweeps.features.extraction import extract_features
from sweeps.features.setting import FeatureSetting
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from sweeps.spec.model import ResourceSpec

_MODEL, _SIDE, _BATCH = "facebook/dinov2-small", 98, 64
_N_IMAGES = 60_000


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        os.environ["ORDERSWEEP_CACHE"] = f"{name}/cache"
        yield from _time(Path(name))
        yield from _memory(Path(name))


def _time(folder: Path) -> Iterator[Measurement]:
    import transformers  # noqa: F401 (neither side is charged for it in this process; our workers are)

    images = cifar_images(folder)
    data = DataSpec(source=[str(images / part) for part in ("train", "test")])
    spec = FeatureSpec(network=_MODEL, resize=[_SIDE, _SIDE])
    dataset = load_dataset(data, spec)
    FeatureSetting.of(dataset, spec)
    with Executors(Execution("ray")) as backends:
        backends(ResourceSpec())  # a sweep starts Ray for its trials anyway
        start = time.perf_counter()
        ours = extract_features(dataset, FeatureSetting.of(dataset, spec), CachedMap(backends, ResourceSpec())).numbers
        seconds = time.perf_counter() - start
    start = time.perf_counter()
    plain = _plain_loop([file.path for file in dataset.image_files or ()])
    plain_seconds = time.perf_counter() - start
    method = (
        f"{seconds:.0f} s against {plain_seconds:.0f} s; features differ by at most {np.abs(ours - plain).max():.1g}"
    )
    yield Measurement(
        f"{len(ours):,} images on Ray, against a plain loop", seconds / plain_seconds, "×", method, at_most=1.2
    )


def _plain_loop(paths: list[str]) -> np.ndarray:
    import torch
    from transformers import AutoModel

    torch.set_num_threads(os.cpu_count() or 1)
    model, rows = AutoModel.from_pretrained(_MODEL).eval(), []
    for start in range(0, len(paths), _BATCH):
        images = (Image.open(path).convert("RGB") for path in paths[start : start + _BATCH])
        pixels = np.array([image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for image in images]) / 255
        inputs = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], dtype=torch.float32)
        with torch.inference_mode():
            rows.append(model(inputs.permute(0, 3, 1, 2)).pooler_output.numpy().copy())
    return np.concatenate(rows)


def _memory(folder: Path) -> Iterator[Measurement]:
    from transformers import Dinov2Config, Dinov2Model

    layers = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 32}
    Dinov2Model(Dinov2Config(**layers)).save_pretrained(folder / "tiny")
    (folder / "tiny" / "preprocessor_config.json").write_text(json.dumps({"image_processor_type": "ViTImageProcessor"}))
    images, y = (
        np.random.default_rng(0).integers(256, size=(_N_IMAGES, 32, 32, 3), dtype=np.uint8),
        np.arange(_N_IMAGES) % 10,
    )
    np.savez(folder / "images.npz", X=images, y=y)
    for number, image in enumerate(images):
        (folder / "files" / str(y[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "files" / str(y[number]) / f"{number}.png")
    for source in ("files", "images.npz"):
        (spec := folder / f"{source}.toml").write_text(
            f'kind = "class-order"\ndata.source = "{source}"\nfeatures = {{ network = "tiny", resize = 224 }}\n'
            'orders.count = 2\nscoring.every = "step"\nlearners = ["nearest-mean"]'
        )
        places = "--out", str(folder / f"{source}-out"), "--tracking-uri", f"sqlite:///{folder}/mlflow.db"
        peak = _largest_process([sys.executable, "-m", "sweeps", "run", str(spec), *places])
        work = f"The largest process, for {_N_IMAGES:,} images of 32 × 32 pixels at 224, from {source}"
        yield Measurement(work, peak / 1e9, " GB", "A whole sweep on Ray, with a tiny model", at_most=2)


def _largest_process(command: list[str]) -> int:
    """The highest resident memory among the command and all that it starts, Ray's workers included."""
    driver, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while driver.poll() is None:
        time.sleep(0.2)
        processes: list[Any] = [driver, *driver.children(recursive=True)]
        peak = max(peak, *map(_high_water_mark, processes))
    if driver.returncode:
        raise RuntimeError("The sweep failed.")
    return peak


def _high_water_mark(process: psutil.Process) -> int:
    try:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    except OSError:  # it has ended
        return 0
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)
