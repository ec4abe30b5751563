"""The domain orders that a spec names, checked against the data. Each step teaches one domain."""

from collections.abc import Sequence
from functools import partial

from sweeps.data import Dataset, Domains
from sweeps.data.columns.labels import find_class
from sweeps.errors import InputError
from sweeps.orders.listing import fixed_orders, varied_orders
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.spec.model import Spec
from sweeps.spec.section import Label
from sweeps.store.trial import AS_GIVEN


def domain_orders(spec: Spec, dataset: Dataset) -> list[OrderSource]:
    plan = domain_plan(spec, dataset)
    assert dataset.domains is not None
    domains = dataset.domains.take(dataset.file_index >= 0)
    orders = spec.orders
    if orders.within_step == "by-class":
        raise InputError('orders.within_step = "by-class" needs an order of the classes, which domains do not have.')
    return [*varied_orders(orders, plan), *fixed_orders(orders, plan, partial(_fixed, domains))]


def domain_plan(spec: Spec, dataset: Dataset) -> StepPlan:
    if dataset.domains is None:
        raise InputError(
            "The kind domain-order needs data.domain, a column, or data.domain_by_file = true for pooled files."
        )
    sizes = (1,) * len(dataset.domains.names)
    return StepPlan(sizes, spec.orders.within_step, 0, spec.bounds.neighbour_rule, search=spec.search)


def _fixed(domains: Domains, entry: Sequence[Label] | str, key: str) -> Sequence[int]:
    if entry == AS_GIVEN:
        return list(dict.fromkeys(domains.of_row.tolist())) or range(len(domains.names))
    if isinstance(entry, str):
        raise InputError(f'{key}: {entry} is an order of classes. List the domains, or write "{AS_GIVEN}".')
    indices = [find_class(domains.names, label, key, "domain") for label in entry]
    for index, name in enumerate(domains.names):
        if (count := indices.count(index)) != 1:
            raise InputError(f"{key} {'repeats' if count else 'leaves out'} the domain {name!r}.")
    return indices
