"""One point of the feature grid, checked against a dataset before any feature is computed."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sweeps.common.wording import counted
from sweeps.data import Dataset, limits
from sweeps.errors import InputError
from sweeps.features.backbone_rows import BackboneRows
from sweeps.features.embedding import Embedding, naming
from sweeps.features.extracted import SO_FAR, check_components, columns_with_gaps
from sweeps.features.image_embedding import ImageEmbedding
from sweeps.features.ngrams import USUAL_WIDTH
from sweeps.features.own_features import OwnFeatures
from sweeps.features.text_embedding import TextEmbedding
from sweeps.spec.features import FeatureSpec, HogSpec

_SMALLEST_DIVISOR = 1e-25
_HOG_VERSION = 2  # raise it when HOG's values change, so that its trials run again
_PCA_VERSION = 2  # likewise


@dataclass(frozen=True)
class FeatureSetting:
    """The steps from a dataset's rows to features, with their defaults filled in."""

    name: str  # its place in the grid; empty without one
    steps: dict[str, Any]  # as the column `features` shows them
    image_shape: tuple[int, ...] | None  # at which images are extracted; None where the rows serve as they are
    n_extracted: int  # the width before PCA, if the training rows hold every category
    embedding: Embedding | None = None
    n_of_text: int = 0  # features, which follow the number columns
    own_features: OwnFeatures | None = None  # of the model that the learners start from, in place of all steps
    backbone_rows: BackboneRows | None = None  # in place of the embedding's features, for a backbone that trains
    frozen: "FeatureSetting | None" = None  # beside those: that backbone's features before any training

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        spec: FeatureSpec,
        name: str = "",
        base: Path = Path(),
        gpus: float = 0,
        key: str = "features.network",
    ) -> Self:
        """`base` is where a network's folder is looked for, and `key` what a message calls the network."""
        with naming(key):
            return cls._of(dataset, spec, name, base, gpus)

    @classmethod
    def _of(cls, dataset: Dataset, spec: FeatureSpec, name: str, base: Path, gpus: float) -> Self:
        divisor = spec.divide or dataset.pixel_range
        if divisor < _SMALLEST_DIVISOR:
            raise InputError(f"features.divide is {divisor:g}, which is too small to divide by.")
        steps: dict[str, Any] = {} if divisor == 1 else {"divide": divisor}
        _check_steps(dataset, spec)
        width, shape, n_of_text = dataset.numbers.shape[1], None, 0
        embedding: Embedding | None = None
        if dataset.texts is not None:
            if spec.network:
                embedding = TextEmbedding.of(dataset.texts, spec.network, base, gpus)
            n_of_text = embedding.width() if embedding else spec.ngrams or USUAL_WIDTH
            steps |= {"network": spec.network} if embedding else {"ngrams": n_of_text}
            width += n_of_text
            limits.check_array(f"The text of {dataset.name}, as features,", len(dataset.y), width, 4)
        elif spec.network:
            limits.check_limit(
                "An image of features.resize", math.prod(spec.resize or ()), limits.MAX_RESIZED_PIXELS, "pixels"
            )
            embedding = ImageEmbedding.of(dataset, spec.network, spec.resize, divisor, base, gpus)
            steps, width = {"network": spec.network, "resize": list(embedding.size)}, embedding.width()
        elif dataset.image_shape is not None:
            wanted = (*(spec.resize or dataset.image_shape[:2]), *dataset.image_shape[2:])
            if any(image.shape != wanted for image in dataset.images or ()) or wanted != dataset.image_shape:
                steps["resize"] = list(wanted[:2])
            if spec.hog:
                steps["hog"] = spec.hog.model_dump()
                if len(wanted) == 3 and not dataset.hog_in_colour:
                    steps["grey"] = True
            if dataset.images or steps.keys() & {"resize", "hog"}:
                width, shape = _image_width(dataset, wanted, spec.hog), wanted
        has_measurements = not dataset.image_shape and (dataset.numbers.shape[1] or not n_of_text)
        steps["scale"] = spec.scale or ("standard" if has_measurements else "none")
        width += sum(len(np.unique(codes)) for codes in dataset.categories.T)
        if dataset.categories.shape[1]:
            limits.check_shape(f"{dataset.name}, one-hot encoded,", len(dataset.y), width)
        if spec.pca:
            limits.check_array(f"{dataset.name}, as features.pca needs it,", len(dataset.y), width, 8)
            steps["pca"] = spec.pca
        if spec.fit == SO_FAR and len(dataset.y) and _fits_anything(dataset, steps):
            steps["fit"] = SO_FAR
        setting = cls(name, steps, shape, width, embedding, n_of_text)
        setting.check(len(dataset.y))
        return setting

    @classmethod
    def of_model(cls, dataset: Dataset, own_features: OwnFeatures, content: str) -> Self:
        """`content` tells the model's features from any other's."""
        limits.check_array(f"{dataset.name}, as the features of start,", len(dataset.y), own_features.width, 8)
        return cls("", {"start": content, "scale": "none"}, None, own_features.width, own_features=own_features)

    def for_fine_tuning(self, *, wants_activations: bool) -> Self:
        """The setting for learners that train this one's image network. Activations spare time, and change no id."""
        assert isinstance(self.embedding, ImageEmbedding)
        rows = BackboneRows.of(self.embedding, wants_activations=wants_activations)
        steps = {"backbone": self.steps["network"], "resize": self.steps["resize"], "scale": "none"}
        return replace(self, steps=steps, n_extracted=rows.width, backbone_rows=rows, frozen=self)

    @property
    def identity(self) -> dict[str, Any]:
        """What it adds to a trial's id."""
        identity = self.steps | self._extraction_versions
        return identity | {"pca_version": _PCA_VERSION} if "pca" in self.steps else identity

    @property
    def _extraction_versions(self) -> dict[str, Any]:
        """What else than the steps decides the unfitted features."""
        versions: dict[str, Any] = {}
        if self.embedding:
            versions["content"] = self.embedding.identity
        if "hog" in self.steps:
            versions["hog_version"] = _HOG_VERSION
        return versions

    @property
    def as_json(self) -> str:
        return json.dumps(self.steps, sort_keys=True)

    @property
    def extraction(self) -> str:
        """Names the steps that look at one row at a time. Settings that share it share their unfitted features."""
        steps = {key: step for key, step in self.steps.items() if key not in ("scale", "pca", "fit")}
        return json.dumps([steps | self._extraction_versions, self.backbone_rows and self.backbone_rows.image_shape])

    @property
    def divisor(self) -> float:
        """What extracted numbers are still to be divided by."""
        if self.backbone_rows and self.backbone_rows.image_shape:
            return 255.0
        return 1.0 if "hog" in self.steps else self.steps.get("divide", 1.0)

    @property
    def computes_features(self) -> bool:
        """Else the rows serve as they are."""
        return bool(self.embedding or self.image_shape or self.n_of_text or self.own_features)

    def shape_of_row(self, dataset: Dataset) -> tuple[int, ...] | None:
        """If its features are an image's pixels."""
        if self.backbone_rows:
            return self.backbone_rows.image_shape
        return (
            None if self.steps.keys() & {"hog", "pca", "network", "start"} else self.image_shape or dataset.image_shape
        )

    def item_bytes(self, dataset: Dataset) -> int:
        """Of one unfitted feature."""
        if "hog" in self.steps or self.own_features:
            return 8
        if self.backbone_rows and self.backbone_rows.image_shape:
            return 1
        if self.embedding or self.n_of_text or "resize" in self.steps:
            return 4
        return (dataset.images[0] if dataset.images else dataset.numbers).itemsize

    @property
    def n_features(self) -> int:
        return self.steps.get("pca") or self.n_extracted

    @property
    def n_in_model(self) -> int:
        """The width of an order-free learner's sums. With features fitted so far, it keeps them from before PCA."""
        return self.n_extracted if "fit" in self.steps else self.n_features

    def check(self, n_train: int) -> None:
        """Refuse steps that cannot be fitted on this many rows."""
        check_components(self.steps, n_train, self.n_extracted)

    def describe(self) -> str:
        steps = ", ".join(f"{key} = {value}" for key, value in self.steps.items())
        if self.backbone_rows:
            is_cached = self.backbone_rows.backbone.from_activations
            return f"{steps}; " + ("the last block's input is computed once" if is_cached else "from the pixels")
        cache = f", cached in {self.embedding.cache.location}" if self.embedding else ""
        return f"{steps}; {counted(self.n_features, 'number')} a row{cache}"


