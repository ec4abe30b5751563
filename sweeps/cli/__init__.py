"""The command `sweeps`. It parses, calls and prints; each command imports what it needs when it runs."""

import atexit
import gc
import logging
import sys
from typing import Any

import click

from sweeps.cli.curriculum import curriculum
from sweeps.cli.folders import compare, report, track
from sweeps.cli.run import ADVICE_IF_INTERRUPTED, orders, presets, run, schema
from sweeps.cli.streams import forgiving_streams
from sweeps.common.packages import prefer_own_packages
from sweeps.common.processes import interrupted_by_signals
from sweeps.common.uris import without_credentials
from sweeps.common.version import __version__
from sweeps.errors import InputError, RunError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + without_credentials(record.getMessage()), file=sys.stderr, flush=True)


class _Commands(click.Group):
    @interrupted_by_signals()
    @forgiving_streams()
    def invoke(self, ctx: click.Context) -> Any:
        log, messages = logging.getLogger("sweeps"), _Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        try:
            prefer_own_packages()
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {without_credentials(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the latter
            advice = ctx.meta.get(ADVICE_IF_INTERRUPTED)
            click.echo(f"Interrupted. {advice()}" if advice else "Interrupted.", err=True)
            ctx.exit(130)
        finally:
            log.removeHandler(messages)


@click.group(
    cls=_Commands,
    commands=[run, curriculum, compare, report, track, orders, presets, schema],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="ordersweep")
def main() -> None:
    """How much does training order matter to an incremental learner, and which order is best?

    Start with `sweeps run quickstart`.

    Progress goes to stderr, and results to stdout. The exit status is 0 when done, 1 if trials or storing failed,
    2 for bad input, and 130 after an interruption.
    """
    atexit.register(gc.freeze)  # the last collection would take a second, and free nothing that matters
