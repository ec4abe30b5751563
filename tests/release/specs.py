"""Specs that cover every built-in learner, kind and order option of release 0.1."""

from tests.sweeps.running import spec_of

LINEAR = ["online-logistic", "streaming-lda", "ilda-apca", "nearest-mean"]
ENSEMBLES = [{"type": name, "params": {"n_estimators": 2}} for name in ("learnpp", "learnpp-mt")]
MARGIN_RULES = ["typical-first", "hard-first", "typical-first-per-class", "hard-first-per-class"]
CURRICULA = ["greedy", "optimal", "worst", "greedy-cv", "optimal-cv", "worst-cv"]
COUNTS = [[8, 8, 0, 0, 0], [2, 0, 8, 8, 0], [0, 2, 0, 0, 8]]
DIGITS = {"source": "digits", "classes": [3, 8, 9], "train_per_class": 20, "test_per_class": 10}


def class_order(learners=("nearest-mean",), bounds=None, **orders):
    return spec_of("class-order", learners, orders={"count": 1, **orders}, bounds=bounds or {}, scoring={"every": 7})


SPECS = {
    "sample-order": spec_of("sample-order", LINEAR, orders={"count": 2}),
    "sample curricula": spec_of(
        "sample-order",
        ["online-logistic"],
        orders={"count": 0, "sample_curricula": MARGIN_RULES, "repeats": 2},
        bounds={"k": 3, "metric": "cosine"},
        scoring={"every": "step"},
    ),
    "seed, split and features": spec_of(
        "sample-order",
        ["nearest-mean"],
        {"test": 0.3},
        seed=7,
        orders={"count": 1},
        features={"divide": 2, "grid": {"pca": [0, 2], "scale": ["minmax", "none"]}},
    ),
    "resized images": spec_of("sample-order", ["nearest-mean"], DIGITS, orders={"count": 1}, features={"resize": 6}),
    "class-order": class_order([*LINEAR, *ENSEMBLES], count=2),
    "grid and replay": class_order([{"type": "online-logistic", "grid": {"l2": [0, 0.1]}, "replay": 10}], repeats=2),
    "steps": class_order(initial_classes=1, increment=2),
    **{rule: class_order(["online-logistic"], increment=2, within_step=rule) for rule in ["by-class", *MARGIN_RULES]},
    "fixed": class_order(fixed=[["eel", "ant", "dog", "bee", "cat"], "seed-1993"]),
    "curricula": class_order(["streaming-lda", "online-logistic"], {"k": 3, "max_rows": 60}, curricula=CURRICULA),
    "starts": class_order(initial=[["dog", "ant"], 3], curricula=["optimal", "worst-cv"], fixed=["seed-1993"]),
    "control": class_order(["online-logistic", ENSEMBLES[1]], control=True, curricula=["greedy"]),
    "exhaustive": class_order(["nearest-mean", "online-logistic"], exhaustive=True, increment=2),
    "early stop": class_order(["online-logistic"], early_stop={"patience": 3}, within_step="by-class"),
    "bounds": spec_of("bounds", bounds={"k": [1, 3]}),
    "bounds with limits": spec_of(
        "bounds", bounds={"max_rows": 50, "max_size": 2, "max_initial": 3, "increment": 2, "metric": "cosine"}
    ),
    "stages": spec_of("stages", [*LINEAR, *ENSEMBLES], stages={"counts": COUNTS, "trials": 2}),
}
