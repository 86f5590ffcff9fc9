"""``dataset=table`` and ``dataset=natural``: a labelled table, read and encoded as `umauc fit` does it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.preparation import Choices, prepare
from umauc_lightning.analyst.inputs.sample import Groups, Sample
from umauc_lightning.core.stores import Kind, TensorStore, as_tensor
from umauc_lightning.errors import InputError, listing, require_integer
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.simulation import natural_tables
from umauc_lightning.simulation.datasets import SampleSet, digest, text_bytes
from umauc_lightning.simulation.store import DataStore
from umauc_lightning.tables.columns import read_outcomes
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.table import Table, as_conventions, as_list, require_known_codes
from umauc_lightning.tables.table_files import read_table
from umauc_lightning.tables.text import cell_text, fold_distinct, joined
from umauc_lightning.wording import naming_keys

log = logging.getLogger(__name__)
_ANY_METHOD = "umauc"  # All methods get the same columns, so those that would mislead a network are left out.


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """``table`` lacks the columns of the (N,) ``labels`` and of the (N,) natural ``groups``.

    Without a ``split_seed``, each run's own seed chooses its test rows. ``reencode`` replaces the encoder that was
    fitted to the training rows.
    """

    table: Table
    labels: np.ndarray
    groups: np.ndarray | None
    choices: Choices
    split_seed: int | None = None
    reencode: Callable[[TableEncoder, Table], TableEncoder] | None = None

    @cached_property
    def digest(self) -> str:
        cells = pd.util.hash_pandas_object(self.table.frame, index=False).to_numpy()
        return digest(text_bytes(str(list(self.table.frame))), cells, self.labels, self._groups_or_one)

    @property
    def _groups_or_one(self) -> np.ndarray:
        return np.zeros(len(self.labels), np.int64) if self.groups is None else self.groups

    def draw(self, seed: int) -> SampleSet:
        """A quarter of the rows are for testing. The columns are screened and encoded by the others alone."""
        seed = seed if self.split_seed is None else self.split_seed
        require_integer("dataset.split_seed", seed, 0)
        test, train = np.split(np.random.default_rng(seed).permutation(len(self.labels)), [len(self.labels) // 4])
        group = self._groups_or_one[train]
        rates = np.bincount(group, self.labels[train]) / np.bincount(group).clip(min=1)
        names = [str(index) for index in range(len(rates))]
        sample = Sample(rows=[self._part(train)], groups=Groups.ordered(group, names, names, rates))
        with naming_keys():
            prepared = prepare(sample, self.choices)
            assert prepared.table is not None
            encoder, x_train = prepared.table, as_tensor(prepared.features)
            if self.reencode:
                encoder = self.reencode(encoder, self._part(train))
                x_train = as_tensor(encoder.encode_held_out(self._part(train)))
            x_test = as_tensor(encoder.encode_held_out(self._part(test)))
        for name, reason in prepared.left_out.items():
            log.info("Left out %r: %s.", name, reason)
        kind: Kind = "table" if encoder.widths("number", "date", "category") else "vectors"
        return SampleSet(
            TensorStore(x_train, kind),
            self.labels[train],
            TensorStore(x_test, kind),
            self.labels[test],
            groups=None if self.groups is None else sample.groups.of_row,
            group_count=None if self.groups is None else len(np.unique(self.groups)),
            encoder=encoder,
            contents=digest(text_bytes(self.digest), train),
        )

    def _part(self, rows: np.ndarray) -> Table:
        return replace(self.table, frame=self.table.frame.iloc[rows])


def from_file(
    store: DataStore,
    file: str | None,
    label: str | None,
    positive: object,
    group: str | Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    include: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    numeric: Sequence[str] | None = None,
    text: Sequence[str] | None = None,
    text_model: str | None = None,
    missing: Any = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    split_seed: int | None = None,
) -> LabelledTable:
    if file is None or label is None or positive is None:
        raise InputError("dataset=table needs dataset.file, its column dataset.label, and dataset.positive.")
    if not (path := Path(str(file)).expanduser()).is_file():
        raise InputError(f"dataset.file must name a table; {path} is no file.")
    columns = {"exclude": exclude, "include": include, "categorical": categorical, "numeric": numeric, "text": text}
    named: dict = {key: [str(name) for name in as_list(names)] for key, names in columns.items()}
    key = [str(name) for name in as_list(group)]
    with naming_keys():
        written = replace(as_conventions(decimal, dates, missing), sheet=sheet and str(sheet), encoding=encoding)
        table = read_table(path, written, Hints(columns=[str(label), *key]))
        require_known_codes(written, [table])
        choices = Choices(_ANY_METHOD, **named, text_model=text_model)
        return replace(_labelled(table, str(label), cell_text(positive), key, choices), split_seed=split_seed)


def natural(store: DataStore, table: str, group: str | None, split_seed: int | None = None) -> LabelledTable:
    """One of the ten tables in `natural_tables`."""
    suite = {make.__name__: make for make in natural_tables.SUITE}
    if table not in suite:
        raise InputError(f"dataset.table must be one of {listing(suite, len(suite))}; got {table!r}.")
    rows = suite[table](store.root / "tables").sample(frac=1, random_state=0).head(natural_tables.MOST_ROWS)
    return replace(
        _labelled(Table(rows, table), "label", "1", as_list(group), Choices(_ANY_METHOD)), split_seed=split_seed
    )


def _labelled(table: Table, label: str, positive: str, key: Sequence[str], choices: Choices) -> LabelledTable:
    known, labels, warnings = read_outcomes(table.text(label), positive, table)
    for warning in warnings:
        log.warning("Warning: %s", warning)
    if not known.all():
        log.warning("Warning: %d rows have no %r, and are left out.", (~known).sum(), label)
    for names in map(table.text, key):
        if (unnamed := (names == "").to_numpy(bool) & known).any():
            raise InputError(f"A row has no group. {table.culprits(names, unnamed)}.")
    groups = fold_distinct(joined([table.text(name)[known] for name in key]))[0].astype(np.int64) if key else None
    spent = [own for name in (label, *key) for own in table.named(name)]
    return LabelledTable(replace(table, frame=table.frame[known].drop(columns=spent)), labels, groups, choices)
