"""A sweep's results as DataFrames."""

import itertools
from typing import Any

import pandas as pd

from sweeps.errors import InputError, did_you_mean
from sweeps.reports.saved import read_summary
from sweeps.store.reader import Stored
from sweeps.store.trial import CONFIRMATION


class Results:
    """Each of the kind's `tables` is an attribute, such as `results.trials`, and is read when first asked for."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._frames: dict[str, pd.DataFrame] = {}
        self.location: str = stored.folder.location
        self.spec: dict[str, Any] = stored.manifest.spec
        self.classes: list[str] = stored.manifest.classes
        self.domains: list[str] = stored.manifest.domains
        self.tables: list[str] = stored.manifest.tables

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in self.tables:
            raise KeyError(f"This sweep has no table {table!r}. {did_you_mean(table, self.tables)}")
        if table not in self._frames:
            self._frames[table] = self._stored.trials.copy() if table == "trials" else self._stored.frame(table)
        return self._frames[table]

    def __getattr__(self, table: str) -> pd.DataFrame:
        if table not in vars(self).get("tables", ()):
            raise AttributeError(f"Results has no attribute or table {table!r}")
        return self[table]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"<Results of {self.spec['name']!r} in {self.location}: {', '.join(self.tables)}>"

    @property
    def findings(self) -> list[str]:
        """The report's opening sentences; none while the report is missing or out of date."""
        saved = read_summary(self._stored.folder)
        return saved.findings if saved and saved.state == self._stored.state else []

    def easiest_order(self, config: str | None = None) -> list[list[int]]:
        """The best order of the classes or domains.

        That is the order `searched`, best for `search.objective`, if it was confirmed. Otherwise it is the best of
        those run, by average incremental accuracy or, in a `bounds` sweep, by total bound.

        Parameters
        ----------
        config : A configuration's name. It may be left out if there is only one.

        Returns
        -------
        One list of indices into `classes`, or `domains`, for each step, such as `[[4, 0], [2], [3], [1]]`.
        """
        return self._order(config, easiest=True)

    def hardest_order(self, config: str | None = None) -> list[list[int]]:
        """The worst order, chosen and given as by `easiest_order`."""
        return self._order(config, easiest=False)

    def _order(self, config: str | None, *, easiest: bool) -> list[list[int]]:
        trials = self._trials_of(config)
        if "subsets" in self.tables:
            found = self["curricula"].merge(trials[["trial_id"]])
            found = found[found["method"].isin(("optimal", "easiest") if easiest else ("worst", "hardest"))]
            if found.empty:
                raise InputError("The curricula have not been computed yet. Run the sweep again.")
            row = found.iloc[0]
            order = [*row["initial"], *row["added"]]
            ends = [*range(row["n_initial"], len(order), row["increment"]), len(order)]
        else:
            if "curves" not in self.tables or (len(trials) and not (self._stored.has_tasks or self.domains)):
                raise InputError(f"A sweep of the kind {self.spec['kind']} has no class orders.")
            trials = trials[trials["order_source"] != CONFIRMATION]
            if confirmed := self._confirmed(trials, easiest=easiest):
                trials = trials[trials["order_id"].isin(confirmed)]
            accuracy = trials.dropna(subset="domain_order" if self.domains else "class_order").groupby(
                "order_id", sort=False
            )["avg_incremental_accuracy"]
            if (means := accuracy.mean()).empty:
                raise InputError("No order has been run yet. Run the sweep again.")
            row = trials[trials["order_id"] == (means.idxmax() if easiest else means.idxmin())].iloc[0]
            if self.domains:
                return [[self.domains.index(domain)] for domain in row["domain_order"]]
            order, ends = row["class_order"], row["task_sizes"].cumsum()
        tasks = (order[start:end] for start, end in itertools.pairwise([0, *ends]))
        return [[self.classes.index(label) for label in task] for task in tasks]

    def _confirmed(self, trials: pd.DataFrame, *, easiest: bool) -> list[str]:
        from sweeps.analysis.study.confirmation import BEST
        from sweeps.analysis.study.study import Study

        return [
            each.order.order_id
            for each in Study(self._stored).confirmations
            if each.is_confirmed
            and (each.order.name == BEST) == easiest
            and each.cohort.config in set(trials["config"])
        ]

    def _trials_of(self, config: str | None) -> pd.DataFrame:
        trials, configs = self._stored.trials, self._stored.manifest.configs
        if config is None:
            plain = list(trials["config"][trials["variant"].isna()].unique()) or configs
            if len(plain) > 1:
                raise InputError(f"This sweep has several configurations. Name one: {', '.join(map(repr, plain))}.")
            config = plain[0]
        if config not in configs:
            raise InputError(f"There is no configuration {config!r}. {did_you_mean(config, configs)}")
        return trials[(trials["config"] == config) & (trials["status"] == "ok")]
