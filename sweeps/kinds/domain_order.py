"""The kind `domain-order`: the same classes arrive from one site, batch or month after another."""

from sweeps.errors import InputError
from sweeps.kinds.order_runner import OrderTrial
from sweeps.kinds.stepped import SteppedKind
from sweeps.orders.domain_orders import domain_orders
from sweeps.orders.source import OrderSource


class DomainOrder(SteppedKind):
    version = 1
    tables = (*SteppedKind.tables, "domain_scores")

    def list_sources(self) -> list[OrderSource]:
        if self.dataset.domains is None:
            raise InputError(
                "The kind domain-order needs data.domain, a column, or data.domain_by_file = true for pooled files."
            )
        return domain_orders(self.spec, self.dataset.domains.take(self.dataset.file_index >= 0))

    def count_rows(self, trial: OrderTrial) -> int:
        return super().count_rows(trial) + trial.source.plan.n_items**2


KIND = DomainOrder
