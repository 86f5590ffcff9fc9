"""Noticing any change to a model folder. It guards against accidents: whoever edits on purpose can sum again."""

import hashlib
import json
from pathlib import Path
from typing import Any

_SUM = "sha256"
_LITTER = (".DS_Store", "Thumbs.db", "._")  # What file managers leave.


def with_checksums(description: dict[str, Any], folder: Path) -> dict[str, Any]:
    """``description``, with a checksum of each file in ``folder``, and then one of itself."""
    content = json.loads(json.dumps(description | {"files_sha256": _sums_of_files(folder)}))
    return content | {_SUM: _sum_of_content(content)}


def has_checksums(description: dict[str, Any]) -> bool:
    return _SUM in description


def require_checksums(description: dict[str, Any], name: str, folder: Path) -> None:
    """Raises `ValueError` at what has changed. Spacing and line ends in the file ``name`` may."""
    if description.get(_SUM) != _sum_of_content({key: value for key, value in description.items() if key != _SUM}):
        raise ValueError(f"{name} does not match its checksum")
    if changed := description["files_sha256"].items() ^ _sums_of_files(folder).items():
        raise ValueError(f"{min(changed)[0]} does not match its checksum, or was added or removed")


def _sum_of_content(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _sums_of_files(folder: Path) -> dict[str, str]:
    sums = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith(_LITTER):
            with path.open("rb") as file:
                sums[path.relative_to(folder.parent).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums
