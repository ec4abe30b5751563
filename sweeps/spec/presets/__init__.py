"""The specs that ship with ordersweep. Each file's first line says what it does."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from sweeps.errors import InputError, did_you_mean

PAPERS = {"wenzel": "Wenzel and Förstner (2009)", "erdem": "Erdem et al. (2005)"}
_IMAGE_FOLDER = "cmp-facade-elements"
# What `--data DIR` reads in place of each OpenML dataset: the files as their makers publish them.
_LOCAL_FILES: dict[str, dict[str, Any]] = {
    "openml:41082": {"source": ["usps/zip.train.gz", "usps/zip.test.gz"], "label": 0},
    "openml:28": {"source": ["optdigits/optdigits.tra", "optdigits/optdigits.tes"]},
    "openml:554": {"source": "mnist/train-images-idx3-ubyte.gz", "test": "mnist/t10k-images-idx3-ubyte.gz"},
    "openml:1476": {"source": "gas-drift/batch*.dat*"},
}


def names() -> list[str]:
    found = (file.name.removesuffix(".toml") for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    return sorted(found, key=lambda name: (name != "quickstart", name))


def of_paper(paper: str) -> list[str]:
    return [name for name in names() if name.startswith(f"{paper}-")]


def text(name: str) -> str:
    if name not in names():
        raise InputError(f"There is no preset {name!r}. {did_you_mean(name, of_paper(name) or names())}")
    return files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8")


def headline(name: str) -> str:
    return text(name).partition("\n")[0].removeprefix("# ")


def values(name: str, *, local_files: bool) -> dict[str, Any]:
    spec = tomllib.loads(text(name))
    if local_files:
        spec["data"] |= _LOCAL_FILES.get(spec["data"]["source"], {})
    return spec


def lacking_folder(name: str, data_folder: Path) -> Path | None:
    """The folder of images that the preset reads, if it is not there."""
    folder = data_folder / _IMAGE_FOLDER
    return folder if tomllib.loads(text(name))["data"]["source"] == _IMAGE_FOLDER and not folder.is_dir() else None
