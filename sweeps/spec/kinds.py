"""The registry of experiment kinds. It imports none of them, so that a spec is checked at once."""

from typing import NamedTuple


class Entry(NamedTuple):
    path: str  # of a subclass of sweeps.kinds.base.Kind
    keys: tuple[str, ...]  # the spec's tables and keys that apply, beyond those of all kinds


def _keys(table: str, names: str) -> tuple[str, ...]:
    return tuple(f"{table}.{name}" for name in names.split())


_CURVES = ("learners", "scoring", *_keys("orders", "count repeats precision"), *_keys("bounds", "k metric block_rows"))
_CLASS_ORDERS = _keys(
    "orders", "initial_classes increment within_step fixed curricula initial control exhaustive early_stop"
)

KINDS = {
    "sample-order": Entry("sweeps.kinds.sample_order:SampleOrder", (*_CURVES, "orders.sample_curricula")),
    "class-order": Entry("sweeps.kinds.class_order:ClassOrder", (*_CURVES, *_CLASS_ORDERS, "bounds.max_rows")),
    "bounds": Entry("sweeps.kinds.bounds.kind:BayesBounds", ("bounds",)),
    "stages": Entry("sweeps.kinds.stages.kind:Stages", ("learners", "stages")),
}
