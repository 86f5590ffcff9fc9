"""Which rows of an order speak of which groups of the data."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.rates import MEASURE_WORDS, RANK_WORDS, bare_rates, is_measure
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import CODE_WORDS
from umauc_lightning.tables.keys import form_of, match_keys
from umauc_lightning.tables.numbers import is_readable
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import EVERYONE, TOTAL, as_text, column_key, fold, fold_distinct, joined, words

log = logging.getLogger(__name__)
_LEADING_COLUMNS = 30  # Offices put their keys before their measures, of which there may be hundreds.
_RIVAL_SHARE = 0.8  # A column that matches this share of what the best one does could be the key as well.
_SERIAL_WORDS = RANK_WORDS | words("no nr s sl row index")  # What a column that counts the rows is called.
_WHOLE = re.compile(rf"{EVERYONE.pattern}|(both|persons|_?t)\b|$")  # Looser, as it stops nothing.
_BETWEEN_PARTS = r"\s*[,;]\s*| [-–] |: | \(|(?<=\d\d) (?=\D)"


@dataclass(frozen=True)
class Join:
    """The order's key ``columns``; and for each of its rows, the name there and the data's group, or -1."""

    columns: list[str]
    names: pd.Series
    group: np.ndarray

    @property
    def matches(self) -> int:
        return len(set(self.group) - {-1})

    @property
    def is_shortlist(self) -> bool:
        """Whether it holds names, nearly all of which are groups, as a top ten does."""
        return self.matches > max(2, _RIVAL_SHARE * len(set(self.names) - {""})) and not is_readable(self.names).any()


def with_blocks_named(table: Table) -> Table:
    """A name that stands only on the first row of its block, as in a merged cell, holds for the rows below it."""
    text = table.frame.iloc[:, :_LEADING_COLUMNS].apply(as_text).replace(['"', "〃"], "")
    if not (text == "").any(axis=None):
        return table
    recurs, measures = text.nunique() <= max(3, len(text) / 2), text.apply(is_measure)
    plain = measures & np.array([_holds_numbers(table, name) for name in text])  # Not ages such as 18-24.
    has_label, has_name = (text != "") & (recurs & ~plain), (text != "") & ~(recurs | measures)
    ends_region = text.apply(_ends_of_regions) & ~measures
    for index, (name, cells) in enumerate(text.items()):
        blank, named = cells == "", cells[cells != ""].to_numpy()
        if not blank.any() or (named[1:] == named[:-1]).sum() >= 0.3 * len(named):  # A column that repeats itself.
            continue
        if blank.mean() < 0.4:  # Few blocks, or subtotals, which stand at an end of their region and have no label.
            is_subtotal = ends_region.iloc[:, :index].any(axis=1) | (text.index == text.index[-1])
            blank &= (has_label.iloc[:, index + 1 :].any(axis=1) | ~is_subtotal) & ~has_name.iloc[:, index:].any(axis=1)
        table = replace(table, frame=table.frame.assign(**{name: cells.mask(blank).ffill().fillna("")}))
    return table


def _ends_of_regions(cells: pd.Series) -> pd.Series:
    """The first and last row of each run of one value. Years are no regions, and nor are labels such as Total."""
    runs = cells.mask(cells == "").ffill().fillna("")
    are_regions = not _WHOLE.match(runs.mode()[0]) and "year" not in words(cells.name)
    return ((runs != runs.shift(1, fill_value="")) | (runs != runs.shift(-1, fill_value=""))) & are_regions


def with_packed_parts(table: Table) -> Table:
    """Cells such as ``A,PC,T,XA``, ``Ash County, North`` or ``03901 Ash`` give a further column for each part."""
    parts: dict[str, pd.Series] = {}
    for name in table.frame.columns[:_LEADING_COLUMNS]:
        text = as_text(table.frame[name]).astype(object)
        if is_readable(bare_rates(text.head(50))).mean() > 0.5:
            continue
        stems = text.str.extract(f"^(.*?(?:{_BETWEEN_PARTS}))", expand=False)
        is_packed, is_bare = stems.notna(), stems.isna() & (text != "")
        if text[is_bare].nunique() < stems.nunique() and is_bare.shift(-1)[is_packed].mean() > 0.5:
            text = parts[name] = text.mask(is_bare, stems.ffill().fillna("") + text)  # Women, below Ash: Men.
        if name in parts or is_packed.mean() > 0.5:
            split = text.str.split(_BETWEEN_PARTS, regex=True, expand=True, n=9)
            titles = re.sub(r"\\.*", "", name).split(",")  # Eurostat's header: freq,unit,geo\TIME_PERIOD.
            titles = titles if len(titles) == split.shape[1] else [f"{name} {index + 1}" for index in split]
            parts |= {title: split[index] for index, title in enumerate(titles) if not table.has(title)}
    return replace(table, frame=table.frame.assign(**parts))


def chosen_rows(table: Table, where: Sequence[str]) -> Table:
    """Conditions on one column are alternatives; those on several must all hold."""
    wanted: dict[str, list[str]] = {}
    for name, equals, value in (condition.partition("=") for condition in where):
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE; got {name!r}.")
        wanted.setdefault(str(table.column(name).name), []).append(value)
    for name, values in wanted.items():
        codes, folded, spellings = fold_distinct(table.text(name))
        chosen: list[int] = []
        for value in values:
            equal = [at for at, key in enumerate(folded) if key == fold(value)]
            if len(found := equal or [at for at, key in enumerate(folded) if form_of(key) == form_of(value)]) != 1:
                raise InputError(f"{table.source} has no row whose {name!r} is {value!r}, only {listing(spellings)}.")
            chosen += found
        table = replace(table, frame=table.frame[np.isin(codes, chosen)])
    return table


def join_on(table: Table, columns: list[str], groups: Sequence[str]) -> Join:
    names = joined([table.text(name) for name in columns])
    codes, _, spellings = fold_distinct(names)
    group_of = {theirs: ours for ours, theirs in match_keys(groups, spellings).items()}
    return Join(columns, names, np.array([group_of.get(index, -1) for index in range(len(spellings))])[codes])


def require_groups_in_rows(table: Table, groups: Sequence[str]) -> None:
    known, top = set(map(fold, groups)), (table.frame.columns, as_text(table.frame.iloc[0]))
    across = max(len(known.intersection(map(fold, cells))) for cells in top)
    if across > max(1, len(known) / 2) and all(join_on(table, [name], groups).matches < across for name in table.frame):
        raise InputError(f"{table.source} has its groups across the top. Transpose it, so that each has a row.")


def best_join(table: Table, groups: Sequence[str], key: Sequence[str], measures: Sequence[str]) -> Join:
    """On whichever columns match the ``groups``, which the columns ``key`` of the data name."""
    columns, own_names = list(table.frame.columns), list(map(column_key, key))

    def may_be_key(index: int, name: str) -> bool:
        """Small whole numbers match numbered groups by chance, so a column named as a measure is passed over."""
        if column_key(name) in own_names or CODE_WORDS & words(name) or not _holds_numbers(table, name):
            return True
        if index == 0:
            return column_key(name) not in ("rank", "ranking", "rang")
        return index < _LEADING_COLUMNS and not MEASURE_WORDS & words(name)

    free = [name for index, name in enumerate(columns) if name not in measures and may_be_key(index, name)] or columns
    # Of two tables side by side, the values belong to the nearest groups on their left.
    left = [name for name in reversed(columns[: columns.index(measures[0]) if measures else -1]) if name in free]
    joins = [join_on(table, [name], groups) for name in free]
    if len(key) > 1:
        parts = [list({group.split(", ")[index] for group in groups}) for index in range(len(key))]
        chosen = [_column_like(table, left + free, name, part) for name, part in zip(key, parts, strict=True)]
        joins.insert(0, join_on(table, chosen, groups))
    joins.sort(key=lambda join: (-join.matches, is_index(table, join.columns[0])))
    enough = _RIVAL_SHARE * joins[0].matches
    rivals = [join for join in joins if join.matches >= enough or join.is_shortlist]
    is_pair = len(columns) == 2 and _holds_numbers(table, columns[1]) and not words(columns[0]) <= _SERIAL_WORDS
    named = [join for join in rivals if list(map(column_key, join.columns)) == own_names]
    if named := named or [join for join in joins if is_pair and join.columns == columns[:1] and join.matches]:
        nearer = takewhile(lambda name: name not in named[0].columns, left)
        rivals = [named[0], *(join for name in nearer for join in rivals if join.columns == [name])]
    if others := [join.columns[0] for join in rivals if ((join.group != rivals[0].group) & (join.group >= 0)).any()]:
        culprits = listing([*rivals[0].columns, *others])
        raise InputError(f"{table.source}: the groups could be in {culprits}. Name the right one with --order-group.")
    return rivals[0]


def _holds_numbers(table: Table, name: str) -> bool:
    return bool(is_readable(as_text(table.frame[name].head(9))).any())


def is_index(table: Table, name: str) -> bool:
    """The nameless first column that pandas and R write."""
    return table.has_header and name == "column_1" and bool(as_text(table.frame[name]).str.isdigit().all())


def _column_like(table: Table, columns: list[str], name: str, values: list[str]) -> str:
    """The one that holds the most of ``values``, and among equals the one named most like ``name``."""
    counts = {column: len(match_keys(values, fold_distinct(table.text(column))[2])) for column in columns}
    likeness = {own: (column_key(own) == column_key(name), len(words(own) & words(name))) for own in columns}
    return max(columns, key=lambda own: (counts[own], likeness[own]))


def announce(table: Table, join: Join, groups: Sequence[str]) -> None:
    if join.columns != [table.frame.columns[0]]:
        log.info("%s: the groups are in %s.", table.source, listing(join.columns))
    pairs = {groups[index]: name for name, index in zip(join.names, join.group, strict=True) if index >= 0}
    if respelt := [f"{ours!r} to {theirs!r}" for ours, theirs in pairs.items() if fold(ours) != fold(theirs)]:
        log.warning("%s writes %d groups in another form: %s.", table.source, len(respelt), ", ".join(respelt[:3]))


def absent_groups(table: Table, join: Join, measures: Sequence[str]) -> list[str]:
    """The order's groups that the data lacks. Totals are none, and nor are headings, which have no ``measures``."""
    is_heading = np.all([as_text(table.frame[name]) == "" for name in measures], axis=0) & bool(measures)
    is_total = np.array([not name or any(map(TOTAL.fullmatch, name.split())) for name in join.names])
    if (skipped := (join.group < 0) & (is_heading | is_total)).any():
        log.warning("%s names no group, and is skipped.", table.culprits(join.names, skipped))
    return list(join.names[(join.group < 0) & ~skipped].unique())