def _check_steps(dataset: Dataset, spec: FeatureSpec) -> None:
    """Refuse those that are for another kind of data."""
    is_text = dataset.texts is not None
    if spec.ngrams and not is_text:
        raise InputError(f"features.ngrams needs text, and {dataset.name} has none. Name its column in data.text.")
    for key in () if dataset.image_shape else ("network", "hog", "resize"):
        if getattr(spec, key) and not (is_text and key == "network"):
            or_text = " If a column holds text, name it in data.text." if key == "network" else ""
            raise InputError(
                f"features.{key} needs images, but {dataset.name} is a table. "
                f"If each row holds the pixels of an image, set data.image_shape = [height, width].{or_text}"
            )


def _fits_anything(dataset: Dataset, steps: dict[str, Any]) -> bool:
    if steps["scale"] != "none" or "pca" in steps or dataset.categories.shape[1]:
        return True
    return bool(len(columns_with_gaps(dataset.numbers)))


def _image_width(dataset: Dataset, shape: tuple[int, ...], hog: HogSpec | None) -> int:
    if len(columns_with_gaps(dataset.numbers)):
        raise InputError(
            f'{dataset.name} has missing pixels, which resizing and HOG cannot use. Set data.missing = "drop".'
        )
    width = _hog_width(shape, hog) if hog else math.prod(shape)
    limits.check_limit("An image of features.resize", math.prod(shape[:2]), limits.MAX_RESIZED_PIXELS, "pixels")
    is_resized = any(image.shape != shape for image in dataset.images or ()) or shape != dataset.image_shape
    if hog or is_resized:
        limits.check_array(
            f"The result of features.{'hog' if hog else 'resize'}", len(dataset.y), width, 8 if hog else 4
        )
    return width


def _hog_width(shape: tuple[int, ...], hog: HogSpec) -> int:
    """The number of features of one image.

    >>> _hog_width((16, 16), HogSpec(orientations=17, cell=4))
    612
    """
    blocks = [side // cell - block + 1 for side, cell, block in zip(shape[:2], hog.cell, hog.block, strict=True)]
    if min(blocks) < 1:
        raise InputError(
            f"features.hog: a block of {hog.block} cells of {hog.cell} pixels does not fit in images of "
            f"{list(shape[:2])} pixels. Choose a smaller cell or block, or a larger features.resize."
        )
    return math.prod((*blocks, *hog.block, hog.orientations))
