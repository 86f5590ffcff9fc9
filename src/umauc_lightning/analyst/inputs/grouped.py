"""Users' files → rows, each with the name of its group."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.image_files import find_images, visible
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.table import Conventions, Table, as_table
from umauc_lightning.tables.table_files import read_rows, read_table
from umauc_lightning.tables.text import TABLE_SUFFIXES, as_text, column_key, joined, table_name

log = logging.getLogger(__name__)


@dataclass
class Grouped:
    """One of ``tables``, ``images`` and ``image_files`` holds the rows, in the order of ``group``.

    Attributes:
        tables: parts with the same columns, one for each way of writing them.
        key: the columns that name the groups, if any do.
    """

    group: pd.Series
    tables: list[Table] = field(default_factory=list)
    images: np.ndarray | None = None
    image_files: list[Path] = field(default_factory=list)
    from_arrays: bool = False
    key: Sequence[str] = ()

    def subset(self, chosen: np.ndarray) -> "Grouped":
        masks = np.split(chosen, np.cumsum([len(table.frame) for table in self.tables]))
        tables = [replace(table, frame=table.frame[mask]) for table, mask in zip(self.tables, masks, strict=False)]
        images, files = None if self.images is None else self.images[chosen], list(compress(self.image_files, chosen))
        return replace(self, group=self.group[chosen], tables=tables, images=images, image_files=files)

    def by_codes(self) -> "Grouped":
        """With groups named by their codes, and not by their value labels."""
        names = [joined([as_text(table.frame[name]) for name in self.key]) for table in self.tables]
        return replace(self, group=pd.concat(names))


def read_grouped(
    paths: Sequence[Path], group: str | None, conventions: Conventions, expected: Sequence[str], order: Path
) -> Grouped:
    """With ``group``, that column or array names each row's group; without, each file or folder is a group.

    The ``expected`` columns help to find the header. The ``order`` is not data, even if it lies among the files.
    """
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist.")
    hints = Hints(columns=[part for flag in [*expected, group] if flag for part in (flag, *flag.split(","))])
    if len(paths) == 1 and paths[0].is_dir():
        parts = visible(paths[0].rglob("[!_]*.*"), paths[0])
        if group and order not in parts and {path.suffix for path in parts if path.is_file()} == {".parquet"}:
            return _from_tables(paths, group, conventions, hints)
        paths = _contents(paths[0], order)
    paths = [path for path in paths if len(paths) == 1 or path.resolve() != order.resolve()]
    if all(path.is_dir() for path in paths):
        files = {path: find_images(path) for path in paths}
        names = _names([path.resolve().name for path in paths], [len(found) for found in files.values()])
        return Grouped(names, image_files=[file for found in files.values() for file in found])
    if len(paths) == 1 and group is None and paths[0].suffix.lower() != ".npz":
        raise InputError(f"Name the column of groups in {paths[0]}, with --group; or give a file for each group.")
    if all(path.suffix.lower() == ".npz" for path in paths):
        return _from_arrays(paths, group or ("group" if len(paths) == 1 else None))
    return _from_tables(paths, group, conventions, hints)


def _contents(folder: Path, order: Path) -> list[Path]:
    entries = [path for path in visible(folder.iterdir(), folder) if path.resolve() != order.resolve()]
    files = [path for path in entries if path.suffix.lower() in (*TABLE_SUFFIXES, ".npz")]
    folders = [path for path in entries if path.is_dir()]
    chosen = folders if len(folders) > len(files) else files
    if not chosen:
        raise InputError(f"{folder} must hold a table, or a folder of images, for each group.")
    if others := [path.name for path in entries if path not in chosen]:
        log.warning("%s: not read: %s.", folder, listing(others))
    return chosen


def _names(names: Sequence[str], counts: Sequence[int]) -> pd.Series:
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"Two files or folders would both be the group {listing(compress(names, repeated))}.")
    return as_text(pd.Series(names)).repeat(counts)


def _from_arrays(paths: Sequence[Path], group: str | None) -> Grouped:
    parts, groups = zip(*(read_rows(path, group) for path in paths), strict=True)
    for part, path in zip(parts, paths, strict=True):
        if part.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"The rows of {path} have shape {part.shape[1:]}, unlike those of {paths[0]}.")
    if group:
        names = pd.concat([as_text(pd.Series(values)) for values in groups])
    else:
        names = _names([path.stem for path in paths], [len(part) for part in parts])
    rows = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return Grouped(names, [as_table(rows)], from_arrays=True) if rows.ndim == 2 else Grouped(names, images=rows)


def _from_tables(paths: Sequence[Path], group: str | None, conventions: Conventions, hints: Hints) -> Grouped:
    tables = [read_table(path, conventions, hints) for path in paths]
    key = [str(tables[0].column(name).name) for name in tables[0].split(group)] if group else []
    alike = defaultdict(list)
    for path, table in zip(paths, tables, strict=True):
        for text in map(table.text, key):
            if (text == "").any():
                culprits = table.culprits(text, text == "")
                raise InputError(f"A row has no group. {culprits}. Fill it in, merged cells too, or remove the row.")
        way = table.conventions.delimiter, repr(table.labels)
        alike[way].append((path, _with_columns_of(tables[0], table)))
    members = [member for same in alike.values() for member in same]
    if key:
        names = pd.concat([joined([table.text(name) for name in key]) for _, table in members])
    else:
        names = _names([table_name(path.name) for path, _ in members], [len(table.frame) for _, table in members])
    return Grouped(names, tables if len(tables) == 1 else [_stacked(same) for same in alike.values()], key=key)


def _with_columns_of(first: Table, table: Table) -> Table:
    wanted, present = ({column_key(name): name for name in one.frame.columns} for one in (first, table))
    if different := [(wanted | present)[key] for key in sorted(wanted.keys() ^ present.keys())]:
        raise InputError(f"{first.source} and {table.source} differ in their columns: {listing(different)}.")
    return replace(table, frame=table.frame[[present[key] for key in wanted]].set_axis(first.frame.columns, axis=1))


def _stacked(members: Sequence[tuple[Path, Table]]) -> Table:
    frames = [table.frame.set_axis(table.frame.index.astype(str) + f" of {path.name}") for path, table in members]
    return replace(members[0][1], frame=pd.concat(frames), source="The data")
