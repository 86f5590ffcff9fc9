"""A column of true outcomes."""

import logging

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.columns import read_categories
from umauc_lightning.readers.table import Table

log = logging.getLogger(__name__)


def read_outcomes(outcomes: pd.Series, positive: str, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have an outcome, and for those, whether it is ``positive``."""
    with_wanted = pd.concat([outcomes, pd.Series([positive], name=outcomes.name)]).str.replace(
        r"^(\d+)[.,]0+$", r"\1", regex=True
    )
    codes, levels = read_categories(with_wanted.str.lower().replace({"y": "yes", "n": "no"}), table)
    codes, wanted = codes[:-1], codes[-1]
    known = np.array([bool(level) for level in levels])[codes]
    present = [levels[code] for code in np.unique(codes[known])]
    if not (codes[known] == wanted).any():
        raise InputError(f"No row of {table.source} has the outcome {positive!r}. It has {listing(present) or 'none'}.")
    if len(present) < 2:
        raise InputError(
            f"Every row of {table.source} is positive; an AUC needs negatives too. Empty cells count as unknown."
        )
    if len(present) > 2:
        negatives = listing(level for level in present if level != levels[wanted])
        log.warning("Warning: %s all count as negative. Name any that means unknown with --missing.", negatives)
    return known, codes[known] == wanted
