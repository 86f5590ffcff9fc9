"""The real commands, in this process or in one of their own."""

import csv
import io
import json
import logging
import os
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).parents[1]
REAL_DATA = os.environ.get("UMAUC_DATA_DIR")
TRAIN = [sys.executable, "-m", "umauc_lightning.train"]
SMALL = ["backbone.width=16", "backbone.depth=2"]


class Result(NamedTuple):
    code: int
    text: str


def _call(main, arguments):
    text, code = io.StringIO(), 0
    loggers = [logging.getLogger(), logging.getLogger("umauc_lightning")]
    before = [(logger.handlers[:], logger.level, logger.propagate) for logger in loggers]
    with patch.object(sys, "argv", ["command", *map(str, arguments)]), redirect_stdout(text), redirect_stderr(text):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
        finally:
            for logger, (handlers, level, propagate) in zip(loggers, before, strict=True):
                logger.handlers, logger.propagate = handlers, propagate
                logger.setLevel(level)
    return Result(code, text.getvalue())


def train(*arguments):
    from umauc_lightning.train import main

    return _call(main, arguments)


def interrupt_after(epoch, settings):
    """Ctrl-C, once that epoch's checkpoint and metrics are written."""
    from umauc_lightning.research.records.folder import RunFolder

    write = RunFolder.write_metrics

    def interrupt(self, history):
        write(self, history)
        if len(history) == epoch:
            raise KeyboardInterrupt

    with patch.object(RunFolder, "write_metrics", interrupt):
        assert train(*settings).code == 130


def umauc(*arguments):
    from umauc_lightning.cli.main import main

    return _call(main, arguments)


def process(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    return Result(done.returncode, done.stdout + done.stderr)


def compile_latex(body):
    """Where there is a pdflatex."""
    if shutil.which("pdflatex"):
        preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        Path("paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
        result = process("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
        assert result.code == 0, result.text
        assert "Overfull" not in result.text


def assert_refused(result, *phrases):
    assert result.code == 2, result.text
    assert "Traceback" not in result.text
    for phrase in phrases:
        assert phrase in result.text


def run_folders(root="runs"):
    return sorted(path.parent for path in Path(root).glob("*/result.json"))


def records(root="runs"):
    return [json.loads((folder / "result.json").read_text()) for folder in run_folders(root)]


def weights(root="runs"):
    (folder,) = run_folders(root)
    return (folder / "model" / "weights.safetensors").read_bytes()


def metrics(root="runs"):
    with (run_folders(root)[0] / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def epoch_seconds(root="runs"):
    """How long each finished epoch of the first run took, which no second try would repeat."""
    return [row["train_seconds"] for row in metrics(root)]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Timed out."
        time.sleep(0.02)
