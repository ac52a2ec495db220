"""The `seldlab` command: arguments and printing. Each command imports its work when it runs."""

import errno
import io
import logging
import signal
import sys
from contextlib import suppress

import typer

from seldlab.cli import data, predicting, reporting, running, scoring
from seldlab.errors import InputError, RunError

app = typer.Typer(
    help="Ablation studies for sound event localization and detection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (running, reporting, predicting, scoring):
    app.add_typer(commands.app)
app.add_typer(data.app, name="data")


class _Stderr(logging.Handler):
    """Looks stderr up for each message, since progress bars replace it while they show."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal or a full disk must not end a launcher and its runs
            print(self.format(record), file=sys.stderr, flush=True)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 when a run failed, and 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks ° still gets its table
    log = logging.getLogger("seldlab")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    # Unwinding stops every child; the default action would only drop them.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="seldlab")
    except (InputError, RunError) as error:
        log.error("Error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space and repeat the command." if is_full else "Check the path and its permissions."
        log.error("Error: %s", f"{error.filename}: {error.strerror}. {remedy}" if error.filename else error)
        sys.exit(2 if error.filename and not is_full else 1)
