"""The kind `domain-order`: the same classes arrive from one site, batch or month after another."""

from sweeps.kinds.ordered.kind import Parts
from sweeps.kinds.ordered.scoring import ByDomain
from sweeps.orders.domain_orders import domain_orders

KIND = Parts(sources=domain_orders, scoring=ByDomain, source_tables=("search", "search_model"), version=1)
