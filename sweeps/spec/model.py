"""Every key of a spec, with its type and default. docs/spec.md says what each one does."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)

from learners.pretrained.names import is_pretrained
from sweeps.spec.data import DataSpec, FeatureSpec, Share, share_of
from sweeps.spec.section import Label, Section, listed

SampleCurriculum = Literal["herding", "typical-first", "hard-first", "typical-first-per-class", "hard-first-per-class"]
Text = Annotated[str, Field(min_length=1)]


def _paths(value: Any) -> Any:
    items = [value] if isinstance(value, os.PathLike) else listed(value)
    return (
        [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
        if isinstance(items, list)
        else items
    )


class EarlyStopSpec(Section):
    holdout: float = Field(default=0.2, gt=0, lt=1)
    patience: PositiveInt = 30


class OrderSpec(Section):
    count: NonNegativeInt | Literal["all"] = 100
    repeats: PositiveInt = 1
    reruns: NonNegativeInt | None = None
    max_runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    precision: PositiveFloat = 0.001
    sample_curricula: list[SampleCurriculum | Literal["searched"]] = []
    initial_classes: PositiveInt | None = None
    increment: PositiveInt | Annotated[list[PositiveInt], Field(min_length=1)] = 1
    tasks: list[Annotated[list[Label], Field(min_length=1)]] = []
    within_step: Literal["mixed", "by-class"] | SampleCurriculum = "mixed"
    fixed: list[list[Label] | Literal["seed-1993", "as-given"]] = []
    curricula: list[str] = []  # names in sweeps.experiment.scenarios.listing.CURRICULA
    initial: list[list[Label] | PositiveInt] = []
    before: list[Annotated[list[Label], Field(min_length=2)]] = []
    together: list[Annotated[list[Label], Field(min_length=2)]] = []
    control: bool = False
    exhaustive: bool = False
    early_stop: EarlyStopSpec | None = None

    @model_validator(mode="after")
    def _one_way_to_cut(self) -> Self:
        if self.initial and self.initial_classes is not None:
            raise ValueError("initial and initial_classes both say how an order starts. Keep one of them.")
        if self.tasks and self.increment != 1:
            raise ValueError("tasks and increment both say what the steps are. Keep one of them.")
        if self.tasks and (self.initial or self.initial_classes):
            raise ValueError(
                f"tasks sets the first step too, so remove {'initial' if self.initial else 'initial_classes'}."
            )
        if isinstance(self.increment, list) and self.initial_classes:
            raise ValueError("a list in increment sets the first step too, so remove initial_classes.")
        if self.exhaustive and (self.before or self.together):
            raise ValueError(
                'exhaustive cannot obey before and together. Use count = "all", or the curriculum "searched".'
            )
        return self


class SearchSpec(Section):
    objective: Literal["average", "final", "balanced", "deployed"] = "balanced"
    budget: Annotated[int, Field(ge=1, le=100_000)] = 160


class ScoringSpec(Section):
    every: PositiveInt | Literal["step"] = 1
    task_aware: bool = False
    prequential: bool = False
    measure: Literal["accuracy", "balanced-accuracy", "macro-f1"] | None = None
    better: Literal["higher", "lower"] | None = None
    target: Annotated[list[Text], BeforeValidator(listed)] = []


MODULE_PARAMS = "module_params"
Lists = dict[str, Annotated[list[Any], Field(min_length=1)]]


class LearnerSpec(Section):
    type: Any = None  # a name, an import path or, from Python, an estimator
    run: Any = None  # an import path or, from Python, a function
    step: Any = None  # likewise, for a function that trains one step
    start: Any = None  # the import path of a function that returns a fitted model. From Python, either of those too
    name: Text | None = None
    params: dict[str, Any] = {}
    grid: Lists = {}
    batch_size: PositiveInt | Literal["step"] | None = None
    replay: NonNegativeInt = 0
    tune: Lists | None = None
    depends_on: Annotated[list[Text], BeforeValidator(_paths)] = []

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_type(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"type": value}

    @field_validator("grid", "tune", mode="before")
    @classmethod
    def _allow_arrays(cls, lists: Any) -> Any:
        if not isinstance(lists, dict):
            return lists
        if isinstance(keywords := lists.get(MODULE_PARAMS), dict):  # as TOML reads a dotted key without quotes
            lists = {name: values for name, values in lists.items() if name != MODULE_PARAMS}
            lists |= {f"{MODULE_PARAMS}.{name}": values for name, values in keywords.items()}
        return {name: values.tolist() if hasattr(values, "tolist") else values for name, values in lists.items()}

    @property
    def function_key(self) -> str | None:
        """Which of `run` and `step` it has, if it trains and scores in a function of the user's."""
        if self.run is not None:
            return "run"
        return "step" if self.step is not None else None

    @property
    def backbones(self) -> list[Any]:
        """The values of its parameter `backbone`, as far as the spec shows them."""
        if self.function_key:
            return [None]
        return self.grid.get("backbone") or [self.params.get("backbone") or getattr(self.type, "backbone", None)]

    @model_validator(mode="after")
    def _type_or_function(self) -> Self:
        if sum(each is not None for each in (self.start if self.type is None else self.type, self.run, self.step)) != 1:
            raise ValueError("needs either type, for a learner, or run or step, for a function that trains one.")
        function = self.function_key
        for key in ("batch_size", "replay") if function else ():
            if getattr(self, key):
                raise ValueError(f"{key} does not apply with {function}, whose function does the training. Use params.")
        if self.tune and function:
            raise ValueError(
                f"tune chooses on rows that it holds out, and a function in {function} has its own rows. Use a grid, "
                "with a function that scores on validation rows."
            )
        return self

    @field_serializer("type", "run", "step", "start")
    def _describe_type(self, value: Any) -> str | None:
        return value if isinstance(value, str | None) else repr(value)


