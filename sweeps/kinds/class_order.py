"""The kind `class-order`: classes arrive step by step, in many orders (Wenzel and Förstner 2009, experiments 2, 3)."""

from sweeps.kinds.ordered.kind import Parts
from sweeps.kinds.ordered.scoring import ByTask
from sweeps.orders.class_orders import class_orders, usual_plan

KIND = Parts(
    sources=class_orders,
    usual_plan=usual_plan,
    scoring=ByTask,
    source_tables=("search", "search_model", "curricula", "subset_scores", "picks"),
    version=1,
)
