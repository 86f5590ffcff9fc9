"""Writing files and folders so that a crash leaves the old contents or the new, never a part."""

import json
import os
import shutil
import signal
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError, NewerFormatError


def require_writable(folder: Path) -> None:
    """Create ``folder`` and prove that it takes a file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed writer left in a folder that the caller now owns."""
    for path in folder.glob(".*.partial"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write.")
    partial = _hidden_sibling(path)
    try:
        if path.exists():  # Before anything is written, since the mode may keep others out.
            partial.touch(0o600)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of ``path`` if the block succeeds."""
    path = path.resolve()
    partial, previous = _hidden_sibling(path), _hidden_sibling(path)
    require_writable(partial)
    try:
        yield partial
        if path.exists():
            path.rename(previous)
        partial.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Have SIGTERM unwind the stack, as Ctrl-C does, so that no partial file is left. For a command's main thread."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    previous = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def check_format(content: object, newest: int, path: Path) -> dict[str, Any]:
    """Return ``content`` if it carries a ``format_version`` that this release reads."""
    if not isinstance(content, dict) or type(content.get("format_version")) is not int:
        raise InputError(f"{path} is damaged: it has no format_version.")
    if content["format_version"] > newest:
        raise NewerFormatError(
            f"{path} is in format {content['format_version']}, from a newer release; this one reads up to "
            f"{newest}. Upgrade umauc-lightning."
        )
    return content


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    return check_format(content, newest, path)