class BoundsSpec(Section):
    k: Annotated[list[Annotated[int, Field(ge=1, le=99)]], BeforeValidator(listed), Field(min_length=1)] = [1]
    metric: Literal["euclidean", "cosine"] = "euclidean"
    max_rows: PositiveInt | None = None
    initial_classes: PositiveInt | None = None
    increment: PositiveInt = 1
    max_initial: Annotated[int, Field(ge=2)] | None = None
    max_size: Annotated[int, Field(ge=2)] | None = None
    keep: PositiveInt = 100
    block_rows: PositiveInt = 2048

    @property
    def neighbour_rule(self) -> tuple[int, str]:
        """What decides a row's neighbours, in the kinds that take one k."""
        return self.k[0], self.metric


class StageSpec(Section):
    counts: list[list[NonNegativeInt]] = []
    test_counts: list[NonNegativeInt] = []
    by_file: bool = False
    trials: PositiveInt = 20
    references: bool = True


class ResourceSpec(Section):
    cpus: PositiveInt = 1
    gpus: Annotated[float, Field(ge=0)] = 0
    memory_gb: PositiveFloat | None = None
    time_limit: PositiveFloat | None = None

    @field_validator("gpus")
    @classmethod
    def _share_one_or_take_whole(cls, gpus: float) -> float:
        if (gpus > 1 and gpus % 1) or 0 < gpus < 0.001:
            raise ValueError(f"must be a share of one GPU, from 0.001, or a whole number, not {gpus:g}")
        return gpus


class TrackingSpec(Section):
    experiment: Text = "ordersweep"
    every_trial: bool = False


class Spec(Section):
    name: Text = "sweep"
    kind: str
    seed: NonNegativeInt = 0
    data: DataSpec
    features: FeatureSpec = FeatureSpec()
    orders: OrderSpec = OrderSpec()
    search: SearchSpec = SearchSpec()
    scoring: ScoringSpec = ScoringSpec()
    learners: list[LearnerSpec] = []
    bounds: BoundsSpec = BoundsSpec()
    stages: StageSpec = StageSpec()
    resources: ResourceSpec = ResourceSpec()
    tracking: TrackingSpec = TrackingSpec()

    @property
    def has_start(self) -> bool:
        """Whether learners go on from a fitted model, whose classes every order must then begin with."""
        return any(entry.start is not None for entry in self.learners)

    @property
    def pretrained_backbones(self) -> Share:
        """How many of the learners have one. Those read the images themselves."""
        return share_of([is_pretrained(backbone) for entry in self.learners for backbone in entry.backbones])

    @model_validator(mode="before")
    @classmethod
    def _search_within_a_limit(cls, values: Any) -> Any:
        """A limit on runs, with no word on which orders to run, asks for the best order that it allows."""
        orders = values.get("orders") if isinstance(values, dict) else None
        if not isinstance(orders, dict) or orders.get("max_runs") is None or orders.keys() & {"count", "curricula"}:
            return values
        if values.get("kind") not in ("class-order", "domain-order"):
            return values
        return values | {"orders": orders | {"curricula": ["searched"]}}
