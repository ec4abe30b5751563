"""From a dataset and a learner straight to a confirmed order: a sweep of the search alone, in this process."""

import tempfile
from dataclasses import replace

from sweeps.analysis.questions.spread import guessing_lines
from sweeps.analysis.significance import Difference
from sweeps.analysis.study.confirmation import BEST, Confirmation
from sweeps.analysis.study.study import Study
from sweeps.common.measures import ACCURACY
from sweeps.driver.advice import Advice, refuse_timed_rows
from sweeps.driver.running import launching
from sweeps.errors import InputError, RunError
from sweeps.execution.options import Execution
from sweeps.orders.schedule import Schedule
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import OrderSpec


def advise_for_learner(loaded: LoadedSpec, out: str | None) -> Advice:
    """Of the spec's orders, only the steps and the constraints are used. Without `out`, nothing is kept."""
    spec = loaded.spec
    if len(spec.features.settings()) > 1 or len(spec.learners) > 1 or spec.learners[0].grid:
        raise InputError("--learner searches for one configuration. To search for each of a grid, use sweeps run.")
    of_rows = spec.kind == "sample-order"
    if of_rows:
        refuse_timed_rows(spec)
        orders = OrderSpec(count=0, sample_curricula=["searched"])
    else:
        if len(spec.orders.initial) > 1:
            raise InputError(
                "--learner searches from one start. To search from each of orders.initial, use sweeps run."
            )
        keys = {"initial_classes", "increment", "tasks", "within_step", "initial", "before", "together"}
        steps = spec.orders.model_dump(include=keys)
        orders = OrderSpec(count=0, curricula=[BEST], **steps)
    loaded = replace(loaded, spec=spec.model_copy(update={"orders": orders}))
    with (
        tempfile.TemporaryDirectory() as scratch,
        launching([loaded], scratch if out is None else out, Execution("serial"), None, tracking=False) as [launch],
    ):
        finished = launch.run(report=out is not None)
        if finished.n_failed:
            raise RunError("Some of the learner's runs failed, so no order is confirmed.")
        study = Study(finished.stored)
        [confirmation] = study.confirmations
        is_confirmed = study.verdicts[confirmation.cohort.label].confirms(confirmation)
        notes = [*guessing_lines(study), *_on_same_model(study, confirmation)]
        rows = finished.stored.frame("row_orders")["rows"][0].tolist() if of_rows else []
    if out is not None:
        notes.insert(0, f"Report: {launch.folder.location}/report.html")
    advice = Advice(method=BEST, notes=notes, warnings=[], confirmation=_in_numbers(study, confirmation, is_confirmed))
    if not is_confirmed:
        return advice
    if of_rows:
        note = f"The order holds the {len(rows):,} training rows. The test rows confirmed it."
        return replace(advice, order=rows, notes=[*notes, note])
    order, classes = confirmation.order.units, finished.stored.manifest.classes
    schedule = Schedule.cut([classes.index(label) for label in order], confirmation.order.task_sizes)
    numbers, holds = launch.sweep.dataset.targets.class_order(order)
    tasks = [[classes[index] for index in step] for step in schedule.steps]
    return replace(advice, order=order, tasks=tasks, class_order=numbers, class_order_holds=holds)


def _on_same_model(study: Study, confirmation: Confirmation) -> list[str]:
    cohort = confirmation.cohort
    if study.stored.has_tasks and study.has_same_model(cohort) and cohort not in study.guessers:
        return [f"Every order gives {cohort.label} the same model. An order can only put easier classes first."]
    return []


def _in_numbers(study: Study, confirmation: Confirmation, is_confirmed: bool) -> dict[str, object]:
    def measure(column: str, gain: Difference) -> dict[str, float]:
        means = {"searched": confirmation.found[column].mean(), "random": confirmation.fresh[column].mean()}
        return means | dict(zip(("gain", "low", "high"), gain.estimate, strict=True))

    numbers: dict[str, object] = {
        "confirmed": is_confirmed,
        "objective": study.objective,
        "chosen_by": confirmation.aim.title(study.objective),
        "runs": len(confirmation.found),
        "order": confirmation.order.units,
    }
    for aim in (confirmation.aim, study.aim_of(ACCURACY)):
        numbers[aim.score] = measure(aim.score, confirmation.gain("average", aim))
        numbers[aim.final] = measure(aim.final, confirmation.gain("final", aim))
    return numbers
