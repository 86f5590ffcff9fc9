"""Hashes of the user's code and files that a config names, so that an edit makes another run."""

import ast
import hashlib
import os
import pkgutil
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from umauc_lightning.research.records.identity import flat_settings

_LIBRARIES = {"umauc_lightning", "torch", "torchvision", "lightning", "timm", *sys.stdlib_module_names} - {"__main__"}
# A data set has a digest of its own, and a callback's file is one that it writes.
_GROUPS_THAT_READ_FILES = ("method", "backbone", "augment", "selection", "prior", "imbalance")


class _Source(NamedTuple):
    code: bytes
    imports: list[str]


_SOURCES: dict[str, tuple[ModuleSpec | None, _Source]] = {}  # By file, with the spec of its import, if it had one.


def code_hashes(config: Mapping[str, Any]) -> dict[str, str]:
    """For each group, such as ``method``, a hash of its targets' code and of the files that its settings name."""
    parts: dict[str, dict[str, bytes]] = {}
    for key, setting in flat_settings(config).items():
        group, name = key.partition(".")[0], key.rpartition(".")[2]
        found = parts.setdefault(group, {})
        for leaf, text in _texts(name, setting):
            if leaf == "_target_":
                for module in _modules_of(text):
                    _collect(module, module.partition(".")[0], found)
            elif group in _GROUPS_THAT_READ_FILES and leaf != "name" and os.path.isfile(os.path.expanduser(text)):
                path = Path(text).expanduser().resolve()
                found[f"{key}={text}"] = _file_digest(path, path.stat().st_ctime_ns, path.stat().st_size)
    return {
        group: hashlib.sha256(b"\0".join(found[name] for name in sorted(found))).hexdigest()[:8]
        for group, found in parts.items()
        if found
    }


def _texts(key: str, node: Any) -> Iterator[tuple[str, str]]:
    """Each string in ``node``, with its nearest key."""
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, Mapping):
        for name, child in node.items():
            yield from _texts(name, child)
    elif isinstance(node, list):
        for child in node:
            yield from _texts(key, child)


@cache
def _file_digest(path: Path, *_version: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _imported(target: str) -> Any:
    """None if it cannot be imported. The run reports that, so that it fails alone in a sweep."""
    with suppress(Exception):
        return pkgutil.resolve_name(target)
    return None


def _modules_of(target: str) -> list[str]:
    """The module that the target is taken from, and those of its base classes."""
    if target.partition(".")[0] in _LIBRARIES:
        return []
    bases = [base.__module__ for base in getattr(_imported(target), "__mro__", ())]
    parents = (target.rsplit(".", cut)[0] for cut in range(1, target.count(".") + 1))
    return [*[name for name in parents if _spec(name) is not None][:1], *bases]


def _collect(module: str, own_package: str, found: dict[str, bytes]) -> None:
    """``module``, and what it imports from ``own_package`` or from the user's other modules."""
    package = module.partition(".")[0]
    if module in found or package in _LIBRARIES or (package != own_package and _is_installed(package)):
        return
    if (source := _source(module)) is not None:
        found[module] = source.code
        for name in source.imports:
            _collect(name, own_package, found)


def _is_installed(package: str) -> bool:
    """An editable install is not: its files lie where the user edits them."""
    spec = _spec(package)
    places = [] if spec is None else [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    return all(any(Path(str(place)).is_relative_to(library) for library in libraries) for place in places)


def _spec(module: str) -> ModuleSpec | None:
    """It imports nothing, where `find_spec` would run the parent: a script, say, that only a function imports."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, name = module.rpartition(".")
    if not parent:
        return find_spec(module) if module.isidentifier() else None
    if not (folders := getattr(_spec(parent), "submodule_search_locations", None)):
        return None
    spec = PathFinder.find_spec(name, list(folders))
    if spec is not None and not spec.has_location:  # A folder with no __init__.py, which would be sought on sys.path.
        spec.submodule_search_locations = [os.path.join(folder, name) for folder in folders]
    return spec


def _source(module: str) -> _Source | None:
    """As it was on import: a sweep that is under way goes on with that code, whatever becomes of the file."""
    spec = _spec(module)
    if spec is None or not spec.has_location or not os.path.isfile(file := str(spec.origin)):
        return None
    loaded = spec if module in sys.modules else None
    known_as, source = _SOURCES.get(file, (None, None))
    if source is None or loaded is None or (known_as is not None and known_as is not loaded):
        package = module if spec.submodule_search_locations is not None else module.rpartition(".")[0]
        source = _parsed(Path(file).read_bytes(), package)
    _SOURCES[file] = loaded, source
    return source


@cache
def _parsed(content: bytes, package: str) -> _Source:
    """Less comments, docstrings and layout."""
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):  # Such as a compiled extension.
        return _Source(content, [])
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                imports += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return _Source(ast.unparse(tree).encode(), imports)
