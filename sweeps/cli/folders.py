"""`sweeps report`, `track` and `compare`, which work on results folders, and how their outcomes print."""

from contextlib import closing
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sweeps.analysis.summary import Summary
    from sweeps.store.folder import Folder
    from sweeps.tracking import Tracked

tracking_uri_option = click.option(
    "--tracking-uri",
    metavar="URI",
    help="The MLflow store.  [default: MLFLOW_TRACKING_URI, or else sqlite:///mlflow.db]",
)


@click.command()
@click.argument("location", metavar="DIR")
def report(location: str) -> None:
    """Rebuild the figures, tables and report.html from Parquet."""
    from sweeps.driver.reporting import rebuild_report
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored

    folder = Folder.at(location)
    with folder.explaining_errors():
        summary = rebuild_report(Stored(folder), print_answers)
    print_places(folder, summary)


@click.command()
@click.argument("location", metavar="DIR")
@tracking_uri_option
def track(location: str, tracking_uri: str | None) -> None:
    """Log a sweep to MLflow, as far as it is not there yet."""
    from sweeps.driver.places import tracking_store
    from sweeps.driver.reporting import current_summary
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored
    from sweeps.tracking import Tracker

    folder = Folder.at(location)
    with closing(Tracker(tracking_store(tracking_uri, folder))) as tracker, folder.explaining_errors():
        stored = Stored(folder)
        tracked = tracker.log(stored, current_summary(stored))
    click.echo(f"New runs in MLflow: {tracked.n_new_runs}")
    print_links(tracked)


@click.command()
@click.argument("locations", metavar="DIR...", nargs=-1, required=True)
@click.option("--out", metavar="DIR|URI", default="results/comparison", show_default=True, help="Where the files go.")
@click.option("--reference", metavar="NAME", help="The method that the others are tested against.  [default: the best]")
@click.option(
    "--measure",
    metavar="NAME",
    help="A column of the summary, such as forgetting.  [default: the kind's score, beside the final accuracy]",
)
def compare(locations: tuple[str, ...], out: str, reference: str | None, measure: str | None) -> None:
    """Make one table of methods by datasets from several sweeps.

    It reads results folders or URIs of any kind but `bounds`, and writes table.csv, table.tex and report.html. It
    replaces only an earlier comparison.
    """
    from sweeps.analysis.across.showing import shown_table
    from sweeps.driver.comparing import compare_sweeps
    from sweeps.reports.terminal import print_table
    from sweeps.store.folder import Folder

    board, _notes = compare_sweeps(locations, out, reference, measure)
    print_table(shown_table(board))
    place = Folder.at(out).location
    click.echo(f"Table:  {place}/table.csv and table.tex\nReport: {place}/report.html")


def print_answers(summary: "Summary") -> None:
    from sweeps.reports.terminal import print_summary

    print_summary(summary)


def print_places(folder: "Folder", summary: "Summary") -> None:
    from sweeps.reports.cells import printable
    from sweeps.reports.saved import PAGE, loading_line

    click.echo(f"Results: {folder.location}")
    if PAGE in summary.files:
        click.echo(f"Report:  {folder.location}/{PAGE}")
    if line := loading_line(folder.location, summary):
        place = next(iter(summary.orders)) if len(summary.orders) == 1 else "orders"
        click.echo(f"Orders:  {folder.location}/{place}\nPython:  {printable(line)}")


def print_links(tracked: "Tracked") -> None:
    if tracked.ui_command:
        click.echo(f"To compare in MLflow, start its UI:\n  {tracked.ui_command}\nand open:\n  {tracked.link}")
    else:
        click.echo(f"MLflow:  {tracked.link}")
