"""A column of true outcomes."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import read_categories
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import says_missing

_NO_RESULT = re.compile("pending|inconclusive|indeterminate|no result|untested|not (tested|checked|assessed)")
_MAY_BE_AN_OUTCOME = {"refused", "refusal", "declined", "suppressed", "skipped", "withheld"}  # As of a loan.
_FEWEST_TO_NAME = 10  # The warnings are stored, and a rare outcome may be someone's diagnosis.


class Outcomes(NamedTuple):
    """Which rows have an outcome; for those, whether it is positive; and what was taken for granted."""

    known: np.ndarray
    is_positive: np.ndarray
    warnings: list[str]


def read_outcomes(outcomes: pd.Series, positive: str, table: Table) -> Outcomes:
    """A word such as "pending" means unknown, unless it is ``positive`` or no negative would be left."""
    cells = (
        pd.concat([outcomes, pd.Series([positive], name=outcomes.name)]).str.lower().replace({"y": "yes", "n": "no"})
    )
    codes, levels = read_categories(cells.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True), table)
    codes, wanted = codes[:-1], levels[codes[-1]]
    present = [levels[code] for code in np.unique(codes) if levels[code]]
    if wanted not in present:
        raise InputError(f"No row of {table.source} has the outcome {positive!r}. It has {listing(present) or 'none'}.")
    if not (others := [level for level in present if level != wanted]):
        raise InputError(f"Every known outcome of {table.source} is positive; an AUC needs negatives too.")
    unknown = {level for level in others if _NO_RESULT.fullmatch(level) or says_missing(level)}
    unknown -= set() if {wanted, *others} >= {"yes", "no"} else _MAY_BE_AN_OUTCOME
    negatives = [level for level in others if level not in unknown] or others
    coded = [level for level in negatives if re.fullmatch(r"-[2-9]|-?9*[7-9]|77+|88+", level)]
    if coded and len(negatives) - len(coded) == 1:
        flags = " ".join(f"--missing {f'{outcomes.name}={code}'!r}" for code in coded)
        raise InputError(f"{table.source}: the outcomes {listing(coded)} look like codes for unknown. Pass {flags}.")
    known = np.isin(levels, [wanted, *negatives])[codes]
    rare = {levels[code] for code in np.flatnonzero(np.bincount(codes) < _FEWEST_TO_NAME)}
    left, kept = ({"(rare)" if one in rare else one for one in some} for some in (unknown - {*negatives}, negatives))
    warnings = [f"The outcomes {listing(sorted(left))} are taken to mean unknown."] if left else []
    if len(negatives) > 1 or negatives[0] in unknown:
        warnings.append(f"The outcomes {listing(sorted(kept))} count as negative, unless --missing names them.")
    return Outcomes(known, codes[known] == levels.index(wanted), warnings)
