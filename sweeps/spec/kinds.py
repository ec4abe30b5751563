"""The registry of experiment kinds. It imports none of them, so that a spec is checked at once."""


def _keys(table: str, names: str) -> tuple[str, ...]:
    return tuple(f"{table}.{name}" for name in names.split())


_OF_ALL_KINDS = ("name", "kind", "seed", "data", "features", "resources", "tracking")
_ORDERS = ("learners", "scoring", *_keys("orders", "count repeats precision"), *_keys("bounds", "k metric block_rows"))
_CLASS_ORDERS = _keys(
    "orders", "initial_classes increment within_step fixed curricula initial control exhaustive early_stop"
)

# For each kind, the spec's tables and keys that apply to it. Its code is the module of its name in sweeps.kinds.
KINDS = {
    "sample-order": (*_ORDERS, "orders.sample_curricula"),
    "class-order": (*_ORDERS, *_CLASS_ORDERS, "search", "bounds.max_rows"),
    "bounds": ("bounds",),
    "stages": ("learners", "stages"),
}


def applies(key: str, kind: str) -> bool:
    """Whether a table, or a dotted key in one, means anything to the kind."""
    allowed = {*_OF_ALL_KINDS, *KINDS[kind]}
    return key in allowed or key.partition(".")[0] in allowed
