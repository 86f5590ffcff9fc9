"""Writing files and folders so that a crash leaves the old contents or the new, never a part."""

import glob
import json
import os
import shutil
import signal
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from umauc_lightning.errors import InputError, NewerFormatError

_PARTIAL, _LOCK = ".partial", ".lock"
T = TypeVar("T")


def require_writable(folder: Path) -> None:
    """Create ``folder`` and prove that it takes a file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def remove_partial_files(folder: Path, name: str | None = None) -> None:
    """Clear what killed writers left in ``folder``: those of the file ``name``, or all. A live one holds its lock."""
    start = "*" if name is None else glob.escape(name[:100])
    for partial in _leftovers(folder, start):
        with suppress(OSError, NotImplementedError), _locked(partial, wait=False):
            _remove(partial, folder / partial.name[1:].rsplit(".", 2)[0])


def _leftovers(folder: Path, start: str) -> set[Path]:
    stem = f".{start}.{'[0-9a-f]' * 8}"
    return {path.with_suffix(_PARTIAL) for ending in (_PARTIAL, _LOCK) for path in folder.glob(stem + ending)}


@contextmanager
def _locked(partial: Path, wait: bool) -> Iterator[None]:
    """The operating system lets go however a process ends. Where it has no locks, this raises NotImplementedError."""
    from filelock import FileLock  # Slow to import, and --help writes nothing.

    path = partial.with_suffix(_LOCK)
    lock = FileLock(path, timeout=-1 if wait else 0, mode=0o600).acquire()
    try:
        with lock:
            yield
    finally:
        path.unlink(missing_ok=True)


def _remove(partial: Path, path: Path) -> None:
    """A writer that ended between its two renames holds the only copy of the previous folder, which goes back."""
    if (partial / "previous").is_dir() and (partial / "new").is_dir() and not path.exists():
        (partial / "previous").rename(path)
    if partial.is_dir() and not partial.is_symlink():
        shutil.rmtree(partial, ignore_errors=True)
    else:
        partial.unlink(missing_ok=True)


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    """A hidden name beside ``path``, which no other writer clears while the block runs."""
    remove_partial_files(path.parent, path.name)
    partial = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
    with ExitStack() as stack:
        with suppress(NotImplementedError):
            stack.enter_context(_locked(partial, wait=True))
        stack.callback(_remove, partial, path)
        yield partial


def _copy_access(old: Path, new: Path) -> None:
    """The mode, and the group that it speaks of. Where that group cannot be had, ours gets no more than anybody."""
    if not old.exists():
        return
    status = old.stat()
    mode = status.st_mode
    if status.st_gid != new.stat().st_gid:
        try:
            os.chown(new, -1, status.st_gid)
        except OSError:
            mode &= ~0o070 | mode << 3
    new.chmod(mode & 0o7777)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write.")
    with _partial(path) as partial:
        if path.exists():  # Before anything is written, since the mode may keep others out.
            partial.touch(0o600)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        _copy_access(path, partial)
        partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of ``path``, and its modes, if the block succeeds."""
    path = path.resolve()
    require_writable(path.parent)
    with _partial(path) as partial:
        partial.mkdir(0o700)
        (new := partial / "new").mkdir()
        yield new
        for entry in [*new.rglob("*"), new]:
            _copy_access(path / entry.relative_to(new), entry)
        if path.exists():
            path.rename(partial / "previous")
        new.rename(path)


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


def validated(kind: type[T], content: object) -> T:
    """A dataclass from JSON, held to its annotations. Raises `ValueError` at the first field that breaks them."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, extra="forbid")
    try:  # In a list, since a dataclass by itself takes no config.
        return TypeAdapter(list[kind], config=config).validate_python([content])[0]  # type: ignore[valid-type]
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'][1:])) or kind.__name__}: {first['msg']}") from error
