"""The kind `domain-order`: the same classes arrive from one site, batch or month after another."""

from sweeps.kinds.ordered.kind import Parts
from sweeps.kinds.ordered.scoring import ByDomain
from sweeps.orders.domain_orders import domain_orders, domain_plan

KIND = Parts(
    sources=domain_orders,
    usual_plan=domain_plan,
    scoring=ByDomain,
    source_tables=("search", "search_model"),
    version=1,
)
