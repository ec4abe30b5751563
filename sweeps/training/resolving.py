"""Checks a spec's learners, expands their grids, and gives each the key that its trials' ids hold."""

import hashlib
import importlib.util
import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from learners import NeuralNetwork
from learners.model import blueprint_of
from sweeps.common.identity import digest
from sweeps.data.finding.files import find_files
from sweeps.errors import InputError
from sweeps.execution.gpus import cuda_answering, torch_without_gpus
from sweeps.spec.data import locate
from sweeps.spec.model import LearnerSpec, Lists, Spec
from sweeps.training.adapters import adapter_of
from sweeps.training.adapters.continued import Continued
from sweeps.training.adapters.ensemble import classifier_of
from sweeps.training.building import varying
from sweeps.training.building.builder import Builder
from sweeps.training.building.built_in import built_in, is_built_in, refuse_non_classifier
from sweeps.training.building.content import Content, source_hash
from sweeps.training.building.description import Description
from sweeps.training.building.factory import Factory, declared_parameters, unset_seeds
from sweeps.training.building.isolation import seeded_generators
from sweeps.training.building.process_settings import changed_torch_settings, own_settings
from sweeps.training.building.shipping import pickled_with_code
from sweeps.training.building.sources import function_factory, make_factory, named_parameters, title_of
from sweeps.training.building.user_code import Importer, importing_from, is_called_by_an_import, without_alias
from sweeps.training.building.varying import Point
from sweeps.training.learner import TRAINING_VERSION, Adapter, Learner, Setting, Tuning

_TUNING_VERSION = 1  # raise it when a change alters what tuning chooses
_CHOOSE_ON_THE_WORKER = (
    "That code runs on the driver, which has no GPU, though resources.gpus asks for one. "
    "Choose the device in the constructor or the function, which run on the worker."
)


def resolve_learners(spec: Spec, folder: Path, n_classes: int) -> list[Learner]:
    learners: list[Learner] = []
    for position, entry in enumerate(spec.learners):
        try:
            learners += _expand(entry, spec, folder, n_classes)
        except InputError as error:
            raise InputError(f"learners.{position}: {error}") from error.__cause__
    for name, count in Counter(learner.name for learner in learners).items():
        if count > 1:
            raise InputError(
                f"{count} learners are called {name!r}. Give each a name of its own, and list no value twice."
            )
    first_by_key: dict[str, Learner] = {}
    for learner in learners:
        if (first := first_by_key.setdefault(learner.key, learner)) is not learner:
            raise InputError(f"The learners {first.name!r} and {learner.name!r} have the same settings. Drop one.")
    return learners


def _expand(entry: LearnerSpec, spec: Spec, folder: Path, n_classes: int) -> Iterator[Learner]:
    varying.check_lists(entry)
    files = [_file_hashes(locate(place, folder)) for place in entry.depends_on]
    with _importing(entry, folder, bool(spec.resources.gpus)) as importer:
        teaching_keys = _teaching_keys(entry, importer)

        def resolve(point: Point) -> Learner:
            learner = _resolve(varying.at_point(entry, point, teaching_keys), importer, spec, n_classes)
            if point.get("replay") == 0 and "replay" in teaching_keys and _has_own_buffer(learner.builder.prototype):
                raise InputError(f'{learner.family} needs a buffer, so replay cannot be 0. That would be "network".')
            return replace(learner, key=digest(learner.key, files)) if files else learner

        for point in varying.points(entry.grid):
            learner = resolve(point)
            learner = replace(learner, name=_name(learner.family, entry, point, teaching_keys), grid_point=point)
            yield _with_tuning(learner, entry.tune, point, resolve) if entry.tune else learner


def _name(family: str, entry: LearnerSpec, point: Point, teaching_keys: Collection[str]) -> str:
    words = [family, *(f"{key}={value}" for key, value in point.items())]
    is_varied = "replay" in teaching_keys and "replay" in point | (entry.tune or {})
    if entry.replay and not entry.name and not is_varied:
        words.append(f"replay={entry.replay}")
    return " ".join(words)


