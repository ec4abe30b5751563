"""The registry of experiment kinds. It imports none of them, so that a spec is checked at once."""


def _keys(table: str, names: str) -> tuple[str, ...]:
    return tuple(f"{table}.{name}" for name in names.split())


_OF_ALL_KINDS = ("name", "kind", "seed", "data", "features", "resources", "tracking")
_ORDERS = (
    "learners",
    "search",
    *_keys("scoring", "every measure"),
    *_keys("orders", "count repeats reruns max_runs precision"),
    *_keys("bounds", "k metric block_rows"),
)
_STEPS = _keys("orders", "within_step fixed curricula control before")
_STREAMS = _keys("data", "time split")
_NAMED_SCORES = _keys("scoring", "better target")
_CLASS_STEPS = _keys("orders", "initial_classes increment tasks initial together exhaustive early_stop")

# For each kind, the spec's tables and keys that apply to it. sweeps.experiment.kinds names its code.
KINDS = {
    "sample-order": (*_ORDERS, "orders.sample_curricula", "orders.fixed", "scoring.prequential", *_STREAMS),
    "class-order": (*_ORDERS, *_STEPS, *_CLASS_STEPS, "scoring.task_aware", "bounds.max_rows"),
    "domain-order": (*_ORDERS, *_STEPS, *_STREAMS, *_keys("data", "domain domain_by_file domains"), *_NAMED_SCORES),
    "bounds": ("bounds",),
    "stages": ("learners", "stages", "scoring.measure"),
}


def applies(key: str, kind: str) -> bool:
    """Whether a table, or a dotted key in one, means anything to the kind."""
    table = key.partition(".")[0]
    key = ".".join(key.split(".")[:2])  # what lies inside a key applies where the key does
    if table in _OF_ALL_KINDS:  # but for the keys that some kind names as its own
        return key in KINDS[kind] or not any(key in keys for keys in KINDS.values())
    return key in KINDS[kind] or table in KINDS[kind]
