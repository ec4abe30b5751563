"""The kind `sample-order`: all classes at once, their rows in many orders (Wenzel and Förstner 2009, experiment 1)."""

from sweeps.kinds.ordered.kind import Parts
from sweeps.kinds.ordered.scoring import OnAllRows
from sweeps.orders.sample_orders import mixed_plan, sample_orders

KIND = Parts(
    sources=sample_orders,
    usual_plan=mixed_plan,
    scoring=OnAllRows,
    source_tables=("search", "row_orders"),
    version=1,
)
