"""A whole file with its scores, as `evaluate`, `sample` and `estimate` need it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.analyst.commands.scoring import Source, read_and_score
from umauc_lightning.analyst.inputs.evidence import require_weights
from umauc_lightning.model.trained import Model
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import joined

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ScoredFile:
    """The ``scores`` count the groups' rates if the source names its groups. ``chunks`` hold the encoded rows.

    The ``table`` of an .npz file has the arrays that were asked for, and that of a folder the column ``file``.
    """

    model: Model
    source: Source
    table: Table
    scores: np.ndarray
    chunks: list[Any]

    @classmethod
    def read(cls, model: Model, source: Source, columns: Sequence[str | None] = ()) -> "ScoredFile":
        chunks, scores = zip(*read_and_score(model, source, None, list(filter(None, columns))), strict=True)
        if (table := chunks[-1].table) is None:  # Only tables come in several chunks.
            arrays = (chunks[0].keys, *chunks[0].kept, chunks[0].groups)
            frame = pd.DataFrame({cells.name: cells for cells in arrays if cells is not None})
            table = Table(frame, str(source.path), source.conventions)
        else:
            table = replace(table, frame=pd.concat(chunk.table.frame for chunk in chunks if chunk.table))
        return cls(model, source, table, np.concatenate(scores), [chunk.rows for chunk in chunks])

    def inputs(self) -> np.ndarray:
        return np.concatenate([self.model.inputs(rows) for rows in self.chunks])

    def groups(self) -> pd.Series | None:
        """From the column that was named, or else from the one that `fit` had, if the file has it too."""
        name = self.source.group or (self.model.groups and self.model.groups.column)
        if not name or not all(map(self.table.has, names := self.table.split(name))):
            return None
        return joined([self.table.text(one) for one in names])

    def weights(self, name: str | None) -> np.ndarray | None:
        """Likewise."""
        if name is None:
            if not ((name := self.model.weight_column) and self.table.has(name)):
                return None
            log.info("The rows are weighted by %r, as they were in the fit.", name)
        name = str(self.table.column(name).name)
        return require_weights(read_columns([self.table], [name], numeric=[name])[0][0].values)

    def learnt(self, among: np.ndarray, id_column: str | None, trust_ids: bool) -> tuple[np.ndarray, str | None]:
        """Which of the rows ``among`` the model learnt the outcomes of; and if it cannot tell, what would settle it."""
        is_learnt, learnt = np.zeros(len(among), bool), self.model.learnt_rows
        if learnt is None:
            doubt = "An earlier release fitted it. Fit it again, and `umauc evaluate` will leave them out."
            return is_learnt, doubt if self.model.label_count else None
        id_column = id_column or learnt.id_column
        ids = self.table.text(id_column)[among] if id_column and (trust_ids or self.table.has(id_column)) else None
        keys = [key for rows in self.chunks for key in learnt.keys(rows)]
        is_learnt[among] = found = learnt.find([keys[row] for row in np.flatnonzero(among)], ids, trust_ids)
        if learnt.needs_ids and not (learnt.id_column and ids is not None):
            return is_learnt, "Too many people are alike in every column: pass --id to both `fit` and `evaluate`."
        if not trust_ids and ids is not None and learnt.knows_many(ids[~found].unique()):
            return is_learnt, (
                "It knows many of their ids, but not their values. If they are the same people, pass --id "
                f"{learnt.id_column!r}. If the ids only happen to agree, rename that column."
            )
        if trust_ids and not learnt.id_column:
            log.warning("The model was fitted without ids, so it knows its rows by their values alone.")
        return is_learnt, None
