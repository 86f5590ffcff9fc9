"""The files of a model folder, and noticing any change to them.

The checksums guard against accidents: whoever edits on purpose can sum again.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.files import remove_partial_files

MODEL_FORMAT = 3
SUMMARY_FORMAT = 3
DESCRIPTION, WEIGHTS, TEXT_ENCODERS = "model.json", "weights.safetensors", "text_encoders"
SUMMARY, REPORT = "summary.json", "report.html"
_LITTER = (".DS_Store", "Thumbs.db", "._")  # What file managers leave.


def require_replaceable(path: Path, overwrite: bool) -> None:
    """Only an empty folder is replaced unasked, and never one with files that are not a model's."""
    remove_partial_files(path.resolve().parent, path.resolve().name)  # A kill may have left the old model there.
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file; name a folder for the model.")
    remove_partial_files(path)
    names = {entry.name for entry in path.iterdir()}
    if foreign := sorted(names - {DESCRIPTION, WEIGHTS, TEXT_ENCODERS, SUMMARY, REPORT, *_LITTER}):
        raise InputError(f"{path} holds other files, such as {foreign[0]!r}. Move them, or name a new folder.")
    if names and not overwrite:
        raise InputError(f"{path} already holds a model. Name another, or pass --overwrite.")


def with_checksums(description: dict[str, Any], folder: Path) -> dict[str, Any]:
    """``description``, with a checksum of each of the model's other files, and then one of itself."""
    content = json.loads(json.dumps(description | {"files_sha256": _sums_of_files(folder)}))
    return content | {"sha256": _sum_of_content(content)}


def require_checksums(description: dict[str, Any], folder: Path) -> None:
    """Raises `ValueError` at what has changed. The description's spacing and line ends may."""
    if description["sha256"] != _sum_of_content({key: value for key, value in description.items() if key != "sha256"}):
        raise ValueError(f"{DESCRIPTION} does not match its checksum")
    if changed := description["files_sha256"].items() ^ _sums_of_files(folder).items():
        raise ValueError(f"{min(changed)[0]} does not match its checksum, or was added or removed")


def _sum_of_content(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _sums_of_files(folder: Path) -> dict[str, str]:
    sums = {}
    for path in [folder / WEIGHTS, *sorted((folder / TEXT_ENCODERS).rglob("*"))]:
        if path.is_file() and not path.name.startswith(_LITTER):
            with path.open("rb") as file:
                sums[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums
