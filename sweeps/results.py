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
    """A sweep's results. A notebook shows them as the answers and the summary table.

    They hold the trials that were stored when `run` or `load` returned, even if the sweep is later run again.

    Attributes
    ----------
    tables
        The names of the Parquet tables. Each is an attribute that gives a DataFrame, such as `results.trials`.
    split
        Its `train` and `test` hold the positions of those rows in the data, from 0. The rows of a test file are
        numbered on from the training file's. It is None for `stages` and for your own training code.
    classes
        The class labels, in the order of their indices.
    domains
        The domains' names, in the order of their indices.
    spec
        The spec as a dict, with its defaults filled in.
    location
        The results folder.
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
        """A DataFrame with a row for each configuration, and the mean of each metric over the orders.

        The columns are `final_accuracy`, and those metrics of `trials` that apply to the sweep, such as
        `avg_incremental_accuracy`. Each has its standard deviation under the same name with `_std`.
        """
        from sweeps.analysis.study.frames import summary_frame

        return summary_frame(self._study)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A DataFrame with a row for each configuration: whether order matters, and which order to use.

        - `order_matters` is about the kind's score, and `order_matters_final` about the final accuracy.
        - `effect` is "final-model", "during-training", "same-model", "nothing-learnt" or null.
        - `recommended` is an `order_id`, or null. With `orders.exhaustive`, it may be "all".
        - `gain`, `gain_low` and `gain_high` are that order's gain and its 95% interval. More is better.
        - `gain_measure` names what was gained: a column of `summary`, or "objective" for a search's objective.
        - `counts_test_rows` is false if the verdict holds for these test rows only.
        """
        from sweeps.analysis.study.frames import verdict_frame

        return verdict_frame(self._study)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A DataFrame with a row for each `measure` and each pair of configurations, `first` and `second`.

        The `lead` is positive if the first does better, and has an interval from `low` to `high`. `p` is adjusted for
        the other comparisons. `better` names a configuration, or is null if neither is shown to be better.
        """
        from sweeps.analysis.study.frames import comparison_frame

        return comparison_frame(self._study)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A DataFrame of how teaching one class, task or domain changes the score on another.

        Its columns are `config`, `taught`, `affected` and `effect`; a positive effect helps. A configuration has rows
        only if these effects predict orders that they were not fitted on.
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
        name
            The name of its file in `figures/`, without the extension, such as "scores" or "accuracy_by_task".

        Returns
        -------
        Figure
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

        That is the order that the report recommends. If it recommends none, a search within `orders.max_runs` gives
        its best guess. Any other sweep gives the order that did best on these test rows, which may be luck. A `bounds`
        sweep gives the order with the lowest total bound.

        Parameters
        ----------
        config
            A configuration's name. It may be left out if there is only one.

        Returns
        -------
        list[list[int]]
            One list of indices into `classes`, or `domains`, for each step, such as `[[4, 0], [2], [3], [1]]`. A sample
            order has one step, which lists the positions of the training rows in the data.
        """
        return self._order(config, easiest=True)

    def hardest_order(self, config: str | None = None) -> list[list[int]]:
        """The worst order: the confirmed `searched-worst`, or else the worst that ran. See `easiest_order`."""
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
