"""How well does each learner take in a stage's new classes? The tables of Erdem et al. (2005), with two references."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.lines import Line
from sweeps.analysis.questions.spread import guessing_lines
from sweeps.analysis.statistics import Estimate, mean_interval, spread
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis, Cell, Plot, Run, Table
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import percent, points
from sweeps.common.wording import counted

TABLES = ("stages", "class_scores")
HOW_GOOD = "How good is the final model?"
NEW_CLASSES = "Are new classes learnt?"
_MEANINGS: dict[str | None, str] = {
    "ceiling": "the first learner's classifier refitted on all rows so far",
    "floor": "the first learner's classifier trained on the latest stage alone",
}
_WEAK_CLASS = 0.15  # below the accuracy on all classes
_OUT_VOTED = 0.2  # below the ceiling, on a stage's new classes
_MOST_CLASS_COLUMNS = 26
_MOST_BANDS = 6
_MEMBERS = ("Added", "Members")


def answer(study: Study) -> Analysis:
    if not study.plain:
        return Analysis()
    [ranking], shown = study.rankings, [*study.few(study.plain), *references(study).values()]
    meanings = "".join(f" The {variant} is {_MEANINGS[variant]}." for variant in references(study))
    by_stage = {cohort: _stage_rows(study, cohort) for cohort in study.cohorts}
    tables = tabulate(
        "final_accuracy",
        f"Accuracy after stage {len(ranking[0].task_sizes)}, the last",
        [
            {
                **by_stage[cohort][-1],
                **with_interval("Accuracy", study.leads.mean(cohort, "final_accuracy")),
                "Stage": None,
                "Added": None,
                "New classes": _on_arrival(study, cohort),
            }
            for cohort in [*ranking, *(cohort for cohort in study.cohorts if cohort.variant)]
        ],
        f"Means over the draws, on all test rows. The 95% interval counts the luck of the rows too.{meanings}",
        notes={"New classes": "New classes: accuracy on the classes that a later stage brings, just after it."},
        numbers=_MEMBERS,
        unfolded=True,
    )
    for number, cohort in enumerate(study.cohorts, 1):
        tables += _class_table(study, cohort, number, by_stage[cohort]) if cohort in shown else []
    tables += tabulate(
        "stage_accuracy",
        "Accuracy after each stage",
        [row for cohort in study.cohorts for row in by_stage[cohort]],
        "Means over the draws, on all test rows. The 95% interval covers other draws from these same rows.",
        numbers=_MEMBERS,
    )
    bands = " Bands are 95% intervals over draws from these same rows." if len(study.plain) <= _MOST_BANDS else ""
    caption = (
        f"Mean accuracy on all test rows, those of untaught classes too.{bands}{drawing.which_few(study, study.plain)}"
    )
    plot = Plot("accuracy_by_stage", "Accuracy after each stage", caption, partial(_draw, study, shown))
    runs, final = [_run(study, cohort) for cohort in study.cohorts], tables.pop(0)
    if all(cohort in study.guessers for cohort in ranking):
        return Analysis([], [final, *tables], [plot], runs).under(HOW_GOOD, *guessing_lines(study))
    analysis = Analysis(list(_findings(study, ranking)), [final], [plot], runs)
    analysis = analysis.under(HOW_GOOD, _how_good(study, ranking), *guessing_lines(study))
    known = {cohort: value for cohort in ranking if (value := _on_arrival(study, cohort)) >= 0}
    arrival = _new_classes(study, known) if known else "No stage after the first brings a class with test rows."
    analysis.extend(Analysis([], tables).under(NEW_CLASSES, arrival))
    return analysis


def references(study: Study) -> dict[str, Cohort]:
    """The ceiling and the floor. A grid has them for each feature setting: these share the best learner's."""
    features = study.rankings[0][0].features
    return {cohort.variant: cohort for cohort in study.cohorts if cohort.variant and cohort.features == features}


def look(study: Study, cohort: Cohort) -> dict[str, Any]:
    """A configuration looks the same in every figure."""
    if cohort.variant:
        return {"color": "#808080", "linestyle": "--" if cohort.variant == "ceiling" else ":", "zorder": 1.9}
    return style.series(study.series_of(cohort), marker=True)


def _accuracy(cohort: Cohort) -> float:
    return 1 - cohort.mean("final_error")


def _on_arrival(study: Study, cohort: Cohort) -> float:
    """The mean accuracy on the classes that come after the first stage, each just after its own stage."""
    taught = study.class_scores[cohort].taught
    values = taught[1:][np.isfinite(taught[1:]) & np.isnan(taught[:-1])]
    return float(values.mean()) if len(values) else np.nan


def _how_good(study: Study, ranking: Sequence[Cohort]) -> str:
    best, ceiling = ranking[0], references(study).get("ceiling")
    final, name = study.aim.final, study.aim.final_name
    reached = f"{best.label} has a {name} of {percent(best.mean(final))}"
    if len(ranking) > 1:
        reached = f"the learners' {name} runs from {percent(ranking[-1].mean(final))} to {percent(best.mean(final))}"
    basis = f"on average over {best.n_orders:,} draws" if best.n_orders > 1 else "in a single draw"
    limit = f", where refitting on all rows gives {percent(ceiling.mean(final))}" if ceiling else ""
    return f"After stage {len(best.task_sizes)}, {reached} {basis}{limit}."


