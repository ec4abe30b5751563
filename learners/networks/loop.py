"""The updates within a task, for several runs of one method in lockstep. One run is the usual case."""

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Ints
from learners.networks.augmentation import augmented
from learners.networks.backbones import BACKBONES
from learners.networks.batches import Batch, Setting, Source, handicaps_of
from learners.networks.buffer import N_CHANCES, Reservoir
from learners.networks.method import Method
from learners.networks.modules import ModuleNetwork
from learners.networks.network import Network, PresentScale
from learners.networks.optimizer import Optimizer
from learners.networks.perceptrons import Perceptrons
from learners.networks.state import State, Task
from learners.networks.timetable import Timetable, shuffled_minibatches
from learners.pretrained.backbone import Backbone


def device_of(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


class Lockstep:
    """Each run has its own seed, rows and generators. On a CPU its results do not depend on the others, to the bit."""

    network: Network

    def __init__(self, method: Method, seeds: Sequence[int], n_features: int, n_outputs: int) -> None:
        self.method = method
        self.device = device_of(method.device)
        self._n_features = n_features
        self._n_outputs = n_outputs
        self._present_scale = PresentScale()
        self._shufflers = [np.random.default_rng(seed) for seed in seeds]
        self._augmenters, buffers, randoms = (
            [np.random.default_rng([seed, use]) for seed in seeds] for use in (1, 2, 3)
        )
        self._buffer_size, n_drawn = method.reservoir()
        buffer = Reservoir(
            self._buffer_size, n_drawn, n_outputs, buffers, self.device, by_class=method.is_sized_by_class
        )
        none = torch.zeros((len(seeds), n_outputs), dtype=torch.bool, device=self.device)
        self.state = State(buffer, randoms, none, none, none, [np.empty(0, np.int64)] * len(seeds))
        self.at_work = np.ones(len(seeds), bool)  # within an update, the runs that do not rest

    def learn(self, source: Source, rows: Sequence[Ints]) -> None:
        """Teach one task, with these rows for each run."""
        method, state = self.method, self.state
        self._present_scale.value = source.scale
        state.old = state.taught
        runs = self._on_device(np.repeat(np.arange(len(rows)), list(map(len, rows))))
        places = runs * self._n_outputs + source.labels.take(self._on_device(np.concatenate(rows)))
        state.new = torch.zeros_like(state.taught).flatten().index_fill_(0, places, True).view_as(state.taught)
        state.taught = state.old | state.new
        handicaps = handicaps_of(state.taught) if method.outputs == "taught" else None
        augment = partial(augmented, method.image_shape or (), method.augment) if method.augment else None
        task = Task(rows, Setting(source, handicaps, method.is_perceptron, augment))
        seeds = [int(random.integers(2**63)) for random in self._shufflers]
        with self._seeded(seeds[0]), torch.no_grad():
            if not state.task or method.starts_afresh:
                self.network = self._new_network(seeds)
                self._start_optimizer()
            to_learn = method.rows_to_learn(task, state) if method.trains_on_task(state.task) else []
            if to_learn:
                self.network.set_training(True)
                self._train(to_learn, task.setting)
            self.network.set_training(False)
            method.end_task(self.network, task, state)
            self.network.set_training(False)  # which also drops what the method recorded there
        state.task += 1

    def scores(self, x: Tensor) -> Tensor:
        """For (runs, rows, features). Those of untaught classes mean nothing."""
        with torch.no_grad():
            return self.method.scores(self.network, x, self.state)

    def rows_in_use(self) -> Ints:
        """The numbers of all rows that a later task may ask for, sorted."""
        return np.unique(np.concatenate([*self.state.kept, *self.state.buffer.kept()]))

    def renumber(self, in_use: Ints) -> None:
        """From now on, the rows are numbered by their places in `in_use`."""
        buffer = self.state.buffer
        self.state.kept = [np.searchsorted(in_use, rows) for rows in self.state.kept]
        buffer.rows = torch.from_numpy(np.searchsorted(in_use, buffer.rows.cpu().numpy())).to(self.device)

    def widen(self, n_outputs: int, places: Ints) -> None:
        """Give a perceptron outputs for more classes. Its present ones move to `places`. The optimizer restarts."""
        assert isinstance(self.network, Perceptrons)
        self.network.widen(n_outputs, places, int(self.state.randoms[0].integers(2**63)))
        taught = self.state.taught.new_zeros((len(self._shufflers), n_outputs))
        taught[:, torch.from_numpy(places)] = self.state.taught
        self.state.taught = taught
        self._n_outputs = n_outputs
        self._start_optimizer()

    def _train(self, rows: Sequence[Ints], setting: Setting) -> None:
        method, state = self.method, self.state
        minibatches = partial(shuffled_minibatches, minibatch=method.minibatch, count_updates=method.count_updates)
        timetable = Timetable(list(map(minibatches, rows, self._shufflers)), method.minibatch)
        rates = timetable.rates(method.learning_rate, method.schedule)
        rates_on_device = self._on_device(rates.astype(np.float32)[..., None, None])
        if self._buffer_size:
            state.buffer.begin_task(timetable, setting)
        has_rows = timetable.sizes > 0
        with torch.enable_grad():
            for update, batch in enumerate(self._batches(timetable, setting)):
                self.at_work = has_rows[update]
                loss = method.loss(self.network, batch, state)
                if loss.shape != (len(rows),):
                    raise ValueError(f"loss must give one number for each run, and gave the shape {tuple(loss.shape)}.")
                self._optimizer.step(self.network, loss, rates[update], rates_on_device[update])
                if self._buffer_size:
                    state.buffer.offer(batch)
        self.at_work = np.ones(len(rows), bool)
        state.buffer.end_task()

    def _batches(self, timetable: Timetable, setting: Setting) -> Iterator[Batch]:
        rows = self._on_device(timetable.rows)
        counts = self._on_device(timetable.is_row.astype(np.float32))
        chances = None
        if setting.augment:
            chances = self._on_device(timetable.chances(self._augmenters, rows.shape[2], N_CHANCES))
        for update, width in enumerate(timetable.widths if setting.is_padded else timetable.sizes[:, 0].tolist()):
            own_chances = None if chances is None else chances[update, :, :width]
            yield Batch(rows[update, :, :width], counts[update, :, :width], setting, own_chances)

    def _new_network(self, seeds: Sequence[int]) -> Network:
        method = self.method
        tracks_weights = not method.has_built_in_hooks
        if method.is_perceptron:
            sizes = [self._n_features, *np.atleast_1d(method.hidden).astype(int).tolist(), self._n_outputs]
            return Perceptrons(sizes, seeds, self.device, self._present_scale, tracks_weights=tracks_weights)
        return ModuleNetwork(
            self._new_module(),
            self._n_outputs,
            method.image_shape,
            self._present_scale,
            tracks_weights=tracks_weights,
            in_bfloat16=method.precision == "bfloat16",
        )

    def _new_module(self) -> torch.nn.Module:
        method = self.method
        if method.module is not None:
            make = pkgutil.resolve_name(method.module) if isinstance(method.module, str) else method.module
            return make(self._n_outputs, **method.module_params or {}).to(self.device)
        if method.is_pretrained:
            backbone = Backbone.find(method.backbone) if isinstance(method.backbone, str) else method.backbone
            return backbone.classifier(*method.fine_tuning, self._n_outputs, str(self.device))
        assert method.image_shape is not None
        build, usual_width = BACKBONES[str(method.backbone)]
        channels = self._n_features // (method.image_shape[0] * method.image_shape[1])
        width = method.width or usual_width
        module = build(channels, self._n_outputs, width).to(self.device)
        # On a GPU, channels last suits 16 bits. On a CPU, oneDNN's narrow convolutions corrupt memory with it.
        is_quicker_last = width % 16 == 0 if self.device.type == "cpu" else method.precision == "bfloat16"
        return module.to(memory_format=torch.channels_last) if is_quicker_last else module

    def _start_optimizer(self) -> None:
        method = self.method
        shares = None
        if isinstance(self.network, ModuleNetwork) and method.backbone_rate != method.learning_rate:
            share = method.backbone_rate / method.learning_rate
            shares = [1.0 if is_of_head else share for is_of_head in self.network.are_of_head()]
        self._optimizer = Optimizer(method.optimizer, method.momentum, method.weight_decay, shares)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """A module's layers draw their weights and their dropout from torch's global generator."""
        gpus = [self.device.index or 0] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            if gpus:
                torch.manual_seed(seed)
            else:
                torch.default_generator.manual_seed(seed)
            yield
