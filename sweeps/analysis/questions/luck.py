"""Could the luck of the test rows and of the seeds be counted?"""

from collections.abc import Iterator

from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.analysis.wording import class_list, first_lines, points
from sweeps.common.parts import N_PARTS

TABLES = ("class_scores",)
_MOST_NAMED = 4
_LEVEL_OF_SEEDS = 0.002
_NOTABLE_SHIFT = 0.01


def answer(study: Study) -> Analysis:
    n_parts = {cohort.config: study.parts.of_orders(cohort, study.score_column).shape[1] for cohort in study.plain}
    uncounted = [config for config, count in n_parts.items() if count == 1]
    own = [config for config in uncounted if config in study.stored.manifest.own_training]
    cautions = []
    if own:
        cautions.append(_uncounted(own, "your own training code reports only its total scores on them"))
    if len(own) < len(uncounted):
        cause = "the trials were stored without scores by parts of them, or they are all one group"
        cautions.append(_uncounted([config for config in uncounted if config not in own], cause))
    fewest = min((count for count in n_parts.values() if count > 1), default=N_PARTS)
    if fewest < N_PARTS:
        data = study.spec.get("data", {})
        unit = "rows" if data.get("group") is None and data.get("group_pattern") is None else "groups"
        cautions.append(
            f"The test rows are too few to tell a small effect from their luck: there are only {fewest} {unit}."
        )
    if study.parts.copied_share:
        cautions.append(
            f"{study.stored.manifest.data.n_copied_test_rows:,} of the {study.parts.class_sizes.sum():,} test rows "
            "have a copy among the training rows. A learner that remembers rows scores too high on them, so no "
            f"difference below {points(study.parts.copied_share)} is claimed. Remove the copies from the test rows."
        )
    if study.may_drift and len(study.guessers) < len(study.originals):
        cautions.append(
            f"A stream may drift. These answers hold for these {study.scored_rows}, and not for later ones."
        )
    cautions += first_lines(list(_unusual_seeds(study)), _MOST_NAMED, "means")
    return Analysis(cautions=cautions)


def _unusual_seeds(study: Study) -> Iterator[str]:
    for cohort in study.learners:
        shift = study.leads.seed_shift(cohort, study.score_column)
        if shift.p <= _LEVEL_OF_SEEDS and abs(shift.mean) >= _NOTABLE_SHIFT and cohort not in study.guessers:
            yield (
                f"The seed matters to {cohort.label}: under other seeds it does {points(abs(shift.mean))} "
                f"{'better' if shift.mean > 0 else 'worse'} than the summary shows. Comparisons allow for that, and "
                "orders.repeats = 5 gives the summary more seeds."
            )


def _uncounted(configs: list[str], cause: str) -> str:
    return (
        f"The luck of the test rows could not be counted for {class_list(configs, _MOST_NAMED)}, since {cause}. "
        "These answers hold for these test rows, and may not hold for new ones."
    )