def _findings(study: Study, ranking: Sequence[Cohort]) -> Iterator[str]:
    best = ranking[0]
    for variant, reference in references(study).items():
        comparison = study.leads.of_variant(reference, best, study.aim.final)
        lead = comparison.lead
        place = f", which these draws cannot tell from {best.label}" if comparison.n_orders > 1 else ""
        if lead.is_clear:
            place = f", {points(abs(lead.mean))} {'above' if lead.mean > 0 else 'below'} {best.label}"
        yield f"The {variant} ({_MEANINGS[variant]}) ends at {percent(reference.mean(study.aim.final))}{place}."
    final = study.class_scores[best].taught[-1]
    if np.any(final < _accuracy(best) - _WEAK_CLASS):
        weakest = int(np.nanargmin(final))
        yield f"The weakest class of {best.label} is {study.classes[weakest]}, which ends at {percent(final[weakest])}."


def _new_classes(study: Study, known: dict[Cohort, float]) -> str:
    named = [f"{percent(known[cohort])} for {cohort.label}" for cohort in sorted(known, key=lambda c: -known[c])]
    listed = ", ".join(named) if len(named) <= MAX_FEATURED else f"{named[0]} down to {named[-1]}"
    sentence = f"Just after a later stage brings new classes, the accuracy on them is {listed}"
    ceiling = references(study).get("ceiling")
    possible = _on_arrival(study, ceiling) if ceiling else max(known.values())
    ensembles = [cohort for cohort in known if study.stages[cohort]["n_estimators"].notna().all(axis=None)]
    if out_voted := [cohort.label for cohort in ensembles if known[cohort] < possible - _OUT_VOTED]:
        who = " and ".join(out_voted) if len(out_voted) < 3 else f"{len(out_voted)} ensembles"
        sentence += f", which points to out-voting in {who}: members that never saw them overrule those that did"
    return f"{sentence}."


def _stage_rows(study: Study, cohort: Cohort) -> list[dict[str, Cell]]:
    accuracy, members = study.stages[cohort]["accuracy"], study.stages[cohort]["n_estimators"].mean()
    return [
        {
            "Learner": cohort.label,
            "Draws": cohort.n_orders,
            "Stage": stage,
            **with_interval("Accuracy", Estimate(values.mean(), *np.clip(mean_interval(values), 0, 1))),
            "Std.": spread(values),
            "Added": round(members[stage] - members.get(stage - 1, 0), 1),
            "Members": round(members[stage], 1),
        }
        for stage, values in accuracy.items()
    ]


def _class_table(study: Study, cohort: Cohort, number: int, stages: list[dict[str, Cell]]) -> list[Table]:
    """A table like 2, 3, 5 and 6 of Erdem et al., but turned on its side where classes are many."""
    taught, is_wide = study.class_scores[cohort].taught, len(study.classes) <= _MOST_CLASS_COLUMNS
    caption = f"Mean of {counted(cohort.n_orders, 'draw')}. A dash marks a class that is not yet taught or not tested."
    if is_wide:
        titles = style.short_labels(["Stage", *study.classes, "Overall", "Std.", *_MEMBERS])
        totals = ([stage[key] for key in ("Accuracy", "Std.", *_MEMBERS)] for stage in stages)
        rows = [[at + 1, *taught[at], *total] for at, total in enumerate(totals)]
        caption += " Overall counts all test rows, those of untaught classes too."
    else:
        titles = ["Class", *(f"Stage {stage['Stage']}" for stage in stages)]
        rows = [list(row) for row in zip(study.classes, *taught, strict=True)]
    return tabulate(
        f"class_accuracy_{number}",
        f"Accuracy by class and stage: {cohort.label}",
        [dict(zip(titles, row, strict=True)) for row in rows],
        caption,
        numbers=titles[-2:] if is_wide else (),
        unfolded=is_wide and cohort.variant is None and len(study.plain) <= MAX_FEATURED,
    )


def _run(study: Study, cohort: Cohort) -> Run:
    errors = 1 - study.stages[cohort]["accuracy"]
    steps = np.array(study.stored.manifest.stage_ends(errors.shape[1]))
    lines = {"error": Line(steps, errors.mean().to_numpy()), "error_std": Line(steps, errors.apply(spread).to_numpy())}
    return cohort.run(curves=lines)


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, (axes,) = style.panels()
    handles = []
    for cohort in cohorts:
        accuracy, line = study.stages[cohort]["accuracy"], look(study, cohort)
        dash = {"marker": "_", "markersize": 12} if accuracy.shape[1] == 1 else {}
        handles += axes.plot(accuracy.mean(), **{**dash, **line})
        if cohort.variant is None and len(study.plain) <= _MOST_BANDS:
            ends = np.clip([mean_interval(values) for _, values in accuracy.items()], 0, 1)
            axes.fill_between(accuracy.columns, *ends.T, color=line["color"], alpha=0.18, linewidth=0)
    axes.set(xlabel="Stage", ylabel="Accuracy")
    style.whole_ticks(axes.xaxis)
    style.percent_ticks(axes.yaxis)
    style.legend_below(figure, handles, [cohort.label for cohort in cohorts])
    return figure
