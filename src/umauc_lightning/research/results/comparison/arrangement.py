"""Which runs share a cell, and which cells are rivals.

A key either says what the bags are, or how they were learnt from. Cells with the same bags make a *scene*, within
which they are compared. The other keys make a *recipe*. Only runs of one scene and one recipe are ever pooled.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from umauc_lightning.research.records.identity import is_under
from umauc_lightning.research.results.names import rank

# In the order in which they are tried as headings. `data` is the data's digest.
_SCENE_KEYS = ("dataset", "bag_size", "m", "prior", "imbalance", "n", "swaps", "data")
Values = tuple[Any, ...]
Recipe = tuple[tuple[str, Any], ...]


class Access(IntEnum):
    """What a run saw of the true labels."""

    NONE = 0
    TUNING = 1
    TRAINING = 2


@dataclass(frozen=True)
class Run:
    """One finished run.

    Attributes:
        settings: dotted keys, with a group's choice under the group's own name, and lists as text.
        typed: the keys that its command line set.
        value: of the metric.
        rate: of the paper's bound on its excess risk, if its bags are known.
    """

    settings: Mapping[str, Any]
    seed: int
    value: float
    access: Access = Access.NONE
    typed: frozenset[str] = frozenset()
    rate: float | None = None

    def at(self, keys: Iterable[str]) -> Values:
        return tuple(self.seed if key == "seed" else self.settings.get(key) for key in keys)


@dataclass(frozen=True, eq=False)
class Cell:
    """``split`` tells its recipe from others that the axes alone would put in the same place."""

    runs: Sequence[Run]
    recipe: Recipe
    split: Recipe

    @property
    def mean(self) -> float:
        return statistics.fmean(run.value for run in self.runs)

    @property
    def sd(self) -> float | None:
        return statistics.stdev(run.value for run in self.runs) if len(self.runs) > 1 else None

    @property
    def access(self) -> Access:
        return self.runs[0].access

    def at(self, keys: Iterable[str]) -> Values:
        return self.runs[0].at(keys)


@dataclass(frozen=True)
class Arrangement:
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Cell]

    @property
    def scene_axes(self) -> list[str]:
        return [key for key in (*self.rows, *self.columns) if is_scene_key(key)]

    @property
    def recipe_axes(self) -> list[str]:
        return [key for key in (*self.rows, *self.columns) if not is_scene_key(key)]

    @property
    def rivals_are_columns(self) -> bool:
        return not all(map(is_scene_key, self.columns)) or all(map(is_scene_key, self.rows))

    def scenes(self) -> list[list[Cell]]:
        return list(grouped(self.cells, lambda cell: cell.at(self.scene_axes)).values())

    def rival(self, cell: Cell) -> Hashable:
        """Equal for the cells of one contender, from scene to scene."""
        return cell.access, cell.at(self.recipe_axes), cell.split

    def rivals(self) -> list[list[Cell]]:
        """Oracles last."""
        in_order = sorted(self.cells, key=lambda cell: (cell.access, ranks(cell.at(self.recipe_axes)), str(cell.split)))
        return list(grouped(in_order, self.rival).values())


def is_scene_key(key: str) -> bool:
    return is_under(key, (*_SCENE_KEYS, "seed"))


def arrange(runs: Sequence[Run], rows: Sequence[str], columns: Sequence[str]) -> Arrangement:
    """The method, and any key of the scene, joins the axes if it varies and they do not already settle it."""
    rows, columns = list(rows), list(columns)
    asked = Arrangement(rows, columns, [])
    of_scenes, of_rivals = (rows, columns) if asked.rivals_are_columns else (columns, rows)
    keys = {key for run in runs for key in run.settings if is_scene_key(key)}
    for key in sorted(keys, key=lambda key: (_SCENE_KEYS.index(key.partition(".")[0]), key)):
        if not _is_settled(key, asked.scene_axes, runs):
            of_scenes.append(key)
    if not _is_settled("method", asked.recipe_axes, runs):
        of_rivals.insert(0, "method")
    axes = [*rows, *columns]

    def recipe(run: Run) -> Recipe:
        own = (key for key in sorted(run.settings) if not is_scene_key(key) and key not in axes)
        return tuple((key, run.settings[key]) for key in own)

    pools, cells = grouped(runs, lambda run: (run.at(axes), run.access, recipe(run))), []
    for contender in grouped(pools, lambda pool: pools[pool][0].at(asked.recipe_axes)).values():
        # As few columns as keep every pool in a cell of its own.
        splits = (lambda _: (), _less_what_was_tuned, lambda own: own)
        split = next(one for one in splits if len({(*pool[:2], one(pool[2])) for pool in contender}) == len(contender))
        cells += [Cell(pools[pool], pool[2], split(pool[2])) for pool in contender]
    return Arrangement(rows, columns, sorted(cells, key=lambda cell: (ranks(cell.at(axes)), str(cell.recipe))))


def _less_what_was_tuned(recipe: Recipe) -> Recipe:
    """Tuning chooses anew for each scene, and is still one contender."""
    is_tuned = any(key == "tuned.rule" for key, _ in recipe)
    return tuple(pair for pair in recipe if not (is_tuned and pair[0].startswith("method.")))


def _is_settled(key: str, axes: Sequence[str], runs: Sequence[Run]) -> bool:
    return len({run.at([*axes, key]) for run in runs}) == len({run.at(axes) for run in runs})


def ranks(values: Values) -> list[tuple]:
    return [rank(value) for value in values]


def grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
