"""The spec and its smaller tables. The docstrings of their keys are published in the manual and in the JSON Schema."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WithJsonSchema,
    field_serializer,
    field_validator,
    model_validator,
)

from learners.pretrained.names import is_pretrained
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec, Share, share_of
from sweeps.spec.section import Label, Section, listed

SampleCurriculum = Literal["herding", "typical-first", "hard-first", "typical-first-per-class", "hard-first-per-class"]
Text = Annotated[str, Field(min_length=1)]
_Neighbours = Annotated[int, Field(ge=1, le=99)]
_WRITTEN_AS_TEXT = WithJsonSchema({"type": "string"})


def _paths(value: Any) -> Any:
    items = [value] if isinstance(value, os.PathLike) else listed(value)
    return (
        [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
        if isinstance(items, list)
        else items
    )


class EarlyStopSpec(Section):
    """When a step is left early."""

    holdout: float = Field(default=0.2, gt=0, lt=1)
    """The share of the training rows that is held out to decide when to stop."""
    patience: PositiveInt = 30
    """A step ends once this many rows in a row bring no new best score on the held-out rows."""


class OrderSpec(Section):
    """Which orders run. Every learner meets the same orders, so comparisons are paired."""

    count: NonNegativeInt | Literal["all"] = 100
    """The number of random orders. For classes, tasks and domains, `"all"` runs every possible order once."""
    repeats: PositiveInt = 1
    """Learner seeds for each order. With several, the report splits the spread into an order part and a seed part."""
    reruns: NonNegativeInt | None = None
    """How many orders run once more, under another seed, to tell order from chance. The default is a quarter of the
    orders, from 10 to 100. A built-in linear learner reruns up to 100 orders of classes or domains. A function, or a
    learner that ignores order, reruns 10."""
    max_runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The most training runs of each configuration, for all purposes together. `count` and `reruns` shrink to fit.
    Without `count` and `curricula`, it asks for the searched order of classes, tasks or domains."""
    precision: PositiveFloat = 0.001
    """The report says how many orders would give the mean score to within ± this value."""
    sample_curricula: list[SampleCurriculum | Literal["searched"]] = []
    """Chosen orders of rows to run. `herding` makes every prefix resemble all rows, and `searched` improves on that by
    training the learner. The others rank the rows by their kNN margin; with `per-class`, the classes take turns."""
    initial_classes: PositiveInt | None = None
    """The number of classes in the first step. The default is 2, or `increment` if that is larger."""
    increment: PositiveInt | Annotated[list[PositiveInt], Field(min_length=1)] = 1
    """The number of classes in each later step; the last step takes what is left. A list gives the size of every
    step, the first included."""
    tasks: list[Annotated[list[Label], Field(min_length=1)]] = []
    """Fixed tasks, each a list of classes. Only their order varies. It replaces `initial_classes` and `increment`."""
    within_step: Literal["mixed", "by-class"] | SampleCurriculum = "mixed"
    """The order of the rows within a step: shuffled, one class after another, or as in `sample_curricula`."""
    fixed: list[list[Label] | Literal["seed-1993", "as-given"]] = []
    """Orders of your own. Each lists all classes or all domains. `"as-given"` is the order of the rows in the file or
    by `data.time`, of the domains by their first rows, or of the tasks as listed. `"seed-1993"` is the class order
    `numpy.random.RandomState(1993).permutation(C)`, which many papers use."""
    curricula: list[str] = []  # names in sweeps.experiment.scenarios.listing.CURRICULA
    """Chosen orders to run. `searched` and `searched-worst` are found by training the learner. `greedy`, `optimal` and
    `worst` go by kNN bounds, and those with `-cv` by the learner's cross-validated error. These six aim at average
    incremental accuracy, and need single classes in later steps of one size. Those with `-cv` also need
    `streaming-lda` or `nearest-mean`, without replay. No curriculum sees the test rows."""
    initial: list[list[Label] | PositiveInt] = []
    """First steps to start from, in place of `initial_classes`. The orders run from each. An entry is a list of
    classes, or a number *n* for the *n* classes with the lowest kNN bound."""
    before: list[Annotated[list[Label], Field(min_length=2)]] = []
    """Constraints: in each list, every class or domain comes in an earlier step than the next. With fixed tasks, a
    class stands for its task."""
    together: list[Annotated[list[Label], Field(min_length=2)]] = []
    """Constraints: the classes of each list come in one step."""
    control: bool = False
    """At each step, also train a fresh learner on all rows so far, shuffled. That shows how much of the spread comes
    from easier classes being scored first."""
    exhaustive: bool = False
    """Score every subset of the classes, which gives the exact result of all C! orders. It needs `streaming-lda` or
    `nearest-mean`, without replay; other learners skip it with a warning."""
    early_stop: EarlyStopSpec | None = None
    """Also run each order with early stopping, to see how many rows that saves."""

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
    """The search for the curricula `searched` and `searched-worst`."""

    objective: Literal["average", "final", "balanced", "deployed"] = "balanced"
    """What the search improves: the average incremental accuracy, the final accuracy, or the mean of both, which is
    `"balanced"`. `"deployed"` is the accuracy on the classes of `start` or `orders.initial`."""
    budget: Annotated[int, Field(ge=1, le=100_000)] = 160
    """The most training runs of one search, without those that confirm its order. Even 20 help."""


