"""Everything that the answers about an order sweep are drawn from."""

from functools import cached_property

from sweeps.analysis.orders.class_scores import summarise_class_scores
from sweeps.analysis.orders.cohorts import Cohort, find_cohorts
from sweeps.analysis.orders.curves import summarise_curves
from sweeps.analysis.orders.pieces import Dealer
from sweeps.store.reader import Stored

MAX_FEATURED = 4


class Study:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.classes = stored.manifest.classes
        self.by_class = stored.manifest.kind == "class-order"
        self.score_name = "average incremental error" if self.by_class else "mean error"
        self.error_name = "Error on taught classes" if self.by_class else "Test error"
        self.precision: float = stored.manifest.spec["orders"]["precision"]

        self.cohorts = find_cohorts(stored.trials, self.by_class)
        self.originals = [cohort for cohort in self.cohorts if cohort.variant is None]
        # Beside starts, fixed orders have no random orders to stand among, so they stay out of most answers.
        self.plain = [cohort for cohort in self.originals if cohort.start is not None] or self.originals
        self.dealer = Dealer(stored, self.cohorts)
        every = stored.manifest.spec["scoring"]["every"]
        column = "error_seen" if self.by_class else "error_all"
        self.curves = summarise_curves(self.dealer, self.cohorts, column, None if every == "step" else every)
        self.class_scores = summarise_class_scores(self.dealer, self.cohorts, self.classes)

    @cached_property
    def rankings(self) -> list[list[Cohort]]:
        """Per start, the plain configurations from the lowest mean score to the highest."""
        starts: dict[int | None, list[Cohort]] = {}
        for cohort in self.plain:
            starts.setdefault(cohort.start, []).append(cohort)
        return [sorted(cohorts, key=lambda cohort: round(cohort.mean("score"), 12)) for cohorts in starts.values()]

    @cached_property
    def featured(self) -> list[Cohort]:
        """The cohorts that get sentences of their own: all if they are few, or else the leaders."""
        if len(self.plain) <= MAX_FEATURED:
            return [cohort for ranking in self.rankings for cohort in ranking]
        return [ranking[0] for ranking in self.rankings][:MAX_FEATURED]

    def variants(self, variant: str) -> list[tuple[Cohort, Cohort]]:
        """Each plain cohort that has this variant, and the variant's cohort."""
        derived = {(cohort.baseline, cohort.start): cohort for cohort in self.cohorts if cohort.variant == variant}
        return [(cohort, derived[key]) for cohort in self.plain if (key := (cohort.config, cohort.start)) in derived]
