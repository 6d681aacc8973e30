"""The command line. Commands import what they need when called, so that `--help` is instant."""

import gc
import io
import signal
import sys
from typing import Any

import click

from .. import __version__
from ..utils.errors import UsageError
from .check import check_command
from .listing import list_command
from .noise import noise_command
from .own_data import (
    apply_command,
    audit_command,
    export_command,
    predict_command,
    train_command,
)
from .report import report_command
from .run import reproduce_command, run_command, tune_command
from .speed import speed_command
from .sweeps import status_command, verify_command


class _OneLineError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, redirected output would get a code page that lacks most of the world's text.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            click.echo("Stopped.", err=True)
            raise SystemExit(128 + getattr(stop, "number", signal.SIGINT)) from None
        except BrokenPipeError:
            raise  # click ends quietly.
        except (UsageError, OSError) as error:
            if hasattr(error, "__notes__"):  # From a run under --debug, which wants the traceback.
                raise
            kind = _OneLineError if isinstance(error, UsageError) else click.ClickException
            raise kind(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        run_command,
        tune_command,
        report_command,
        status_command,
        verify_command,
        audit_command,
        apply_command,
        train_command,
        predict_command,
        export_command,
        list_command,
        reproduce_command,
        noise_command,
        check_command,
        speed_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="dat-bench")
def main() -> None:
    """Compare methods for learning with noisy labels.

    Start with:

    \b
        dat-bench run --methods dat,ce --noise sym:0.2,0.5
        dat-bench report

    On your own data:

    \b
        dat-bench audit photos/ --frozen
    """


def program() -> None:
    """`dat-bench` as a process of its own."""
    # Otherwise the imports of torch and pandas set off hundreds of collections.
    gc.set_threshold(100_000)
    main(prog_name="dat-bench")
