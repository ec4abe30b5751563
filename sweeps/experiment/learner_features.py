"""The feature settings that each learner runs on: the spec's, or those that its pretrained backbone needs."""

from pathlib import Path
from typing import Any

from learners import NeuralNetwork
from learners.pretrained.backbone import Backbone
from learners.pretrained.names import BUILT_IN_BACKBONES
from sweeps.common.identity import digest
from sweeps.common.machine import usable_memory
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.features.embedding import naming
from sweeps.features.setting import FeatureSetting
from sweeps.spec.features import FeatureSpec
from sweeps.spec.model import Spec
from sweeps.training.learner import Learner

_KEY = "backbone"
_KEYS_OF_BACKBONES = {"resize", "divide"}  # of the table features
_COPIES_OF_A_TRAINED_WEIGHT = 4  # the run's own, its gradient, and Adam's two averages


class LearnerFeatures:
    """`settings` holds each setting once. `of_learner` has, for each learner, the positions of its own."""

    def __init__(
        self, spec: Spec, folder: Path, dataset: Dataset, learners: list[Learner], given: list[FeatureSetting] | None
    ) -> None:
        """Settings that are `given` stand in for the spec's."""
        self._spec = spec
        self._folder = folder
        self._dataset = dataset
        self._positions: dict[tuple[object, ...], int] = {}  # of the backbones' settings
        self.training_bytes = 0.0  # the most that one run of a backbone takes
        methods = [_pretrained_methods(learner) for learner in learners]
        if methods and all(methods):
            _refuse_unused_keys(spec.features)
            self.settings = []
        else:
            self.settings = given or self._of_spec()
        self.grid_points = spec.features.grid_points()[: len(self.settings)]  # of each setting
        shared = list(range(len(self.settings)))
        self.of_learner = []
        for learner, own in zip(learners, methods, strict=True):
            if own:
                with naming(_KEY):
                    self.of_learner.append(self._of_backbone(learner.name, own))
            else:
                self.of_learner.append(shared[:1] if learner.has_own_data else shared)

    def _of_spec(self) -> list[FeatureSetting]:
        spec = self._spec
        settings = [
            FeatureSetting.of(self._dataset, features, name, self._folder, spec.resources.gpus)
            for name, features in spec.features.settings()
        ]
        if len({digest(setting.steps) for setting in settings}) < len(settings):
            raise InputError("features.grid holds two settings that give the same features. Drop one.")
        return settings

    def _of_backbone(self, learner: str, methods: list[NeuralNetwork]) -> list[int]:
        """A position for each size in the grid. `methods` are all that tuning may choose, and they share their rows."""
        model = str(methods[0].backbone)
        if "/" not in model and not (self._folder / model).is_dir():
            raise InputError(
                f"{learner} has the backbone {model!r}, which is no folder. Choose from "
                f"{', '.join(BUILT_IN_BACKBONES)}, or name a pretrained model, such as facebook/dinov2-small."
            )
        if self._dataset.image_shape is None:
            raise InputError(
                f"The backbone of {learner} needs images, and {self._dataset.name} has none. "
                "If each row holds the pixels of an image, set data.image_shape = [height, width]."
            )
        # Augmented images pass through the whole model, whatever trains of it. So do those in mixed precision.
        parts = {"all" if each.augment or each.precision != "float32" else each.train or "head" for each in methods}
        part = parts.pop() if len(parts) == 1 else "all"
        features = self._spec.features
        grid = {key: values for key, values in features.grid.items() if key in _KEYS_OF_BACKBONES}
        of_model = FeatureSpec(network=model, grid=grid, **features.model_dump(include=_KEYS_OF_BACKBONES))
        points = zip(of_model.settings(), of_model.grid_points(), strict=True)
        positions = list(dict.fromkeys(self._position(each, name, point, part) for (name, each), point in points))
        for position in positions:
            if rows := self.settings[position].backbone_rows:
                for method in methods:
                    self._check_memory(learner, method, rows.backbone)
        return positions

    def _position(self, features: FeatureSpec, name: str, point: dict[str, Any], part: str) -> int:
        """Of the setting for a backbone that is run anew from this part on. It is added if it is new."""
        key = features.model_dump_json(), "all" if part == "lora" else part
        if key not in self._positions:
            setting = FeatureSetting.of(self._dataset, features, name, self._folder, self._spec.resources.gpus, _KEY)
            if part != "head":
                setting = setting.for_fine_tuning(wants_activations=part == "last-block")
            known = [(each.extraction, each.steps) for each in (*self.settings, setting)]
            self._positions[key] = known.index(known[-1])
            if self._positions[key] == len(self.settings):
                self.settings.append(setting)
                self.grid_points.append(point)
        return self._positions[key]

    def _check_memory(self, learner: str, method: NeuralNetwork, backbone: Backbone) -> None:
        """A GPU's memory is not known here, so with one only the weights' way to it is checked."""
        cost = backbone.cost(*method.fine_tuning)
        resources = self._spec.resources
        if resources.gpus:
            return
        n_rows = method.rows_per_update
        of_weights = backbone.model.loaded_bytes + _COPIES_OF_A_TRAINED_WEIGHT * cost.trained_bytes
        needed = of_weights + n_rows * cost.bytes_per_row
        self.training_bytes = max(self.training_bytes, needed)
        memory = resources.memory_gb * 2**30 if resources.memory_gb else usable_memory()
        if needed > memory:
            limit = "resources.memory_gb allows" if resources.memory_gb else "this machine has"
            raise InputError(
                f"The backbone of {learner} is too large for the memory. An update on {n_rows:,} images of "
                f"{backbone.size[0]} × {backbone.size[1]} pixels takes about {needed / 1e9:,.1f} GB, and {limit} "
                f"{memory / 1e9:,.1f}. Lower its minibatch or features.resize, or train less of it."
            )


def _pretrained_methods(learner: Learner) -> list[NeuralNetwork]:
    """Each estimator that the learner may be once it is tuned, if it has a pretrained backbone."""
    estimators = [each.builder.prototype for each in learner.possible]
    methods = [each for each in estimators if isinstance(each, NeuralNetwork) and each.is_pretrained]
    if any(not isinstance(method.backbone, str) for method in methods):
        raise InputError(f"{learner.name}: in a sweep, backbone is a name or a folder, and features.resize its size.")
    if methods and (len(methods) < len(estimators) or len({method.backbone for method in methods}) > 1):
        raise InputError(f"{learner.name}: tune cannot choose a pretrained backbone. List the backbones in its grid.")
    return methods


def _refuse_unused_keys(features: FeatureSpec) -> None:
    changed = features.model_dump(exclude_defaults=True, exclude={"grid"})
    for key in (*changed, *features.grid):
        if key not in _KEYS_OF_BACKBONES and changed.get(key) != "none":
            raise InputError(
                f"features.{key} has no effect, since every learner has a pretrained backbone, which takes the "
                "images themselves. Remove it."
            )