def _teaching_keys(entry: LearnerSpec, importer: Importer) -> set[str]:
    """Those in its grid and its tune that are no parameters of the estimator."""
    keys = set(varying.TEACHING_KEYS) & {*entry.grid, *(entry.tune or ())}
    if entry.function_key or not keys:
        return set()
    first = next(varying.points(entry.grid))
    on_backbone = {key: value for key, value in first.items() if key == "backbone"}  # which may decide its class
    factory = _bare_factory(varying.at_point(entry, on_backbone, ()), importer)
    own_parameters = set(named_parameters(factory)) - ({"replay"} if _has_own_buffer(factory.source) else set())
    keys -= own_parameters
    for key in keys & entry.grid.keys():
        if getattr(entry, key):
            raise InputError(f"{key} is set, and is in the grid too. Keep one.")
    return keys


def _with_tuning(own: Learner, lists: Lists, point: Point, resolve: Callable[[Point], Learner]) -> Learner:
    """Every setting is built now, so that a bad value is refused before any work."""
    estimator = own.builder.prototype
    classifier = classifier_of(estimator)
    prefix = "estimator__" if classifier is not estimator and estimator.estimator is not None else ""
    settings = []
    for values in varying.points(lists):
        learner = resolve(point | varying.as_parameters(values, classifier, prefix))
        if learner.key != own.key:
            settings.append(Setting(values, replace(learner, name=own.name)))
    params = json.loads(own.params)
    as_taught = {"replay": own.replay, "batch_size": own.batch_size or "step"}
    settings.append(Setting(varying.own_values(lists, as_taught | params, classifier), own))
    described = json.loads(json.dumps(lists, default=repr))
    return replace(
        own,
        params=json.dumps(params | {"tune": described}, sort_keys=True),
        key=digest(_TUNING_VERSION, [setting.learner.key for setting in settings]),
        tuning=Tuning(described, settings, varying.is_svm_tuning(lists, classifier)),
    )


@contextmanager
def _importing(entry: LearnerSpec, folder: Path, on_gpu: bool) -> Iterator[Importer]:
    """A file may draw random numbers or look for a GPU as it is imported. If it loads torch, it is imported again."""
    had_torch = "torch" in sys.modules
    with _as_in_a_trial(folder, on_gpu) as importer:
        if not had_torch:
            first = next(varying.points(entry.grid))
            _factory(varying.at_point(entry, first, _teaching_keys(entry, importer)), importer)
        if had_torch or "torch" not in sys.modules:
            yield importer
            return
    with _as_in_a_trial(folder, on_gpu) as importer:
        yield importer


@contextmanager
def _as_in_a_trial(folder: Path, on_gpu: bool) -> Iterator[Importer]:
    gpus = _refusing_early_choice() if on_gpu else torch_without_gpus()
    with own_settings(), seeded_generators(0), gpus, importing_from(folder) as importer:
        yield importer


def _refusing_early_choice() -> AbstractContextManager[None]:
    """The driver of a cluster may have no GPU, and a file's top level runs there alone."""
    torch = sys.modules.get("torch")
    if not torch or torch.cuda.is_available():
        return nullcontext()

    def is_available() -> bool:
        if is_called_by_an_import(sys._getframe(1)):
            raise InputError(f"its file looks for a GPU as it is imported. {_CHOOSE_ON_THE_WORKER}")
        return False

    return cuda_answering("is_available", is_available)


def _bare_factory(entry: LearnerSpec, importer: Importer) -> Factory:
    key = entry.function_key
    source = getattr(entry, key or "type")
    with _explaining(f"cannot build {_title(source)}"):
        if key:
            return function_factory(key, source, entry.params, importer)
        if entry.start is not None:
            return Factory(
                Continued, {"start": entry.start, "params": entry.params, "rows_per_call": _rows_per_call(entry)}
            )
        return make_factory(source, entry.params, importer)


def _rows_per_call(entry: LearnerSpec) -> int | None:
    """As the estimator of its `start` would be given them without one. None is a whole step."""
    size = entry.batch_size or ("step" if is_built_in(entry.start.estimator) else 1)
    return None if size == "step" else int(size) * (2 if entry.replay else 1)


