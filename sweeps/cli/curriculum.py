"""`sweeps curriculum`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sweeps.cli.run import set_option
from sweeps.common.objectives import OBJECTIVES
from sweeps.errors import InputError
from sweeps.spec import presets

if TYPE_CHECKING:
    from sweeps.driver.advice import Advice

_positive = click.IntRange(min=1)
_ROWS_BETWEEN_SCORES = 10
_KNN_CAVEAT = (
    "This order is best for the average incremental accuracy of a learner that does not forget. It can lower the final "
    "accuracy of one that does: for that, search with --learner."
)


@click.command()
@click.argument("source", metavar="DATA|SPEC")
@click.option("--label", metavar="COL", help="The label column's name, or its index from 0.  [default: the last]")
@click.option("--rows", "of_rows", is_flag=True, help="Order the rows, and not the classes.")
@click.option("--learner", metavar="TYPE", help="A built-in learner or an import path, to search for its best order.")
@click.option("--replay", type=click.IntRange(min=0), metavar="N", help="The learner's replay buffer, in rows.")
@click.option(
    "--objective",
    type=click.Choice(list(OBJECTIVES), case_sensitive=False),
    help="The accuracy that the search aims at.  [default: balanced]",
)
@click.option("--out", metavar="DIR|URI", help="Keep the search and its report here, so that it can be resumed.")
@click.option("--k", type=click.IntRange(1, 99), metavar="K", help="The neighbours of the kNN bounds.  [default: 1]")
@click.option(
    "--initial-classes", type=_positive, metavar="N", help="Classes in the first step.  [default: 2, or the increment]"
)
@click.option("--increment", type=_positive, metavar="N", help="Classes in each later step.  [default: 1]")
@set_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def curriculum(
    source: str,
    label: str | None,
    of_rows: bool,
    learner: str | None,
    changes: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Recommend an order of classes or rows, without Ray.

    With --learner, it searches for that learner's best order on the training rows, and confirms it on the test rows.
    Without, it trains nothing: classes are ordered by kNN bounds, and rows by herding.

    --json prints `order`, `tasks`, `total`, `method` and `proven`; `hardest_order`, `hardest_tasks` and
    `hardest_total`; `confused_pairs`; `class_order`, as numbers for other frameworks, and `class_order_holds`, which
    says how they count; `notes` and `warnings`. With --rows, `order` holds the rows' positions, from 0.

    A search leaves `order` empty unless it is confirmed, and fills `confirmation`: `confirmed`, `objective`,
    `chosen_by`, `runs`, and the `order` that was tested. Under the name of each measure, such as `final_accuracy`, it
    gives the means `searched` and `random`, and the `gain` with its interval from `low` to `high`.
    """
    if label is not None:
        changes += _setting("data.label", int(label) if label.removeprefix("-").isdecimal() else label)
    for name in ("replay", "objective", "out") if learner is None else ("k",):
        if options[name] is not None:
            raise InputError(f"--{name} applies only {'with' if learner is None else 'without'} --learner.")
    for name in ("k", "initial_classes", "increment") if of_rows else ():
        if options[name] is not None:
            raise InputError(f"--{name.replace('_', '-')} is for orders of classes. Remove it, or --rows.")
    is_spec = source.lower().endswith(".toml") or (source in presets.names() and not Path(source).exists())
    if learner is not None:
        advice = _by_search(source, is_spec, learner, changes, options, of_rows)
    elif of_rows:
        advice = _by_herding(source, is_spec, changes)
    else:
        advice = _by_bounds(source, is_spec, changes, options)
    for warning in advice.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(json.dumps(asdict(advice)) if as_json else "\n".join(_in_words(advice)))


def _setting(key: str, value: object) -> tuple[str, ...]:
    return () if value is None else (f"{key}={json.dumps(value, ensure_ascii=False)}",)


def _by_bounds(source: str, is_spec: bool, changes: tuple[str, ...], options: dict[str, Any]) -> "Advice":
    from sweeps.spec.loading import load_spec

    loaded = load_spec(source if is_spec else {"kind": "bounds", "data": {"source": source, "test": 0}}, changes)

    from sweeps.driver.advice import advise

    return advise(loaded, options["k"], options["initial_classes"], options["increment"])


