"""A sweep's results as DataFrames."""

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeps.analysis.summary import Analysis, Summary
from sweeps.common.arrays import Split
from sweeps.errors import InputError, did_you_mean
from sweeps.reports.saved import summary_if_current
from sweeps.store.reader import Stored
from sweeps.store.split import read_split

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sweeps.analysis.study.cohorts import NamedOrder
    from sweeps.analysis.study.study import Study


class Results:
    """A sweep's trials as they were when `sweeps.run` or `sweeps.load` returned it. A notebook shows its answers.

    Attributes
    ----------
    tables : The names of its tables. Each is an attribute, such as `results.trials`, and is read when first asked for.
    split : `train` and `test`, the positions of those rows in the data, from 0. None if the sweep made no one split.
    classes, domains : Their labels, which orders index.
    spec : The spec, with its defaults.
    location : The results folder.
    """

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._frames: dict[str, pd.DataFrame] = {}
        self.location: str = stored.folder.location
        self.spec: dict[str, Any] = stored.manifest.spec
        self.classes: list[str] = stored.manifest.classes
        self.domains: list[str] = stored.manifest.domains
        self.tables: list[str] = stored.manifest.tables
        self.split: Split | None = read_split(stored.folder)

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

    def _repr_html_(self) -> str:
        from sweeps.reports.page import as_notebook_output

        return as_notebook_output(self._stored, self._concluded)

    @property
    def findings(self) -> list[str]:
        """The report's sentences, the answers first."""
        return self._concluded.findings

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each configuration, with each measure's mean over orders and, as `_std`, its standard deviation."""
        from sweeps.analysis.study.frames import summary_frame

        return summary_frame(self._study)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each configuration: whether order matters, and the `recommended` order with its `gain`."""
        from sweeps.analysis.study.frames import verdict_frame

        return verdict_frame(self._study)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A row for each pair of configurations and each measure: the first's `lead`, and which one is `better`."""
        from sweeps.analysis.study.frames import comparison_frame

        return comparison_frame(self._study)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """What teaching one class, task or domain does to the score on another, by `config`. More is better.

        A configuration has rows only if the model behind them predicts orders that it was not fitted on.
        """
        from sweeps.analysis.study.frames import effect_frame

        return effect_frame(self._study)

    @property
    def reruns(self) -> pd.DataFrame:
        """The extra runs that tell order from chance, with the columns of `trials`."""
        return self._stored.reruns.copy()

    def figure(self, name: str) -> "Figure":
        """One of the report's figures, drawn anew.

        Parameters
        ----------
        name : That of its file in `figures`, without the ending, such as "scores" or "accuracy_by_task".

        Returns
        -------
        A Matplotlib figure, which a notebook shows.
        """
        from sweeps.reports.figures import drawn

        plots = {plot.name: plot for plot in self._analysis.plots}
        if name not in plots:
            raise InputError(f"This sweep has no figure {name!r}. It has: {', '.join(plots) or 'none yet'}.")
        return drawn(plots[name])

    @cached_property
    def _study(self) -> "Study":
        from sweeps.analysis.study.study import Study

        return Study(self._stored)

    @cached_property
    def _analysis(self) -> Analysis:
        from sweeps.analysis.questions import analyse

        return analyse(self._stored)

    @cached_property
    def _concluded(self) -> Summary:
        return summary_if_current(self._stored) or self._analysis.summary(self._stored.state, [])

    def easiest_order(self, config: str | None = None) -> list[list[int]]:
        """The best order of the classes, the domains or the rows.

        That is the order that the report recommends, such as a confirmed `searched`. Without one it is the best guess
        of a search within `orders.max_runs`, or else the best of those run: on these test rows or, in a `bounds`
        sweep, by total bound.

        Parameters
        ----------
        config : A configuration's name. It may be left out if there is only one.

        Returns
        -------
        One list of indices into `classes`, or `domains`, for each step, such as `[[4, 0], [2], [3], [1]]`. A sample
        order has one step, which lists the training rows' positions in the data, as `split.train` counts them.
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
            if "curves" not in self.tables:
                raise InputError(f"A sweep of the kind {self.spec['kind']} has no orders to choose from.")
            chosen = self._chosen_order(set(trials["config"]), easiest=easiest)
            if not chosen.units:
                return [self._rows_of(chosen)]
            order, ends = chosen.units, list(itertools.accumulate(chosen.task_sizes))
        tasks = (order[start:end] for start, end in itertools.pairwise([0, *ends]))
        names = self.domains or self.classes
        return [[names.index(unit) for unit in task] for task in tasks]

    def _rows_of(self, order: "NamedOrder") -> list[int]:
        if self._study.is_timed_stream:
            raise InputError("The rows of this sweep come in the order of data.time, so there is no other to choose.")
        trials = self._stored.trials.iloc[order.rows]
        if len(stored := self._study.of_order("row_orders", order)):
            return stored["rows"].iloc[0].tolist()
        source = trials["order_source"].iloc[0]
        if self.split is None or source == "curriculum":
            raise InputError(f"The rows of the order {order.name} were not stored. Run the sweep again.")
        if source == "fixed":
            return self.split.train.tolist()
        from sweeps.orders.schedule import shuffled_rows

        number = int(order.order_id.removeprefix("random-"))
        return self.split.train[shuffled_rows(len(self.split.train), self.spec["seed"], number)].tolist()

    def _chosen_order(self, configs: set[str], *, easiest: bool) -> "NamedOrder":
        """The one that the verdicts name; or else the best or the worst of those that ran."""
        from sweeps.analysis.study.part_scores import merit

        study = self._study
        verdicts = [verdict for verdict in study.verdicts.values() if verdict.config in configs]
        named = [verdict.recommended if easiest else verdict.worst for verdict in verdicts]
        orders = [candidate.order for candidate in named if candidate]
        if not orders and easiest and study.is_limited:
            orders = [verdict.searched.order for verdict in verdicts if verdict.searched]
        if not orders:
            orders = [each.best if easiest else each.worst for each in study.all_orders if each.config in configs]
        if not orders:
            own = [cohort for cohort in study.cohorts if cohort.config in configs]
            orders = [order for cohort in own for order in cohort.contenders(study.choosing_aim.score)]
        if not orders:
            raise InputError("No order has been run yet. Run the sweep again.")
        measure = study.choosing_aim.score

        def score(order: "NamedOrder") -> float:
            """One that was priced, and did not run, has its accuracy alone."""
            return round(float(merit(measure, order.measures.get(measure, order.measures["shown"]))), 12)

        return (max if easiest else min)(orders, key=score)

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