def _factory(entry: LearnerSpec, importer: Importer) -> Factory:
    factory = _bare_factory(entry, importer)
    if entry.replay and _has_own_buffer(factory.source):
        return replace(factory, params=factory.params | {"replay": entry.replay})
    return factory


def _has_own_buffer(source: Any) -> bool:
    """A method of the networks that has the parameter `replay` fills its buffer itself."""
    definition = source if isinstance(source, type) else type(source)
    return issubclass(definition, NeuralNetwork) and hasattr(definition, "replay")


def _title(source: Any) -> str:
    return source if isinstance(source, str) else title_of(source)


def _resolve(entry: LearnerSpec, importer: Importer, spec: Spec, n_classes: int) -> Learner:
    factory = _factory(entry, importer)
    title = _title(getattr(entry, entry.function_key)) if entry.function_key else title_of(factory.source)
    with _explaining(f"{title} cannot be pickled, and so can neither be identified nor reach the workers"):
        with seeded_generators(0):
            content = Content(factory.identity())
        modules = {*importer.modules(), *content.modules.values()}
        builder = _builder(pickled_with_code((factory, content.imported_late), modules), content, spec)
    if spec.resources.gpus and content.names_the_cpu:
        raise InputError(f'{title} uses a global device that is "cpu". {_CHOOSE_ON_THE_WORKER}')
    with _explaining(f"cannot build {title}"):
        estimator = builder.prototype
        described = Description(estimator, factory)
    refuse_non_classifier(estimator, n_classes)
    adapter = adapter_of(estimator)
    for package in adapter.packages:
        if not importlib.util.find_spec(package):
            raise InputError(f'{title} needs {package}. Install it, or in a clone run: pip install ".[{package}]"')

    is_a_method = (
        built_in(type(estimator)) and isinstance(estimator, NeuralNetwork) and type(estimator) is not NeuralNetwork
    )
    if entry.replay and is_a_method and not _has_own_buffer(factory.source):
        raise InputError(f"{title} keeps no buffer. Remove replay.")
    if entry.replay and isinstance(estimator, NeuralNetwork) and getattr(estimator, "replay_per_class", None):
        raise InputError("replay and replay_per_class both size the buffer. Keep one.")

    blueprint = blueprint_of(estimator)
    batch_size = _batch_size(entry, adapter)
    is_plain = described.is_complete and not content.has_user_code  # its type and parameters say all about it
    may_use_gpu = "torch" in adapter.packages or not (is_plain or blueprint)
    builder = replace(
        builder,
        on_gpu=builder.on_gpu and may_use_gpu,
        needs_sklearn=not (blueprint or entry.function_key),
    )
    extras = _extras(entry, builder, adapter, batch_size)
    if is_plain:
        params = adapter.settled_params(estimator, described.params, batch_size)
        key = digest(TRAINING_VERSION, described.type, _by_value(params), described.versions, extras)
    else:
        versions = {name: version for name, version in described.versions.items() if name in content.packages}
        key = digest(TRAINING_VERSION, content.hash, sorted(map(source_hash, modules)), versions, extras)

    by_type = entry.type if isinstance(entry.type, str) else type(estimator).__name__
    family = entry.name or (title if entry.function_key else by_type)
    learner = Learner(
        name=family,
        family=family,
        params=json.dumps(described.params | extras, sort_keys=True),
        key=key,
        builder=builder,
        adapter=adapter,
        batch_size=batch_size,
        replay=0 if _has_own_buffer(factory.source) else entry.replay,
        is_built_in=is_built_in(estimator),
        has_own_data=entry.function_key is not None,
        blueprint=blueprint,
    )
    has_no_seed = is_plain and not unset_seeds(estimator)
    return replace(learner, warnings=tuple(_warnings(learner, entry, factory, spec, has_no_seed)))


