"""Everything that the answers about a sweep are drawn from. Each part is read when a question first asks for it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from sweeps.analysis.statistics import Estimate
from sweeps.analysis.study.aims import Aim
from sweeps.analysis.study.all_orders import AllOrders, find_all_orders
from sweeps.analysis.study.chance import Chance, ChanceOfOneOrder, measure_chance
from sweeps.analysis.study.chunks import ChunkReader
from sweeps.analysis.study.class_scores import ClassScores, summarise_class_scores
from sweeps.analysis.study.cohorts import Cohort, NamedOrder, find_cohorts
from sweeps.analysis.study.confirmation import Confirmation, find_confirmations
from sweeps.analysis.study.curves import Curves, summarise_curves
from sweeps.analysis.study.effects import MOST_ITEMS, Effects, find_effects, most_runs
from sweeps.analysis.study.guessing import Guessing, guessing_in_stream, guessing_on_test_rows
from sweeps.analysis.study.leads import Leads, by_learner
from sweeps.analysis.study.part_scores import PartScores, merit
from sweeps.analysis.study.shared_points import shared_points
from sweeps.analysis.study.task_scores import TaskScores, summarise_task_scores
from sweeps.analysis.study.verdicts import Judge, Verdict
from sweeps.common.arrays import Floats
from sweeps.common.measures import ACCURACY, BALANCED, MEASURES, Measure, is_skewed
from sweeps.common.metrics import LOSSES, is_higher_better
from sweeps.common.objectives import OBJECTIVES
from sweeps.selection.stored_scores import item_names, named_scores_of, read_step_scores
from sweeps.store.reader import Stored
from sweeps.store.trial import ALL_ORDERS, IN_TURNS

MAX_FEATURED = 4
MOST_LINES = 12  # of one answer
MOST_PICTURED = 12
BEST_PICTURED = 5
MOST_PANELS = 24
_MOST_MARKED = 8
_AXIS_NAMES = {
    "n_samples": "Training samples",
    "n_classes": "Classes taught",
    "step": "Domains taught",
    "error_all": "Test error",
    "error_seen": "Error on taught classes",
    "error_prequential": "Prequential error so far",
    "score": "Score",
}


class Study:
    """What a sweep is follows from its tables and columns, and never from the name of its kind."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.classes = stored.manifest.classes
        self.domains = stored.manifest.domains
        self.spec = stored.manifest.spec
        self.by_draw = self.has("stages")  # its trials differ in their rows, and not only in their order
        self.unit = "draw" if self.by_draw else "order"
        progress, errors = stored.curve_columns
        self.axis_names = _AXIS_NAMES[progress], _AXIS_NAMES[errors]
        self.is_prequential = errors == "error_prequential"
        self._named_measure = MEASURES.get(self.spec.get("scoring", {}).get("measure"))
        self.has_plain_scores = errors == "score"  # which are a function's own, and no accuracies
        self.is_limited = self.spec.get("orders", {}).get("max_runs") is not None
        trials = _with_all_domains(stored) if self.domains and not stored.manifest.own_training else stored.trials
        self._finished = trials[(trials["status"] == "ok") & (trials["order_source"] != ALL_ORDERS)]
        self.aim = self.aim_of(self._named_measure or ACCURACY)  # that verdicts and comparisons are in
        self.score_column = self.aim.score
        self.score_name = self.aim.score_name

        self._reruns = self._scored(stored.reruns)
        # Each trial at its own scoring points.
        self.parts = PartScores(stored, self._scored(trials), self._reruns, may_drift=self.may_drift)
        self.shared_points = shared_points(stored) if self.has("curves") else None
        if self.shared_points:
            trials = trials.assign(mean_error=self.shared_points.mean_errors())
        # From here on, a domain is a task of one unit.
        self.trials = self._scored(trials).assign(units=trials["domain_order" if self.domains else "class_order"])
        if self.domains:
            self.trials["task_sizes"] = [[1] * len(self.domains)] * len(trials)
        self.starts_from_a_model = any(entry.get("start") for entry in self.spec.get("learners", ()))
        has_starts = bool(trials["start"].notna().any()) and not self.starts_from_a_model  # then all share one
        is_complete = len(trials) == stored.manifest.n_planned
        self.cohorts = find_cohorts(self.trials, is_complete=is_complete, has_starts=has_starts)
        self.originals = [cohort for cohort in self.cohorts if cohort.variant is None]
        # Beside starts, fixed orders have no random orders to stand among, so they stay out of most answers.
        self.plain = [cohort for cohort in self.originals if cohort.start is not None] or self.originals
        self.reader = ChunkReader(stored, self.cohorts)

    def aim_of(self, measure: Measure) -> Aim:
        """It is the final score alone for draws, and where a function scores only at the end."""
        finished = self._finished
        if self.has_plain_scores:
            is_loss = named_scores_of(self.stored.manifest).is_lower_better
            average, final = LOSSES if is_loss else LOSSES.values()
            return Aim(final if finished["avg_score"].equals(finished["final_score"]) else average, final, "score")
        if self.domains:
            score = "avg_accuracy_all_domains"
        elif self.stored.has_tasks:
            score = "avg_incremental_accuracy"
        else:
            score = "prequential_error" if self.is_prequential else "mean_error"
        if self.by_draw or (self.stored.manifest.own_training and finished[score].isna().any()):
            return Aim.of(measure, measure.final)
        return Aim.of(measure, measure.average or score)

    @cached_property
    def choosing_aim(self) -> Aim:
        """What orders and settings are chosen by. Trials on skewed classes have kept their balanced accuracy for it."""
        balanced = self.aim_of(BALANCED)
        has_balanced = all(np.isfinite(each.of_orders(balanced.score)).all() for each in self.originals)
        if balanced.score == balanced.final:  # which trials have whatever their classes are
            sizes = np.array(self.stored.manifest.data.class_counts) if self.by_draw else self.parts.class_sizes
            has_balanced = has_balanced and not self.has_plain_scores and is_skewed(sizes)
        return balanced if has_balanced and self.originals and not self._named_measure else self.aim

    @property
    def search_aim(self) -> Aim:
        is_deployed = OBJECTIVES[self.objective].of_first_step and self.choosing_aim.score != self.choosing_aim.final
        return self.choosing_aim._replace(score="deployed_accuracy") if is_deployed else self.choosing_aim

    @property
    def scored_rows(self) -> str:
        """What to call the rows that the score is of."""
        return "rows" if self.is_prequential else "test rows"

    def _scored(self, trials: pd.DataFrame) -> pd.DataFrame:
        trials = trials.assign(
            final_accuracy=1 - trials["final_error"], **{name: trials[LOSSES[name]] for name in LOSSES}
        )
        shown = trials[self.score_column]
        return trials.assign(shown=shown, score=1 - shown if is_higher_better(self.score_column) else shown)

    def has(self, *tables: str) -> bool:
        return set(tables) <= set(self.stored.manifest.tables)

    @cached_property
    def curves(self) -> dict[Cohort, Curves]:
        """Each at its own scoring points, for drawing."""
        every = self.spec["scoring"]["every"]
        return summarise_curves(
            self.reader, self.cohorts, self.stored.curve_columns, None if every == "step" else every
        )

    @cached_property
    def sensitivities(self) -> dict[Cohort, Estimate]:
        """Over the scoring points that the learners share."""
        curves = self.curves
        if self.shared_points:
            columns, keep = self.stored.curve_columns, self.shared_points.of
            curves = curves | summarise_curves(self.reader, self.originals, columns, None, keep)
        return {cohort: curve.sensitivity for cohort, curve in curves.items()}

    @cached_property
    def chance(self) -> dict[Cohort, Chance]:
        """Of the cohorts that have reruns, or in their place several runs of a searched order."""
        repeated = (each for each in reversed(self.confirmations) if not each.is_paired and len(each.found) > 1)
        of_picks = {each.cohort: ChanceOfOneOrder.of(each.cohort, self.parts, each.found.index) for each in repeated}
        return of_picks | measure_chance(self.trials, self._reruns, self.originals, self.parts, self.score_column)

    @cached_property
    def marked_names(self) -> list[str]:
        """The named orders that figures single out, each by its place here. Many fixed ones are left as a crowd."""
        orders = [order for cohort in self.originals for order in cohort.named]
        if len({order.name for order in orders}) > _MOST_MARKED:
            orders = [order for order in orders if not order.name.startswith("fixed-")]
        return list(dict.fromkeys(order.name for order in orders))

    def marked(self, cohort: Cohort) -> list[NamedOrder]:
        return [order for order in cohort.named if order.name in self.marked_names]

    @cached_property
    def class_scores(self) -> dict[Cohort, ClassScores]:
        """Of the cohorts that have them: an accuracy matrix gives none, and nor does a stream without test rows."""
        return summarise_class_scores(self.reader, self.cohorts, self.classes)

    @cached_property
    def tasks(self) -> list[list[str]]:
        """The units of each task, if all orders have the same tasks."""
        return self.stored.manifest.tasks or [[domain] for domain in self.domains]

    @property
    def domains_share_test_rows(self) -> bool:
        """Forgetting is measured wherever each domain has test rows of its own."""
        return bool(self.domains) and bool(self.trials["forgetting"].isna().all())

    @cached_property
    def task_scores(self) -> dict[Cohort, TaskScores]:
        """Of the plain cohorts with an accuracy after each of several steps."""
        stepped = [cohort for cohort in self.plain if len(cohort.task_sizes) > 1]
        if self.stored.manifest.own_training:
            stepped = [cohort for cohort in stepped if np.isfinite(cohort.of_orders("avg_incremental_accuracy")).all()]
        if self.domains:
            return summarise_task_scores(self.reader, stepped, self.domains, self.tasks, ["domain_scores"])
        tables = ["class_scores", *(["task_scores"] if self.stored.manifest.own_training else [])]
        return summarise_task_scores(self.reader, stepped, self.classes, self.tasks, tables)

    @cached_property
    def confirmations(self) -> list[Confirmation]:
        if not self.has("search"):
            return []
        return find_confirmations(
            self.trials, self.originals, self.parts, self.search_aim, is_paired=not self.is_limited
        )

    def usual_measures(self, order: NamedOrder) -> dict[str, float]:
        """Those of a searched order are the means of the runs that confirm it, as its gains are."""
        for confirmation in self.confirmations:
            if confirmation.order is order and len(confirmation.found):
                return {name: float(confirmation.found[name].mean()) for name in order.measures}
        return order.measures

    @cached_property
    def all_orders(self) -> list[AllOrders]:
        return list(find_all_orders(self.stored, self.reader, self.originals))

    @property
    def objective(self) -> str:
        """Of the search."""
        return self.spec.get("search", {}).get("objective", "average")

    @property
    def is_timed_stream(self) -> bool:
        """Whether its rows come in the order of their time, which nobody can choose."""
        has_steps = self.stored.has_tasks or self.domains
        return not has_steps and self.spec.get("data", {}).get("time") is not None

    @property
    def may_drift(self) -> bool:
        """Whether it is scored on a stretch of time, and not on a random sample of rows."""
        split = self.spec.get("data", {}).get("split")
        return split == "latest" or (self.is_timed_stream and (split is None or self.is_prequential))

    @cached_property
    def guessers(self) -> dict[Cohort, Guessing]:
        """The cohorts that are not shown to do better than guessing."""
        found = {}
        for cohort in self.originals if self.has("class_scores") else ():
            if cohort in self.class_scores:
                found[cohort] = guessing_on_test_rows(cohort, self.class_scores[cohort])
            elif self.is_prequential:
                found[cohort] = guessing_in_stream(cohort, np.array(self.stored.manifest.data.class_counts))
        return {cohort: guessing for cohort, guessing in found.items() if guessing}

    @cached_property
    def judge(self) -> Judge:
        return Judge(
            cohorts=self.originals if self.has("curves") else [],
            parts=self.parts,
            chances=self.chance,
            confirmations=self.confirmations,
            all_orders=self.all_orders,
            aim=self.aim,
            choosing_aim=self.choosing_aim,
            objective=self.objective,
            guessers=self.guessers,
            order_free=self.stored.manifest.order_free,
            may_choose=not self.is_timed_stream,
            guards_rare_classes=self.parts.is_skewed and not self._named_measure,
        )

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """By their labels. Variants have none, and nor have sweeps without orders."""
        return {verdict.label: verdict for verdict in self.judge.verdicts()}

    @cached_property
    def leads(self) -> Leads:
        names = [self.aim.score, self.aim.final]
        if self.parts.is_skewed:
            names.append(BALANCED.final)
        known = [name for name in dict.fromkeys(names) if any(np.isfinite(each.mean(name)) for each in self.plain)]
        return Leads(dict.fromkeys(self.cohorts, self.parts), self.chance_of_seeds, self.rankings, known, self.guessers)

    @property
    def chance_of_seeds(self) -> dict[Cohort, Chance]:
        """Of the cohorts whose learners may use their seed, and whose orders share one."""
        seedless = self.stored.manifest.seedless
        return {
            cohort: each for cohort, each in self.chance.items() if each.order_ids and cohort.config not in seedless
        }

    def rows(self, table: str) -> dict[Cohort, pd.DataFrame]:
        """Each cohort's rows of a small table, if it has any, with the `order_id` of their trials."""
        trials = [cohort.trials[["trial_id", "order_id"]].assign(cohort=cohort) for cohort in self.cohorts]
        # In the cohorts' sequence, so that sums do not depend on the one in which the trials finished.
        return (
            dict(iter(pd.concat(trials).merge(self.stored.frame(table)).groupby("cohort", sort=False)))
            if trials
            else {}
        )

    @cached_property
    def stages(self) -> dict[Cohort, pd.DataFrame]:
        """Each cohort's `accuracy` and `n_estimators`, with a row for each draw and a column for each stage."""
        return {
            cohort: rows.pivot(index="order_id", columns="stage", values=["accuracy", "n_estimators"]).astype(float)
            for cohort, rows in self.rows("stages").items()
        }

    @cached_property
    def rankings(self) -> list[list[Cohort]]:
        """Per start, the plain configurations from the lowest mean score to the highest."""
        starts: dict[int | None, list[Cohort]] = {}
        for cohort in self.plain:
            starts.setdefault(cohort.start, []).append(cohort)
        return [sorted(cohorts, key=lambda cohort: round(cohort.mean("score"), 12)) for cohorts in starts.values()]

    @property
    def leader(self) -> Cohort | None:
        """The best configuration, from the first start."""
        return self.rankings[0][0] if self.rankings else None

    @cached_property
    def learners(self) -> list[Cohort]:
        """Each learner's best setting, from each start. These get a line in the answers."""
        learning_first = (sorted(ranking, key=lambda each: each in self.guessers) for ranking in self.rankings)
        return [settings[0] for ranking in learning_first for settings in by_learner(ranking)]

    @cached_property
    def featured(self) -> list[Cohort]:
        """The cohorts that get further sentences: all if they are few, or else the leaders. None of them guesses."""
        rankings = [[cohort for cohort in ranking if cohort not in self.guessers] for ranking in self.rankings]
        if len(self.plain) <= MAX_FEATURED:
            return [cohort for ranking in rankings for cohort in ranking]
        return [ranking[0] for ranking in rankings if ranking][:MAX_FEATURED]

    def has_same_model(self, cohort: Cohort) -> bool:
        """Whether every order gives it the same model. What earlier classes then lose is no forgetting."""
        if cohort.label in self.verdicts:
            return self.verdicts[cohort.label].has_same_model
        return cohort.config in self.stored.manifest.order_free

    def effects(self, cohort: Cohort) -> Effects | None:
        """Where the luck of the test rows is counted, order must be shown to matter: all runs share that luck."""
        manifest = self.stored.manifest
        verdict = self.verdicts.get(cohort.label)
        names = list(named_scores_of(manifest).names) or item_names(manifest)
        if not verdict or verdict.guessing or len(cohort.task_sizes) < 2 or len(names) > MOST_ITEMS:
            return None
        if verdict.n_parts > 1 and not (verdict.order_matters or verdict.order_matters_final):
            return None
        trials = self.trials[(self.trials["config"] == cohort.config) & (self.trials["status"] == "ok")]
        trials = trials[(trials["start"].fillna(-1) == (-1 if cohort.start is None else cohort.start))]
        trials = trials[trials["order_source"] != ALL_ORDERS].sort_values("repeat", kind="stable")
        runs = read_step_scores(self.stored, trials.head(most_runs(len(names))))
        is_constrained = any(self.spec.get("orders", {}).get(key) for key in ("before", "together"))
        of_final = OBJECTIVES[self.objective].of_final
        return find_effects(runs, names, of_final, is_constrained=is_constrained) if runs else None

    def in_turns(self, cohort: Cohort) -> Floats:
        """For each shuffle in which the classes took turns: its score, by which more is better."""
        reruns = self._reruns
        is_own = (reruns["config"] == cohort.config) & reruns["order_id"].str.startswith(IN_TURNS)
        return merit(self.choosing_aim.score, reruns[self.choosing_aim.score][is_own & (reruns["status"] == "ok")])

    def of_order(self, table: str, order: NamedOrder) -> pd.DataFrame:
        """The rows of a small table that belong to an order's trials."""
        if not self.has(table):
            return pd.DataFrame()
        rows = self.stored.frame(table)
        return rows[rows["trial_id"].isin(self.trials["trial_id"].iloc[order.rows])]

    @cached_property
    def pictured(self) -> list[str]:
        """The configurations that figures show: all if they are few, or else the best and the worst."""
        configs = list(dict.fromkeys(cohort.config for cohort in self.plain))
        ranked = list(dict.fromkeys(cohort.config for ranking in self.rankings for cohort in ranking))
        return configs if len(configs) <= MOST_PICTURED else [*ranked[:BEST_PICTURED], ranked[-1]]

    def few(self, cohorts: Sequence[Cohort]) -> list[Cohort]:
        """Those of these cohorts that a figure shows."""
        others = {cohort.config for cohort in self.plain} - set(self.pictured)
        return [cohort for cohort in cohorts if (cohort.baseline or cohort.config) not in others][:MOST_PANELS]

    def series_of(self, cohort: Cohort) -> int:
        """The number of its colour, in every figure."""
        return sorted(self.plain, key=lambda each: each.config not in self.pictured).index(cohort)

    def variants(self, variant: str) -> list[tuple[Cohort, Cohort]]:
        """Each plain cohort that has this variant, and the variant's cohort."""
        derived = {(cohort.baseline, cohort.start): cohort for cohort in self.cohorts if cohort.variant == variant}
        return [(cohort, derived[key]) for cohort in self.plain if (key := (cohort.config, cohort.start)) in derived]


def _with_all_domains(stored: Stored) -> pd.DataFrame:
    """The trials of a domain order. Those stored without their accuracy on all domains get it from their curves."""
    trials = stored.trials
    accuracy = trials["avg_accuracy_all_domains"].to_numpy().copy()
    if np.isnan(accuracy[trials["status"] == "ok"]).any():
        for chunk in ChunkReader(stored, []).stream("curves", ["step", "error_all"]):
            ends = chunk.step_ends()
            accuracy[ends.trials] = 1 - np.bincount(ends.owners, ends.columns["error_all"]) / ends.lengths
    return trials.assign(avg_accuracy_all_domains=accuracy)
