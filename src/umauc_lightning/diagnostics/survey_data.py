"""What survey and register files hold besides traits: weights, codes for missing, and namesakes in several regions."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from umauc_lightning.errors import listing
from umauc_lightning.readers.columns import Column
from umauc_lightning.readers.rates import codes_for_missing
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import column_key

# Not plain "weight", which is as often a body's. The short names are those of the ACS, IPUMS, NHANES and BRFSS.
_WEIGHT = re.compile(
    r"(.*_)?(person|household|hh|survey|sampl(e|ing)|replicate|rep|design|final|raked?)_?(weights?|wg?t)(_?\d+)?"
    r"|p?wgtp\d*|(per|hh|asec)wt|repwtp?\d*|wt(int|mec)\w+|wtfinl|_llcpwt|fnlwgt|(an|d|p|psp)we?i?ght"
)
_FEWEST_CODED_CELLS = 3
_MOST_ROWS_TO_JUDGE, _FEWEST_ROWS_IN_A_PART, _MOST_REGIONS = 30_000, 5, 500


def is_survey_weight(column: Column) -> bool:
    return column.kind == "number" and bool(_WEIGHT.fullmatch(column_key(column.name)))


def doubt_about_codes(column: Column) -> str | None:
    codes = codes_for_missing(column.values) if column.kind == "number" else []
    cells = int(np.isin(column.values, codes).sum())
    if cells < _FEWEST_CODED_CELLS:
        return None
    flags = " ".join(f"--missing {f'{column.name}={code:.12g}'!r}" for code in codes)
    shown = " and ".join(f"{code:.12g}" for code in codes)
    return f"has {shown} in {cells:,} cells, far from its other values. If those are codes for missing, pass {flags}"


def namesakes(table: Table, key: Sequence[str], group: np.ndarray, names: Sequence[str]) -> list[str]:
    """Warnings of columns, such as the state, that have one value in most groups and several in a few."""
    rows = np.random.default_rng(0).permutation(len(group))[:_MOST_ROWS_TO_JUDGE]
    group, warnings = group[rows], []
    sizes = np.bincount(group)
    for name in table.frame.columns.difference(key, sort=False):
        codes, levels = pd.factorize(table.frame[name].iloc[rows], use_na_sentinel=False)
        if not 2 <= len(levels) <= min(_MOST_REGIONS, len(sizes)):
            continue
        pairs, counts = np.unique(group * len(levels) + codes, return_counts=True)
        values = np.bincount(pairs // len(levels), minlength=len(sizes))
        sizable = np.bincount(pairs[counts >= _FEWEST_ROWS_IN_A_PART] // len(levels), minlength=len(sizes))
        # A rare trait leaves small groups with one value too, but no more often than by chance, and with the same one.
        by_chance = ((np.bincount(codes) / len(rows)) ** sizes[sizes > 0, None]).sum()
        uniform, split = int((values == 1).sum()), np.flatnonzero(sizable > 1).tolist()
        if split and uniform >= max(np.count_nonzero(sizes) / 2, 2 * by_chance):
            warnings.append(
                f"The groups {listing(names[index] for index in split)} each span several values of {name!r}, where "
                "the others have one. If they are namesakes, they share one rate wrongly: give the order that column "
                f"too, and pass --group {','.join([*key, name])!r}."
            )
    return warnings
