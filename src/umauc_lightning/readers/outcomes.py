"""A column of true outcomes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.columns import read_categories
from umauc_lightning.readers.table import Table

# Only words that name no outcome. "Refused" and "suppressed" may well be one.
_SAYS_UNKNOWN = {"unknown", "not known", "don't know", "pending", "inconclusive", "indeterminate", "no result"}
_SAYS_UNKNOWN |= {"not tested", "untested", "not checked", "not assessed", "not available", "no data"}


class Outcomes(NamedTuple):
    """Which rows have an outcome; for those, whether it is positive; and what was taken for granted."""

    known: np.ndarray
    is_positive: np.ndarray
    warnings: list[str]


def read_outcomes(outcomes: pd.Series, positive: str, table: Table) -> Outcomes:
    """A word such as "pending" means unknown, unless it is ``positive`` or no negative would be left."""
    with_wanted = pd.concat([outcomes, pd.Series([positive], name=outcomes.name)]).str.replace(
        r"^(\d+)[.,]0+$", r"\1", regex=True
    )
    codes, levels = read_categories(with_wanted.str.lower().replace({"y": "yes", "n": "no"}), table)
    codes, wanted = codes[:-1], levels[codes[-1]]
    present = [levels[code] for code in np.unique(codes) if levels[code]]
    if wanted not in present:
        raise InputError(f"No row of {table.source} has the outcome {positive!r}. It has {listing(present) or 'none'}.")
    if not (others := [level for level in present if level != wanted]):
        raise InputError(
            f"Every row of {table.source} is positive; an AUC needs negatives too. Empty cells count as unknown."
        )
    negatives, warnings = [level for level in others if level not in _SAYS_UNKNOWN] or others, []
    if unknown := [level for level in others if level not in negatives]:
        warnings.append(f"The outcomes {listing(unknown)} are taken to mean unknown.")
    if len(negatives) > 1 or negatives[0] in _SAYS_UNKNOWN:
        warnings.append(
            f"The outcomes {listing(negatives)} count as negative. Name any that means unknown with --missing."
        )
    known = np.isin(levels, [wanted, *negatives])[codes]
    return Outcomes(known, codes[known] == levels.index(wanted), warnings)