def require_one_row_each(table: Table, join: Join, measures: Sequence[str], key: Sequence[str], data: Table) -> None:
    if not (twice := (join.group >= 0) & pd.Index(join.group).duplicated(keep=False)).any():
        return
    rows = table.frame[twice].drop(columns=[*measures, *join.columns]).iloc[:, :_LEADING_COLUMNS].map(str)
    # A column that tells the rows apart varies within a group, and has few values, which many groups share.
    levels, varies = rows.nunique(), (rows.groupby(join.group[twice]).nunique() > 1).any()
    telling = list(levels[varies & (levels <= max(2, len(rows) / 2))].sort_values(kind="stable").index)
    problem = f"A group is ranked more than once. {table.culprits(join.names, twice)}."
    if not telling or table.frame.shape[1] == 2:
        raise InputError(f"{problem} Keep one row for each group. A row with no name counts with the one above.")
    flags = " ".join(f"--where {condition!r}" for condition in _one_row_each(table, join, telling))
    remedy = f"Pick the rows that describe your people, as with {flags}."
    differences = " and ".join(f"{name!r} ({listing(rows[name].unique(), 5)})" for name in telling[:4])
    if shared := [name for name in telling if key and data.has(name)]:
        remedy = f"If that makes other groups of them, pass --group {','.join([*key, shared[0]])!r}. Else: {remedy}"
    raise InputError(f"{problem} The rows differ in {differences}. {remedy}")


def _one_row_each(table: Table, join: Join, telling: list[str]) -> Iterator[str]:
    """Conditions that lose no group. They favour the whole over a part, and common values over those of subtotals."""
    kept = pd.Series(join.group, table.frame.index)[join.group >= 0]
    for name in telling[:4]:
        if kept.duplicated().any():
            blocks, kept = dict(iter(kept.groupby(table.text(name), sort=False))), kept[:0]
            for value in sorted(blocks, key=lambda value: (not _WHOLE.match(value), -len(blocks[value]))):
                if not blocks[value].isin(kept).any():
                    kept = pd.concat([kept, blocks[value]])
                    yield f"{name}={value}"
