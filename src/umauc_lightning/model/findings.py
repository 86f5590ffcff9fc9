"""What to tell the user of a column that is unlike training."""

from collections.abc import Sequence

import numpy as np

from umauc_lightning.errors import listing
from umauc_lightning.model.features import Feature
from umauc_lightning.model.profiles import EMPTY, LARGE, UNSEEN, Tally

_MOST_CODES = 6


def problem(tally: Tally) -> str | None:
    """Why the column cannot be scored as it is, and what settles that."""
    name = tally.feature.name
    if changes := tally.changes():
        found = f"{_count(tally, changes[0])} {_remedy(tally, changes[0])}"
    elif false_values := tally.false_values():
        values = [value for value, _ in false_values.most_common(_MOST_CODES)]
        shown = listing(_written(value, tally.feature) for value in values)
        unit = " Check its unit." if tally.feature.kind == "number" else ""
        found = f"{_count_false(tally)}, such as {shown}.{unit} {_name_as_missing(tally.feature, values)}"
    else:
        return None
    return f"{found} If these people do differ so, pass --shifted {name!r}"


def warnings(tally: Tally, counts_every_unseen: bool) -> list[str]:
    """For a column that is scored. They quote no cell, since they may go into a report."""
    changes = tally.changes()
    noted = [*changes, UNSEEN] if counts_every_unseen and tally.marked[UNSEEN] else changes
    counts = [_count(tally, mark) for mark in tally.rows if mark in noted or tally.is_unusual(mark)]
    return [*counts, f"{_count_false(tally)}."] if tally.false_values() and not changes else counts


def _count(tally: Tally, mark: str) -> str:
    feature = tally.feature
    if mark == EMPTY:
        what = "have no value"
    elif mark == UNSEEN and feature.kind == "text":
        what = "share no word with the texts of training"
    elif mark == UNSEEN:
        what = "have a category that was rare or unseen in training"
    else:
        assert tally.profile.usual is not None
        comparisons = ("earlier", "later") if feature.kind == "date" else ("smaller", "larger")
        end = _written(tally.profile.usual[mark == LARGE], feature)
        what = f"are {comparisons[mark == LARGE]} than {end}, which was rare in training"
    return f"Column {feature.name!r}: {tally.marked[mark]} of {tally.rows[EMPTY]} rows {what}."


def _count_false(tally: Tally) -> str:
    count = f"{tally.false_values().total()} of {tally.rows[EMPTY]} rows"
    return f"Column {tally.feature.name!r}: {count} have a value outside the range of training"


def _remedy(tally: Tally, mark: str) -> str:
    feature = tally.feature
    if mark == EMPTY:
        return f"Fill it in, or fit again with --exclude {feature.name!r} for a model that does without it."
    if mark == UNSEEN and feature.kind == "text":
        return "Check its language."
    if mark == UNSEEN:
        return f"Training had {listing(filter(None, feature.levels))}: if these are coded otherwise, recode them."
    if 2 * tally.codes.total() > tally.marked[mark]:
        codes = [code for code, _ in tally.codes.most_common(_MOST_CODES)]
        return f"Check its coding. {_name_as_missing(feature, codes)}"
    if feature.kind == "date":
        return "Say how they are written, with --dates, and name any that means missing with --missing VALUE."
    return "If its unit or its coding has changed, convert it."


def _name_as_missing(feature: Feature, values: Sequence[float]) -> str:
    flags = " ".join(f"--missing {f'{feature.name}={_written(value, feature)}'!r}" for value in values)
    return f"Where a value means missing, pass {flags}{', spelt as the cells are' if feature.kind == 'date' else ''}."


def _written(value: float, feature: Feature) -> str:
    return str(np.datetime64(int(value), "D")) if feature.kind == "date" else f"{value:.12g}"