class ScoringSpec(Section):
    """When and how a learner is scored."""

    every: PositiveInt | Literal["step"] = 1
    """The number of rows between two scores. The end of each step is always scored, and `"step"` scores nowhere else.
    At 1, time grows with the square of the rows. A learner is never scored within a batch."""
    task_aware: bool = False
    """Also give the final accuracy when each test row's task is known. The learner needs class scores, which the
    Learn++ ensembles lack."""
    prequential: bool = False
    """Test, then train: predict each stretch of `every` rows before learning it. Orders are then ranked by that
    error."""
    measure: Literal["accuracy", "balanced-accuracy", "macro-f1"] | None = None
    """The measure for verdicts, comparisons, tuning and the search. The default is accuracy; but if the classes are
    skewed, settings and orders are chosen by balanced accuracy."""
    better: Literal["higher", "lower"] | None = None
    """For named tasks whose scores are not accuracies, such as losses or rewards: which direction is better."""
    target: Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=str | list[str])] = []
    """For named tasks: the names whose scores count. They may include a benchmark that is never taught. By default all
    tasks count."""


MODULE_PARAMS = "module_params"
Lists = dict[str, Annotated[list[Any], Field(min_length=1)]]


class LearnerSpec(Section):
    """One learner. It needs one of `type`, `start`, `run` and `step`. A bare string stands for its `type`."""

    type: Annotated[Any, _WRITTEN_AS_TEXT] = None
    """A built-in learner, or the import path of a class that is installed or lies beside the spec. From Python, it may
    be the class or an estimator."""
    run: Annotated[Any, _WRITTEN_AS_TEXT] = None
    """The import path of a function `run(tasks, seed, **params)` that trains and scores a whole order of classes or
    domains. From Python, it may be the function."""
    step: Annotated[Any, _WRITTEN_AS_TEXT] = None
    """The import path of a function `step(state, task, seed, **params)` that trains and scores one step. Unlike `run`,
    it gets checkpoints."""
    start: Annotated[Any, _WRITTEN_AS_TEXT] = None
    """For `class-order`: the import path of a function that returns a fitted model to continue from. From Python, it
    may be the function or the model."""
    name: Text | None = None
    """The name in tables and figures. By default it is the type. Renaming runs no trial again."""
    params: dict[str, Any] = {}
    """The arguments of the constructor or function. Write a nested estimator as `{ type = "...", params = {...} }`."""
    grid: Lists = {}
    """Lists of values for parameters, `replay` or `batch_size`. Every combination runs, and is reported."""
    batch_size: PositiveInt | Literal["step"] | None = None
    """The rows in one call of `partial_fit`, for a network or an imported learner. The default is `"step"` for a
    network, and 1 otherwise."""
    replay: NonNegativeInt = 0
    """The size of a class-balanced buffer of earlier rows. Each new row is followed by one from the buffer. Methods
    with a buffer of their own, such as `er`, use it in their own way, and default to 500."""
    tune: Lists | None = None
    """Lists like those of `grid`. One setting is chosen on held-out training rows, and the trials run with it."""
    depends_on: Annotated[list[Text], BeforeValidator(_paths, json_schema_input_type=str | list[str])] = []
    """Files, folders or globs that the learner reads, such as weights. If their content changes, its trials run
    again."""

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_type(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"type": value}

    @field_validator("grid", "tune", mode="before", json_schema_input_type=dict[str, list[Any] | Lists])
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
    """The kNN bounds of class subsets. In the kinds that train a learner, these keys steer the kNN curricula."""

    k: Annotated[
        list[_Neighbours],
        Field(min_length=1),
        BeforeValidator(listed, json_schema_input_type=_Neighbours | list[_Neighbours]),
    ] = [1]
    """The number of neighbours. In the kind `bounds`, a list runs each."""
    metric: Literal["euclidean", "cosine"] = "euclidean"
    """The distance between rows."""
    max_rows: PositiveInt | None = None
    """Use a stratified sample of this many training rows. By default all are used."""
    initial_classes: PositiveInt | None = None
    """The number of classes in the first step of the best and the worst order. The default is 2, or `increment` if
    that is larger."""
    increment: PositiveInt = 1
    """The number of classes in each later step."""
    max_initial: Annotated[int, Field(ge=2)] | None = None
    """Greedy curricula are listed for every initial size from 2 to this. The default is all classes, or 2 if there are
    more than 26."""
    max_size: Annotated[int, Field(ge=2)] | None = None
    """The largest subsets to store. Above 26 classes it is required, and the best order is searched, not proven."""
    keep: PositiveInt = 100
    """Above 20 classes, only all pairs are stored, and this many best and worst subsets of each larger size."""
    block_rows: PositiveInt = 2048
    """The rows of the neighbour table that one Ray task computes. It changes no result."""

    @property
    def neighbour_rule(self) -> tuple[int, str]:
        """What decides a row's neighbours, in the kinds that take one k."""
        return self.k[0], self.metric


