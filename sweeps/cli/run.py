"""The commands that take or give a spec: `run`, `orders`, `presets` and `schema`."""

import json
import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sweeps.cli.folders import print_answers, print_links, print_places, tracking_uri_option
from sweeps.errors import InputError
from sweeps.spec import presets as known

if TYPE_CHECKING:
    from sweeps.driver.running import Launch

log = logging.getLogger(__name__)
ADVICE_IF_INTERRUPTED = "sweeps.advice"  # in the context's meta
set_option = click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    help="Change a key, as in orders.count=20 or learners.0.params.l2=0.01. A path is relative to the current folder.",
)
_data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="For a preset: a folder with local copies of its datasets.",
)


@click.command()
@click.argument("source", metavar="SPEC|PRESET")
@click.option("--out", metavar="DIR|URI", help="Where results go.  [default: results/NAME]")
@set_option
@_data_option
@click.option(
    "--executor",
    type=click.Choice(["auto", "ray", "serial"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="serial runs in this process, where a debugger can follow. auto does so for a short sweep of built-in "
    "learners, and uses Ray for any other. On one machine, all give the same results.",
)
@click.option(
    "--address",
    metavar="ADDR",
    help="A running Ray cluster: auto, or HOST:6379.  [default: RAY_ADDRESS, or else start Ray here, on loopback]",
)
@click.option("--max-cpus", type=click.IntRange(min=1), metavar="N", help="Use at most this many CPUs.")
@tracking_uri_option
@click.option("--no-tracking", is_flag=True, help="Log nothing to MLflow.")
@click.option("--no-report", is_flag=True, help="Print the answers only. A report that is out of date is removed.")
@click.option("--rerun", is_flag=True, help="Set all stored trials aside, and run them again.")
@click.option("--dry-run", is_flag=True, help="Show how the data is read, what would run and its cost. Then stop.")
@click.pass_context
def run(
    context: click.Context,
    source: str,
    out: str | None,
    changes: tuple[str, ...],
    data: Path | None,
    executor: str,
    address: str | None,
    max_cpus: int | None,
    tracking_uri: str | None,
    no_tracking: bool,
    no_report: bool,
    rerun: bool,
    dry_run: bool,
) -> None:
    """Run a sweep, or resume it.

    Give a spec file or a preset. `wenzel` and `erdem` run all presets of that paper. Finished trials are stored as
    they come, so the same command resumes after an interruption.
    """
    context.meta[ADVICE_IF_INTERRUPTED] = lambda: _how_to_resume(rerun, [])
    from sweeps.execution.options import Execution
    from sweeps.spec.loading import load_paper, load_spec

    if tracking_uri and no_tracking:
        raise InputError("--tracking-uri and --no-tracking contradict each other.")
    paper = source if source in known.PAPERS and not Path(source).is_file() else None
    specs = load_paper(paper, changes, data) if paper else [load_spec(source, changes, data)]

    from sweeps.driver.running import launching

    start, n_failed, execution = time.monotonic(), 0, Execution(executor, address, max_cpus)
    with launching(
        specs, out, execution, tracking_uri, tracking=not no_tracking, paper=paper, dry_run=dry_run
    ) as launches:
        context.meta[ADVICE_IF_INTERRUPTED] = lambda: _how_to_resume(rerun, launches)
        for launch in launches:
            if paper:
                click.echo(f"\n== {launch.sweep.spec.name} ==\n")
            if dry_run:
                from sweeps.driver.dry_run import describe

                click.echo("\n".join(describe(launch.sweep, launch.folder, launch.backends, rerun)))
                continue
            finished = launch.run(rerun, print_answers, report=not no_report)
            n_failed += finished.n_failed
            print_places(launch.folder, finished.summary)
            if finished.tracked:
                print_links(finished.tracked)
    if paper and not dry_run:
        log.info("%d sweeps took %s.", len(specs), timedelta(seconds=round(time.monotonic() - start)))
    context.exit(1 if n_failed else 0)


def _how_to_resume(rerun: bool, launches: Sequence["Launch"]) -> str:
    if not rerun:
        return "Finished trials are kept, and the same command resumes."
    if launches and all(launch.sweep.has_set_aside for launch in launches):
        return "Finished trials are kept, and the same command, without --rerun, resumes."
    return "The old trials are not all set aside yet. Give the same command again, with --rerun."


@click.command()
@click.argument("source", metavar="SPEC|PRESET")
@set_option
@_data_option
def orders(source: str, changes: tuple[str, ...], data: Path | None) -> None:
    """Print a spec's planned orders as JSON, and train nothing.

    Each has an `order_id` and its `tasks`, as lists of class indices or as names of domains. The spec needs no learner.
    Orders that only training can find, such as `searched`, are left out.
    """
    from sweeps.spec.loading import load_spec

    loaded = load_spec(source, changes, data, trains=False)

    from sweeps.driver.planned_orders import planned_orders

    click.echo("[\n" + ",\n".join(json.dumps(order) for order in planned_orders(loaded)) + "\n]")


@click.command()
@click.argument("name", required=False)
def presets(name: str | None) -> None:
    """List the presets, or print one to start from."""
    if name:
        click.echo(known.text(name), nl=False)
        return
    lines = {each: known.headline(each) for each in known.names()}
    lines |= {paper: f"All presets of {authors}, in turn" for paper, authors in known.PAPERS.items()}
    for each, line in lines.items():
        click.echo(f"{each:<{max(map(len, lines)) + 2}}{line}")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for your editor.

    Save it as spec.schema.json, and start a spec with the line `#:schema ./spec.schema.json`. An editor that uses
    Taplo, as VS Code's Even Better TOML does, then completes and checks the keys.
    """
    from sweeps.driver.spec_schema import spec_schema

    click.echo(json.dumps(spec_schema(), indent=2))