def _by_herding(source: str, is_spec: bool, changes: tuple[str, ...]) -> "Advice":
    from sweeps.spec.loading import load_spec

    changes = ('kind="sample-order"', *changes)
    loaded = load_spec(source if is_spec else {"data": {"source": source, "test": 0}}, changes, trains=False)

    from sweeps.driver.advice import advise_rows

    return advise_rows(loaded)


def _by_search(
    source: str, is_spec: bool, learner: str, changes: tuple[str, ...], options: dict[str, Any], of_rows: bool
) -> "Advice":
    from sweeps.spec.loading import load_spec

    kind = _setting("kind", "sample-order" if of_rows else "class-order")
    others = (change for change in changes if not change.startswith("learners"))
    listed = load_spec(source, (*kind, *others), trains=False).spec.learners if is_spec else []
    starts = [entry.start for entry in listed if entry.start]
    changes = (
        *kind,
        "learners=[{}]",
        *_setting("learners.0.start", next(iter(starts), None)),
        *_setting("learners.0.type", learner),
        *_setting("learners.0.replay", options["replay"]),
        *_setting("scoring.every", _ROWS_BETWEEN_SCORES if of_rows else "step"),
        *changes,
        *_setting("search.objective", options["objective"]),
        *_setting("orders.initial_classes", options["initial_classes"]),
        *_setting("orders.increment", options["increment"]),
    )
    loaded = load_spec(source if is_spec else {"name": "curriculum", "data": {"source": source}}, changes)

    from sweeps.driver.searched_advice import advise_for_learner

    return advise_for_learner(loaded, options["out"])


def _in_words(advice: "Advice") -> list[str]:
    lines = [*advice.notes, ""]
    if advice.confirmation:
        lines += _search_in_words(advice, advice.confirmation)
    elif advice.method == "herding":
        lines.append(
            "Herding order: every prefix resembles all the rows. To confirm a gain for one learner, add --learner."
        )
    else:
        lines += _bounds_in_words(advice)
    if advice.order and not advice.tasks:
        lines += ["The rows' positions in the data, from 0, as for pandas' iloc:", json.dumps(advice.order)]
    if advice.class_order:
        from sweeps.data.targets import FOR_AVALANCHE_ONLY

        also = "" if FOR_AVALANCHE_ONLY in str(advice.class_order_holds) else " or Continuum's class_order"
        lines += ["", f"For Avalanche's fixed_class_order{also}, as {advice.class_order_holds}:"]
        lines.append(f"  {advice.class_order}")
    return lines


def _steps(tasks: list[list[str]] | None) -> str:
    from sweeps.analysis.wording import step_list

    return step_list([label for task in tasks or () for label in task], [len(task) for task in tasks or ()])


def _bounds_in_words(advice: "Advice") -> list[str]:
    proof = "proven best of all orders" if advice.proven else "the best that a search found; not proven best"
    pairs = (f"  {' and '.join(pair['classes'])}: kNN error {pair['knn_error']:.2%}" for pair in advice.confused_pairs)
    return [
        f"Recommended order (total bound {advice.total:.4f}, {proof}):\n  {_steps(advice.tasks)}",
        _KNN_CAVEAT,
        f"Hardest order (total bound {advice.hardest_total:.4f}):\n  {_steps(advice.hardest_tasks)}",
        "Most confused pairs:" if advice.confused_pairs else "No two classes are confused.",
        *pairs,
    ]


def _search_in_words(advice: "Advice", confirmation: dict[str, Any]) -> list[str]:
    from sweeps.analysis.study.aims import MEASURE_NAMES
    from sweeps.analysis.wording import capitalised, percent, points

    aim = confirmation["chosen_by"]
    if not confirmation["confirmed"]:
        lines = [f"No order was found to be better than chance in {aim}, so none is recommended."]
    elif advice.tasks:
        lines = [f"Recommended order, the best found for {aim}:\n  {_steps(advice.tasks)}"]
    else:
        lines = [f"The order below is recommended, as the best found for {aim}."]
    lines.append(f"The search's pick against random orders, in {confirmation['runs']} fresh runs on the test rows:")
    for key in (key for key in confirmation if key in MEASURE_NAMES):
        found = confirmation[key]
        change = "lower by" if key.endswith("error") else "a gain of"
        gain = points(found["gain"], found["low"], found["high"])
        scores = f"{percent(found['searched'])} against {percent(found['random'])}"
        lines.append(f"  {capitalised(MEASURE_NAMES[key])}: {scores}, {change} {gain}")
    return lines