class StageSpec(Section):
    """The instalments in which the data arrives. It needs `counts` or `by_file`."""

    counts: list[list[NonNegativeInt]] = []
    """For each stage, the training rows of each class, in class order. It replaces `data.test`."""
    test_counts: list[NonNegativeInt] = []
    """The test rows of each class. By default they are all rows that are left."""
    by_file: bool = False
    """Each file of `data.source` is one stage, and `data.test` applies."""
    trials: PositiveInt = 20
    """The number of random draws. A draw uses no row twice, and all learners meet the same draws."""
    references: bool = True
    """Also run the first learner's classifier as a `ceiling`, refitted on all rows so far, and as a `floor`, fitted on
    the latest stage alone."""


class ResourceSpec(Section):
    """What each trial may use."""

    cpus: PositiveInt = 1
    """CPUs, and threads, for each trial."""
    gpus: Annotated[float, Field(ge=0)] = 0
    """GPUs for each trial: a share of one, such as 0.5, or a whole number."""
    memory_gb: PositiveFloat | None = None
    """The memory that Ray reserves for each trial. It is not a cap."""
    time_limit: PositiveFloat | None = None
    """The seconds after which a trial fails. A serial run cannot interrupt compiled code."""

    @field_validator("gpus")
    @classmethod
    def _share_one_or_take_whole(cls, gpus: float) -> float:
        if (gpus > 1 and gpus % 1) or 0 < gpus < 0.001:
            raise ValueError(f"must be a share of one GPU, from 0.001, or a whole number, not {gpus:g}")
        return gpus


class TrackingSpec(Section):
    """What is logged to MLflow."""

    experiment: Text = "ordersweep"
    """The MLflow experiment."""
    every_trial: bool = False
    """Log each trial as a run of its own. That takes 0.1 to 0.2 seconds a trial."""


class Spec(Section):
    """A sweep. An unknown key is an error, and so is a key that does not apply to the kind."""

    name: Text = "sweep"
    """The name of the results folder and of the MLflow run. A spec file's own name replaces this default."""
    kind: str
    """What is ordered or compared. In `sample-order`, rows of all classes arrive mixed. In `class-order`, classes
    arrive step by step. In `domain-order`, each step brings one site, batch or named task. `bounds` trains nothing,
    and tells which classes are easy to separate. `stages` compares learners on a few instalments of data."""
    seed: NonNegativeInt = 0
    """The seed of splits, orders, draws and learners."""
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
