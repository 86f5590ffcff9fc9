"""Going on from a checkpoint whose table had the first encoding. It lacks the encoder, which is made again."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from umauc_lightning.errors import InputError
from umauc_lightning.migrations.models import guess_profile
from umauc_lightning.model.features import MOST_LEVELS, Feature
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.text import WordEncoder
from umauc_lightning.tables.columns import Column, read_columns
from umauc_lightning.tables.table import Table

TABLE_ENCODING = 2  # Raise it when an encoder that is fitted again would give a checkpoint's weights other inputs.
_KNOTS, _FEWEST_ROWS_OF_A_LEVEL = 33, 5


class EarlierStart(NamedTuple):
    """The checkpoint at ``path``, and the ``weights`` in it."""

    path: Path
    weights: Mapping[str, Tensor]
    encoding: int = 1

    @classmethod
    def of(cls, path: Path | None) -> "EarlierStart | None":
        """None unless ``path`` is such a checkpoint."""
        if path is None:
            return None
        from umauc_lightning.training.checkpoints import read_checkpoint  # Lightning takes seconds to import.

        checkpoint = read_checkpoint(path, remedy="Delete it to train afresh.")
        encoding = (checkpoint.get("origin") or {}).get("table_encoding", "1")
        return cls(path, checkpoint["state_dict"]) if encoding == "1" else None

    def encoder(self, todays: TableEncoder, training: Table) -> TableEncoder:
        """The same columns, as the weights know them."""
        if any(isinstance(feature.encoder, WordEncoder) for feature in todays.features):
            raise self._refusal("words that few people wrote")
        names = [feature.name for feature in todays.features if feature.kind != "text"]
        categories = [feature.name for feature in todays.features if feature.kind == "category"]
        numbers = [feature.name for feature in todays.features if feature.kind == "number"]
        columns = {column.name: column for column in read_columns([training], names, categories, numbers)[0]}
        features = [_first_form(one, columns[one.name]) if one.name in columns else one for one in todays.features]
        return replace(todays, features=features, profiles=list(map(guess_profile, features)))

    def require_fit(self, scorer: nn.Module) -> None:
        """By each tensor's last dimension, since the number of heads is yet to be set."""
        ours = {f"scorer.{name}": value for name, value in scorer.state_dict().items() if name != "heads.bias"}
        if any(name in self.weights and self.weights[name].shape[-1:] != ours[name].shape[-1:] for name in ours):
            raise self._refusal("other columns, such as identifiers")

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self.path} is from a release that learnt from {what}. Move it away to train afresh.")


def _first_form(feature: Feature, column: Column) -> Feature:
    """With exact knots from the least value to the greatest, no far values, and rarer levels."""
    if feature.kind == "category":
        counts = np.bincount(column.values)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
        return replace(feature, levels=[column.levels[at] for at in commonest if counts[at] >= _FEWEST_ROWS_OF_A_LEVEL])
    known = np.sort(column.values[np.isfinite(column.values)])
    known = known if len(known) else np.zeros(1)
    low, high = np.quantile(known, [0.001, 0.999], method="nearest")
    tamed = known.clip(low, high) if low < high else known
    knots = np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS), method="nearest"))
    below = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / (2 * len(known))
    ranks = ((below - 0.5) * math.sqrt(12)).tolist()
    centre, scale = float(tamed.mean()), float(tamed.std() or 1)
    return replace(feature, centre=centre, scale=scale, knots=knots.tolist(), ranks=ranks, far_values=())
