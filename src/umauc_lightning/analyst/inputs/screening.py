"""Columns that would wreck the ranking, or add nothing to it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from umauc_lightning.tables.columns import Column, is_prose

# Shares of a column's variance that lie between groups.
GIVES_AWAY, SHIFTED, DOUBTFUL = 0.8, 0.4, 0.15
UNIFORM = "it has the same value in every row"
_CONSTANT_WITHIN_GROUPS = "it is constant or nearly constant within groups, so it gives the group away"
_BINS = 6
_FEWEST_ROWS_TO_JUDGE, _MOST_ROWS_TO_JUDGE = 20, 100_000
_MOST_TEXTS_TO_JUDGE, _WORDS_OF_A_PHRASE = 10_000, 3
_MORE_THAN_A_TOPIC = 0.3  # Of the variance of texts. Groups that each have their own subject stay below it.


@dataclass(frozen=True)
class Finding:
    """An ``objection`` is a reason to leave the column out; a ``doubt`` only draws a warning."""

    objection: str | None = None
    doubt: str | None = None


def screen(column: Column, group: np.ndarray) -> Finding:
    """``group`` is each row's group, numbered in their order from 0. Tied groups count apart."""
    if np.array_equal(column.values[1:], column.values[:-1], equal_nan=True):
        return Finding(objection=UNIFORM)
    if len(group) < _FEWEST_ROWS_TO_JUDGE:
        return Finding()
    if column.kind == "text":
        is_the_groups = predictability(column.values, given=group) >= GIVES_AWAY
        return Finding(objection=_CONSTANT_WITHIN_GROUPS if is_the_groups else None)
    return _screen_category(column, group) if column.kind == "category" else _screen_number(column, group)


def _screen_category(column: Column, group: np.ndarray) -> Finding:
    if predictability(column.values, given=group) >= GIVES_AWAY:
        return Finding(objection=_CONSTANT_WITHIN_GROUPS)
    if predictability(group, given=column.values) >= GIVES_AWAY:
        return Finding(objection="each of its values belongs to one group, or nearly, so it gives the group away")
    if is_prose(pd.Series(column.levels).take(column.values[:_MOST_TEXTS_TO_JUDGE]), column.name, _WORDS_OF_A_PHRASE):
        return Finding(doubt=f"holds many rare phrases, as categories. If it is free text, pass --text {column.name!r}")
    return Finding()


def _screen_number(column: Column, group: np.ndarray) -> Finding:
    between = between_groups(column, group)
    if between >= GIVES_AWAY:
        return Finding(objection=_CONSTANT_WITHIN_GROUPS)
    shifts = between >= DOUBTFUL and shifts_with_the_order(column, group)
    if shifts and between >= SHIFTED:
        return Finding(objection="it shifts as a whole from group to group, as a group's figure with some noise does")
    if between_share(np.isnan(column.values), group) >= GIVES_AWAY:
        return Finding(doubt="is missing for whole groups, which gives those groups away")
    if shifts:
        return Finding(
            doubt="shifts as a whole from group to group. If it describes the group and not the individual, exclude it"
        )
    return Finding()


def doubt_about_text(inputs: np.ndarray, group: np.ndarray) -> str | None:
    """From the (N, K) inputs of a text column."""
    sampled = np.random.default_rng(0).permutation(len(group))[:_MOST_TEXTS_TO_JUDGE]
    inputs, group = inputs[sampled], group[sampled]
    shares = [between_share(values, group) for values in inputs.T]
    if np.average(shares, weights=inputs.var(0) + 1e-12) < _MORE_THAN_A_TOPIC:
        return None
    return (
        "is worded very differently from group to group. If it names the group or its place, the score may only "
        "recognise that: see its words in the report"
    )


def between_groups(column: Column, group: np.ndarray) -> float:
    """For a number or a date, the share of its variance that lies between groups."""
    sampled = np.random.default_rng(0).random(len(group), np.float32) < _MOST_ROWS_TO_JUDGE / len(group)
    values, group = pd.Series(column.values[sampled]), group[sampled]
    tamed = values.clip(*values.quantile([0.01, 0.99], interpolation="nearest"))  # One row of sums must not decide.
    return max(between_share(tamed, group), between_share(values.rank(), group))


def shifts_with_the_order(column: Column, group: np.ndarray) -> bool:
    """Whether the column's distribution slides along the order, where it should only change its mix.

    If groups mix the same two classes, the table of groups against values has one canonical
    correlation ρ₁, however strong. A sliding distribution adds a second, ρ₂, of about ρ₁².
    """
    known = np.isfinite(column.values)
    if known.sum() < _FEWEST_ROWS_TO_JUDGE:
        return False
    place, level = (pd.Series(values[known]).rank(pct=True).to_numpy() for values in (group, column.values))
    counts = np.histogram2d(place, level, bins=_BINS, range=[(0, 1), (0, 1)])[0]
    scaled = counts / np.sqrt(np.outer(counts.sum(1), counts.sum(0)).clip(min=1))
    first, second = np.linalg.svd(scaled, compute_uv=False)[1:3]
    by_chance = 2.5 * np.sqrt(_BINS / known.sum())
    return bool(second > max(by_chance, first**2 / 3))


def between_share(values: np.ndarray | pd.Series, group: np.ndarray) -> float:
    """The share of the variance that lies between groups, corrected for chance."""
    values = np.asarray(values, dtype=float)
    known = np.isfinite(values)
    values, group = values[known], group[known]
    counts = np.bincount(group)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < _FEWEST_ROWS_TO_JUDGE / 2 or not np.ptp(values):
        return 0.0
    values = values / np.abs(values).max()
    residuals = values - (np.bincount(group, values) / np.maximum(counts, 1))[group]
    return float(1 - np.square(residuals).sum() / freedom / values.var(ddof=1))


def predictability(target: np.ndarray, given: np.ndarray) -> float:
    """Cohen's κ for whether two rows that share ``given`` also share ``target``."""

    def pairs(codes: np.ndarray) -> float:
        counts = np.bincount(pd.factorize(codes)[0]).astype(float)
        return float(counts @ (counts - 1))

    chance = pairs(target) / (len(target) * (len(target) - 1))
    if chance == 1 or (sharing := pairs(given)) < _FEWEST_ROWS_TO_JUDGE:
        return 0.0
    return (pairs(given.astype(np.int64) * (target.max() + 1) + target) / sharing - chance) / (1 - chance)
