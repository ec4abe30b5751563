"""The kind `domain-order`: the same classes arrive from one site, batch or month after another, one in each step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sweeps.data import Domains
from sweeps.data.columns.labels import find_class
from sweeps.errors import InputError
from sweeps.experiment.scenarios.constraint_keys import read_constraints
from sweeps.experiment.scenarios.listing import fixed_orders, varied_orders
from sweeps.experiment.scenarios.one_split import OneSplit
from sweeps.experiment.scoring import ByDomain
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.spec.section import Label
from sweeps.store.trial import AS_GIVEN


class DomainOrder(OneSplit):
    scoring_type = ByDomain
    tables = (*ByDomain.tables, "search", "search_model")

    def _usual_plan(self) -> StepPlan:
        spec = self._spec
        if self._dataset.domains is None:
            raise InputError(
                "The kind domain-order needs data.domain, a column, or data.domain_by_file = true for pooled files."
            )
        names = self._dataset.domains.names
        constraints = read_constraints(spec.orders, lambda label, key: find_class(names, label, key, "domain"))
        plan = StepPlan((1,) * len(names), spec.orders.within_step, 0, spec.bounds.neighbour_rule, search=spec.search)
        return replace(plan, is_lower_better=spec.scoring.better == "lower", constraints=constraints)

    def _sources(self) -> list[OrderSource]:
        orders, plan = self._spec.orders, self.usual_plan
        if orders.within_step == "by-class":
            raise InputError(
                'orders.within_step = "by-class" needs an order of the classes, which domains do not have.'
            )
        assert self._dataset.domains is not None
        domains = self._dataset.domains.take(self._dataset.file_index >= 0)
        return [
            *varied_orders(orders, plan, domains.names),
            *fixed_orders(orders, plan, domains.names, partial(_fixed, domains)),
        ]

    def _classes_in_later_steps(self) -> list[int]:
        assert self._dataset.domains is not None
        labels = self._dataset.y[self.first_split.train]
        domains = self._dataset.domains.of_row[self.first_split.train]
        return [len(np.unique(labels[domains == domain])) for domain in np.unique(domains)]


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