def _builder(pickled: bytes, content: Content, spec: Spec) -> Builder:
    has_torch_code = content.has_user_code and "torch" in content.packages
    return Builder(
        pickled=pickled,
        packages=frozenset(content.packages),
        threads=spec.resources.cpus,
        on_gpu=bool(spec.resources.gpus),
        torch_settings=changed_torch_settings() if has_torch_code else {},
        has_user_code=content.has_user_code,
        late_module_names=tuple(content.imported_late),
    )


def _extras(entry: LearnerSpec, builder: Builder, adapter: type[Adapter], batch_size: int | None) -> dict[str, Any]:
    """What affects a learner's results besides its estimator, where that is not as usual."""
    extras = {
        "batch_size": (batch_size or "step") if adapter.takes_batches and batch_size != 1 else None,
        "replay": entry.replay,
        "gpu": builder.on_gpu,
        "torch": builder.torch_settings,
    }
    return {key: value for key, value in extras.items() if value}


def _warnings(learner: Learner, entry: LearnerSpec, factory: Factory, spec: Spec, has_no_seed: bool) -> Iterator[str]:
    gets_single_rows = learner.adapter.takes_batches and learner.batch_size == 1
    if "torch" in learner.builder.packages and gets_single_rows and entry.batch_size is None:
        yield (
            f"{learner.family} uses torch, and is about to be fed single rows. For epochs and task boundaries, set "
            'batch_size = "step". If single rows are meant, set batch_size = 1.'
        )
    if entry.function_key:
        return
    every = spec.scoring.every
    is_asked_for = "every" in spec.scoring.model_fields_set and isinstance(every, int)
    if is_asked_for and learner.adapter.takes_batches and (learner.batch_size or math.inf) > int(every):
        batch = f"{learner.batch_size:,} rows" if learner.batch_size else "a whole step"
        yield (
            f"{learner.family} learns {batch} at once, so it is scored less often than scoring.every = {every} asks. "
            f"For those scores, set its batch_size to {every} or less."
        )
    if factory.was_fitted:
        yield (
            f"{learner.family} is fitted already, and every trial starts from an unfitted copy. "
            "To go on from what it has learnt, give it as start."
        )
    if factory.is_call and not Factory(entry.type, {}).is_call and not isinstance(entry.type, str):
        yield (
            f"{learner.family} has no seed yet, so each trial builds it anew from its class and parameters. "
            "Weights that were loaded into the object are not used: load them in its constructor."
        )
    if spec.orders.repeats > 1 and not factory.is_call and declared_parameters(factory.source) is None:
        yield (
            f"{learner.family} is an object that is built already, so every repeat starts from its present weights. "
            "For a start of its own in each repeat, give its class as the type, with params."
        )
    if spec.orders.repeats > 1 and has_no_seed and not learner.replay:
        yield f"{learner.family} has no seed that the sweep can set, so its repeats will be equal."


@contextmanager
def _explaining(problem: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(without_alias(f"{problem}: {type(error).__name__}: {error}")) from error


def _file_hashes(place: str) -> list[tuple[str, str]]:
    """The content of each file that a path, folder or glob stands for, with its name."""
    hashes = []
    for found in find_files(place, "depends_on"):
        for file in found.children(recursive=True) if found.is_folder else [found]:
            if not file.is_folder:
                with file.open() as stream:
                    name = file.path.removeprefix(found.path) or file.name
                    hashes.append((name, hashlib.file_digest(stream, "sha256").hexdigest()))  # type: ignore[call-overload]
    return hashes


def _by_value(params: dict[str, Any]) -> dict[str, Any]:
    """`l2 = 0` and `l2 = 0.0` are one setting. Not so 1 and 1.0, which scikit-learn reads as a count and a share."""
    return {name: 0 if value == 0 and not isinstance(value, bool) else value for name, value in params.items()}


def _batch_size(entry: LearnerSpec, adapter: type[Adapter]) -> int | None:
    if entry.batch_size is None or entry.start is not None:
        return adapter.batch_size
    if not adapter.takes_batches:
        raise InputError("batch_size applies only to a network, or to an imported learner with partial_fit.")
    return None if entry.batch_size == "step" else int(entry.batch_size)
