"""The ``umauc`` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import logging
import sys
from contextlib import suppress
from typing import Any, TextIO

import typer

from umauc_lightning.cli import answers, fitting, researcher, scoring
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.files import exiting_on_sigterm

app = typer.Typer(
    help="Rank individuals from nothing but the order of their groups. "
    "Experiments run with `python -m umauc_lightning.train`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(fitting.example, fitting.fit, scoring.predict, scoring.export),
    *(answers.sample, answers.evaluate, answers.estimate),
    *(researcher.report, researcher.compare, researcher.status, researcher.data, researcher.dashboard),
):
    app.command()(command)


class _ClosableOutput:
    """An output whose reader may leave, as `head` does. The command goes on, so that its files are still written."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(BrokenPipeError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(BrokenPipeError):
            self._stream.flush()


def main() -> None:
    # Torch and its kin make a million objects that never die. Searching those for garbage would cost seconds.
    gc.set_threshold(*gc.get_threshold()[:2], 1_000)
    atexit.register(gc.freeze)
    if sys.stdout:
        sys.stdout = _ClosableOutput(sys.stdout)
    log = logging.getLogger("umauc_lightning")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):  # A group's name must not crash a console with a narrow encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with exiting_on_sigterm():
            app(prog_name="umauc")
    except (InputError, TrainingError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1 if isinstance(error, TrainingError) else 2) from None
    except MemoryError:
        print("Error: out of memory. Use fewer rows or columns, or smaller images.", file=sys.stderr)
        raise SystemExit(2) from None
