"""A survey's weights, strata and sampling units, which describe the sample and not the individual."""

import re
from collections import Counter

import pandas as pd

from umauc_lightning.analyst.inputs.headers import header_words
from umauc_lightning.tables.text import as_text

SURVEY_WEIGHT = "it looks like a survey weight, which describes the sample and not the individual"
_DESIGN = "by its name it is part of a survey's design, which describes the sample and not the individual"

# All are matched against a header's words, joined. The short names are those of the ACS, IPUMS, NHANES, NHIS, BRFSS,
# MEPS, GSS, ESS, PISA and Statistics Canada.
_WEIGHT = re.compile(
    r".*(person|household|hh|survey|svy|sampl(e|ing)|rep|replicate|design|raked?|raking|strat|stratification|base"
    r"|boot|bootstrap|jackknife|jk|brr|calibrated|analysis|sectional|longitudinal|panel|population|final)"
    r"(weights?|wg?h?t)|(weights?|wg?t)(rep|replicate|final|person|household|sample|survey)"
    r"|p?wgtp|(per|asec|fam|saq|sl)wtf?|repwtp|wt(int|mec|saf|dr|ss|fa|ia|finl|sm|sp)\w*|\w*llcpwt|fnlwgt|bsw"
    r"|(an|d|p|psp|f)we?i?ght|wfstu\w+|hochrechnung\w*|gewichtung\w*|ponder(ation|ador|acion)\w*|fexp"
    r"|factor(de)?exp\w*|peso(amostral|muestral)|expansionfactor"
)
_ANY_WEIGHT = re.compile(r"\w*(weights?|wg?h?t|gewicht)|(weight|wg?t)\w*|peso|poids")
_DESIGN_NAME = re.compile(
    r"(sdmv|var|v|p|pseudo|masked|variance|survey|sampl(e|ing)|design|hh|household|cb)?"
    r"(psu|ssu|upm|strat(um|a)?|stra?|serial)(id|no|num|number|code|p)?"
    r"|(survey|sampl(e|ing)|design)cluster(id)?|(primary|secondary)samplingunit|ststr|fpc|seqn|seqno|pernum|sporder"
    r"|hhx|fmx|fpx|duid|dupersid"
)
_DESIGN_BESIDE_OTHERS = re.compile(r"(cluster|conglomerado|grappe|estrato|strate|replicate)(id|no|number)?")
_MOST_CELLS, _FEWEST_REPLICATES = 2_000, 8
_BODIES_VARY, _HEAVIEST_BODY = 0.33, 400  # A coefficient of variation, and a median in kilograms or pounds.


def find_design_columns(cells: pd.DataFrame) -> dict[str, str]:
    """By name, the reason to leave each out."""
    stems = {name: "".join(header_words(name)) for name in cells.columns}
    found = {name: _DESIGN for name, stem in stems.items() if _DESIGN_NAME.fullmatch(stem)}
    weights = {name: _amounts(cells[name]) for name, stem in stems.items() if _is_some_weight(stem)}
    weights = {name: values for name, values in weights.items() if len(values) > 1 and values.min() >= 0}
    named = [name for name in weights if _WEIGHT.fullmatch(stems[name]) and not _is_even(weights[name], 30)]
    is_survey, family = bool(found or named), Counter(stems.values())
    for name, values in weights.items():
        # A plain "weight" is a body's or a parcel's, unless its values and the columns beside it say otherwise.
        is_beyond_bodies = values.median() > _HEAVIEST_BODY and not _is_even(values, 0, float("inf"))
        is_suspect = is_survey or family[stems[name]] >= _FEWEST_REPLICATES
        if name in named or (is_suspect and (is_beyond_bodies or abs(values.mean() - 1) < 0.1)):
            found[name] = SURVEY_WEIGHT
    if is_survey:
        found |= {name: _DESIGN for name, stem in stems.items() if _DESIGN_BESIDE_OTHERS.fullmatch(stem)}
    return found


def _is_some_weight(stem: str) -> bool:
    return bool(_WEIGHT.fullmatch(stem) or _ANY_WEIGHT.fullmatch(stem))


def _amounts(column: pd.Series) -> pd.Series:
    text = as_text(column.iloc[:: max(1, len(column) // _MOST_CELLS)]).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").dropna().astype(float)


def _is_even(values: pd.Series, lightest: float, heaviest: float = _HEAVIEST_BODY) -> bool:
    """Whether they vary as little as bodies do. Quartiles are not moved by a code such as 9999."""
    low, middle, high = values.quantile([0.25, 0.5, 0.75])
    return bool(lightest < middle < heaviest and (high - low) / 1.35 < _BODIES_VARY * middle)
