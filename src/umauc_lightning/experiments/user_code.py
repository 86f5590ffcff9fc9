"""Hashes of the user's code that a config names, so that an edit makes another run."""

import ast
import hashlib
import pkgutil
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from umauc_lightning.runs.identity import flat_settings

_LIBRARIES = {"umauc_lightning", "torch", "torchvision", "lightning", "timm", *sys.stdlib_module_names} - {"__main__"}


class _Source(NamedTuple):
    code: bytes
    imports: list[str]


_IMPORTED: dict[str, tuple[Any, _Source]] = {}  # By module name, with the spec of that import.


def code_hashes(config: Mapping[str, Any]) -> dict[str, str]:
    """For each group, such as ``method``, a hash of its targets' modules and of the user's modules that they import."""
    sources: dict[str, dict[str, _Source]] = {}
    for key, value in flat_settings(config).items():
        for target in _targets({key.rpartition(".")[2]: value}):
            for module in _modules_of(target):
                _collect(module, module.partition(".")[0], sources.setdefault(key.partition(".")[0], {}))
    return {
        group: hashlib.sha256(b"\0".join(found[name].code for name in sorted(found))).hexdigest()[:8]
        for group, found in sources.items()
        if found
    }


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping) and isinstance(node.get("_target_"), str):
        yield node["_target_"]
    for child in node.values() if isinstance(node, Mapping) else node if isinstance(node, list) else ():
        yield from _targets(child)


def _modules_of(target: str) -> list[str]:
    """The module that the target is taken from, once it is imported. The run reports a target that cannot be."""
    if target.partition(".")[0] in _LIBRARIES:
        return []
    with suppress(Exception):
        pkgutil.resolve_name(target)
    parents = [target.rsplit(".", cut)[0] for cut in range(1, target.count(".") + 1)]
    return [name for name in parents if name in sys.modules][:1]


def _collect(module: str, own_package: str, found: dict[str, _Source]) -> None:
    package = module.partition(".")[0]
    if module in found or package in _LIBRARIES or (package != own_package and _is_installed(package)):
        return
    if (source := _source(module)) is not None:
        found[module] = source
        for imported in source.imports:
            _collect(imported, own_package, found)


def _is_installed(package: str) -> bool:
    """An editable install is not: its files lie where the user edits them."""
    spec = _spec(package)
    places = [] if spec is None else [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    return all(any(Path(place).is_relative_to(library) for library in libraries) for place in places)


def _spec(module: str) -> Any:
    with suppress(Exception):  # It may name a function and no module, or lie in a package that fails to import.
        return find_spec(module)
    return None


def _source(module: str) -> _Source | None:
    """As it was on import: a sweep that is under way goes on with that code, whatever becomes of the file."""
    spec = _spec(module)
    if spec is None or not spec.has_location or not Path(spec.origin).is_file():
        return None
    if module not in _IMPORTED or _IMPORTED[module][0] is not spec:
        _IMPORTED[module] = spec, _read(Path(spec.origin).read_bytes(), spec.parent)
    return _IMPORTED[module][1]


def _read(content: bytes, package: str) -> _Source:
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
