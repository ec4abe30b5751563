"""`sweeps curriculum`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sweeps.cli.run import set_option
from sweeps.spec import presets

if TYPE_CHECKING:
    from sweeps.driver.advice import Advice

_positive = click.IntRange(min=1)


@click.command()
@click.argument("source", metavar="DATA|SPEC")
@click.option("--label", metavar="COL", help="The label column's name, or its index from 0.  [default: the last]")
@click.option("--k", type=click.IntRange(1, 99), metavar="K", help="Neighbours.  [default: 1]")
@click.option(
    "--initial-classes", type=_positive, metavar="N", help="Classes in the first step.  [default: 2, or the increment]"
)
@click.option("--increment", type=_positive, metavar="N", help="Classes in each later step.  [default: 1]")
@set_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def curriculum(
    source: str,
    label: str | None,
    k: int | None,
    initial_classes: int | None,
    increment: int | None,
    changes: tuple[str, ...],
    as_json: bool,
) -> None:
    """Recommend a class order from kNN bounds on the Bayes error, with no cluster."""
    from sweeps.spec.loading import load_spec

    if label is not None:
        column = int(label) if label.removeprefix("-").isdecimal() else label
        changes += (f"data.label={json.dumps(column, ensure_ascii=False)}",)
    is_spec = source.lower().endswith(".toml") or (source in presets.names() and not Path(source).exists())
    spec = load_spec(source if is_spec else {"kind": "bounds", "data": {"source": source, "test": 0}}, changes).spec

    from sweeps.driver.advice import advise

    advice = advise(spec, k, initial_classes, increment)
    for warning in advice.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(json.dumps(asdict(advice)) if as_json else _in_words(advice))


def _in_words(advice: "Advice") -> str:
    def steps(tasks: list[list[str]]) -> str:
        return " -> ".join(", ".join(task) if len(task) == 1 else f"({', '.join(task)})" for task in tasks)

    proof = "proven best of all orders" if advice.proven else "the best that a search found; not proven best"
    pairs = (f"  {' and '.join(pair['classes'])}: kNN error {pair['knn_error']:.2%}" for pair in advice.confused_pairs)
    return "\n".join(
        [
            *advice.notes,
            "",
            f"Recommended order (total bound {advice.total:.4f}, {proof}):\n  {steps(advice.tasks)}",
            f"Hardest order (total bound {advice.hardest_total:.4f}):\n  {steps(advice.hardest_tasks)}",
            "Most confused pairs:" if advice.confused_pairs else "No two classes are confused.",
            *pairs,
            "",
            f"For Avalanche's fixed_class_order or Continuum's class_order, as {advice.class_order_holds}:",
            f"  {advice.class_order}",
        ]
    )
