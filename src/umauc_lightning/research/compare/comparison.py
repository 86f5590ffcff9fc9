"""Cells, laid out by any keys of their configs, with the best marked and each recipe in a footnote."""

import itertools
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.research.compare.cells import (
    SCENE,
    best_in_scene,
    grouped,
    is_scene_key,
    listed,
    pool,
    setting_keys,
)
from umauc_lightning.research.compare.paired import LEVEL, holm, paired_test
from umauc_lightning.research.compare.tables import (
    NAMES,
    NULL,
    ORACLES,
    STAR_NOTE,
    Entry,
    Table,
    crossed,
    mean_and_sd,
    usual_seeds,
)
from umauc_lightning.research.records.identity import override_key

_WORSE = "†"
_ALWAYS_SHOWN = ("dataset", "m", "prior", "backbone", "epochs", "batch_size")

_NEVER_IMPLIED = ("n", "swaps", "imbalance.tau")  # Another heading may tell these apart, but not say what they are.


class Metric(NamedTuple):
    title: str
    source: str  # What to tell of runs that lack it.
    higher_is_better: bool = True
    format: str = ".3f"


class Comparison:
    """``names`` maps a value, such as a method's name, to what is shown in its place.

    The method, and any key of the scene, joins the ``rows`` or the ``columns`` if they do not already settle it.
    """

    def __init__(
        self, runs: pd.DataFrame, rows: list[str], columns: list[str], metric: Metric, names: Mapping[str, str]
    ) -> None:
        self.rows, self.columns, self.metric, self.names = list(rows), list(columns), metric, NAMES | dict(names)
        self.across = not all(map(is_scene_key, columns)) or all(map(is_scene_key, rows))  # Rivals head the columns.
        of_scenes, of_rivals = (self.rows, self.columns) if self.across else (self.columns, self.rows)
        for key in sorted(filter(is_scene_key, setting_keys(runs)), key=lambda key: SCENE.index(key.partition(".")[0])):
            if key not in self.axes and _varies(runs, key, within=[] if key in _NEVER_IMPLIED else self.scene_axes):
                of_scenes.append(key)
        if _varies(runs, "method", within=self.recipe_axes):
            of_rivals.insert(0, "method")
        self.cells = pd.concat(grouped(pool(runs, by_seed="seed" in self.axes), self.axes))
        self._tell_recipes_apart()
        self._test_against_the_best()

    @property
    def axes(self) -> list[str]:
        return [*self.rows, *self.columns]

    @property
    def scene_axes(self) -> list[str]:
        return [key for key in self.axes if is_scene_key(key)]

    @property
    def recipe_axes(self) -> list[str]:
        return [key for key in self.axes if not is_scene_key(key)]

    def rivals(self) -> list[pd.DataFrame]:
        """The cells of each contender, from scene to scene. Oracles come last."""
        return grouped(self.cells, ["oracle", *self.recipe_axes, "split"])

    def _tell_recipes_apart(self) -> None:
        """A method is ``split`` into as few rivals as give each cell a place. Each recipe gets a footnote's mark."""
        cells = self.cells
        keys = [key for key in setting_keys(cells) if not is_scene_key(key) and key not in self.axes]
        cells["recipe"] = cells.apply(listed, axis=1, keys=keys)
        # Tuning chooses anew for each scene, and is still one contender.
        untuned = cells.apply(listed, axis=1, keys=[key for key in keys if not key.startswith("method.")])
        is_tuned = cells.recipe.str.contains("tuned.rule=", regex=False)
        cells["split"] = ""
        for finer in (untuned.where(is_tuned, cells.recipe), cells.recipe):
            for contender in grouped(cells, self.recipe_axes):
                if contender.duplicated([*self.axes, "oracle", "split"]).any():
                    cells.loc[contender.index, "split"] = finer
        letters = (
            "".join(one) for n in itertools.count(1) for one in itertools.product(string.ascii_lowercase, repeat=n)
        )
        recipes = pd.concat(self.rivals()).groupby(["method", "oracle", "recipe"], sort=False)
        cells["mark"] = recipes.ngroup().map(dict(enumerate(itertools.islice(letters, recipes.ngroups))))
        marks = {at: ", ".join(rival.mark.unique()) for rival in self.rivals() for at in rival.index}
        cells["label_marks"] = [f" [{marks[at]}]" if split else "" for at, split in cells.split.items()]

    def _test_against_the_best(self) -> None:
        cells, higher = self.cells, self.metric.higher_is_better
        cells["best"], cells["p"] = False, np.nan
        for scene in grouped(cells, self.scene_axes):
            for at, best in best_in_scene(scene, higher).items():
                cells.at[at, "best"] = cells.at[at, "mean"] == cells.at[best, "mean"]
                test = paired_test([(cells.by_seed[at], cells.by_seed[best])])
                if (test.mean < 0) == higher:  # Over the seeds that they share, a cell may even be ahead of the best.
                    cells.at[at, "p"] = test.p

    def shown(self, value: str) -> str:
        return "–" if value == NULL else self.names.get(value, value)

    def heading(self, cell: Any, keys: Sequence[str]) -> str:
        """A name stands alone, and a number with its key."""
        values = {key: self.shown(cell[key]) for key in keys if cell[key] != NULL}
        return ", ".join(value if key in ("method", "dataset") else f"{key} = {value}" for key, value in values.items())

    def label(self, cell: Any, without: str | None = None) -> str:
        """Of the rival that the cell belongs to."""
        name = self.heading(cell, [key for key in self.recipe_axes if key != without]) or self.shown(cell["method"])
        return name + ORACLES[cell["oracle"]] + cell["label_marks"]

    def table(self) -> Table:
        cells, stub = self.cells, len(self.rows)
        rows = grouped(cells, self.rows if self.across else ["oracle", *self.rows, "split"])
        columns = grouped(cells, ["oracle", *self.columns, "split"] if self.across else self.columns)
        usual, spread = usual_seeds(cells.seeds)
        entries = {}
        for line in columns if self.across else rows:
            for at, cell in line.iterrows():
                mark = ("" if _common_mark(line) else cell.mark) + (_WORSE if cell.p < LEVEL else "")
                entries[at] = Entry(mean_and_sd(cell, usual, self.metric.format), cell.best, mark)

        def with_rival(text: str, line: pd.DataFrame) -> Entry:
            return Entry(text + ORACLES[line.oracle.iloc[0]], mark=_common_mark(line))

        def row_headings(row: pd.DataFrame) -> list[Entry]:
            names_rival = None if self.across else self.recipe_axes[0]
            texts = {key: self.shown(row[key].iloc[0]) for key in self.rows}
            return [with_rival(text, row) if key == names_rival else Entry(text) for key, text in texts.items()]

        def column_heading(column: pd.DataFrame) -> Entry:
            text = self.heading(column.iloc[0], self.columns)
            return with_rival(text or self.metric.title, column) if self.across else Entry(text or self.metric.title)

        caption = f"{self.metric.title}, {spread}."
        if cells.best.any():
            caption += " The best on the same bags is in bold, oracles aside."
        if (cells.p < LEVEL).any():
            caption += f" {_WORSE} marks those behind it by a paired t test, at p < {LEVEL}."
        oracles = [column.oracle.iloc[0] for column in columns if self.across]
        return Table(
            caption=caption,
            header=[*map(Entry, self.rows), *map(column_heading, columns)],
            body=[[*row_headings(row), *crossed(row, columns, entries)] for row in rows],
            stub=stub,
            apart=next((at for at, oracle in enumerate(oracles, stub) if oracle != oracles[0]), None),
            footnotes=self._footnotes(),
        )

    def _footnotes(self) -> list[Entry]:
        """Each recipe's own settings, after those that most of them share."""
        recipes = [one for _, one in pd.concat(self.rivals()).groupby("mark", sort=False)]
        telling = [self._telling_settings(recipe) for recipe in recipes]
        counts = Counter(pair for settings in telling for pair in settings.items())
        shared = [key for key in sorted(set.intersection(*map(set, telling))) if not key.startswith("method.")]
        usual = {key: value for (key, value), count in counts.items() if key in shared and 2 * count > len(recipes)}
        notes = [Entry(f"Unless said: {listed(usual, sorted(usual), ', ')}.")] if usual else []
        for (_, cell), settings in zip((next(one.iterrows()) for one in recipes), telling, strict=True):
            own = listed(settings, [key for key in settings if usual.get(key) != settings[key]], ", ")
            name = self.shown(cell.method) + ORACLES[cell.oracle]
            notes.append(Entry(f"{name}: {own or 'nothing more'}.", mark=cell.mark))
        has_star = any(self.shown(one) == NAMES.get(one) and one.endswith("_star") for one in self.cells.method)
        return [*notes, Entry(STAR_NOTE)] if has_star else notes

    def _telling_settings(self, recipe: pd.DataFrame) -> dict[str, str]:
        """What holds for all of its cells and heads nothing, less the defaults that no rival changes."""
        first = recipe.iloc[0]
        everyone = self.cells[self.cells.settings == NULL]  # The others have only a hash for most of their keys.
        typed = {override_key(part) for variant in recipe.variant for part in variant.split()}

        def is_telling(key: str) -> bool:
            group = key.partition(".")[0]
            peers = everyone[everyone[group] == first[group]] if group != key and group in everyone else everyone
            varies = peers[key].nunique() > 1 or key == "settings"
            return key in typed or ("_target_" not in key and (varies or key in _ALWAYS_SHOWN or group == "method"))

        keys = (key for key in setting_keys(recipe) if key not in ("method", "data", *self.axes) and first[key] != NULL)
        return {key: first[key] for key in keys if recipe[key].nunique() == 1 and is_telling(key)}

    def differences(self, against: str | None) -> Table | None:
        """Each rival less the one of that label or method. None, if no other has met the same bags."""
        rivals = self.rivals()
        labels = [self.label(rival.iloc[0]) for rival in rivals]
        named = [at for at, label in enumerate(labels) if label == against]
        named = named or [at for at, rival in enumerate(rivals) if rival.method.iloc[0] == (against or "umauc")]
        if against is not None and len(named) != 1:
            choices = listing([labels[at] for at in named] or labels, 20)
            raise InputError(f"--against must name one of {choices}; got {against!r}.")
        chosen = max(named or range(len(rivals)), key=lambda at: rivals[at].seeds.sum())
        scenes = [{listed(cell, self.scene_axes): cell.by_seed for _, cell in one.iterrows()} for one in rivals]
        tests = {
            at: paired_test((own[scene], scenes[chosen][scene]) for scene in own if scene in scenes[chosen])
            for at, own in enumerate(scenes)
            if at != chosen
        }
        tests, body = {at: test for at, test in tests.items() if test.differences.size}, []
        for (at, test), p in zip(tests.items(), holm(test.p for test in tests.values()), strict=True):
            wins = (test.differences > 0 if self.metric.higher_is_better else test.differences < 0).sum()
            mean, low, high = (self._signed(test.mean + shift) for shift in (0, -test.margin, test.margin))
            interval, chance = ("–", "–") if np.isnan(p) else (f"{low} to {high}", f"{p:.2g}")
            body.append(list(map(Entry, [labels[at], mean, interval, f"{wins} of {len(test.differences)}", chance])))
        caption = (
            f"{self.metric.title} less that of {labels[chosen]}, as the mean of the cells that both have. "
            "The p are of paired t tests over seeds, which need two in every cell. They are adjusted by Holm's method; "
            "the intervals are not."
        )
        header = ["", "Mean difference", f"{1 - LEVEL:.0%} interval", "Better in", "p"]
        return Table(caption, list(map(Entry, header)), body, stub=1) if body else None

    def _signed(self, difference: float) -> str:
        style = ".4f" if self.metric.format.endswith("f") else self.metric.format
        return f"{difference:+{style}}".replace("-", "−")


def _varies(runs: pd.DataFrame, key: str, within: Sequence[str]) -> bool:
    return key not in within and len(runs[[*within, key]].drop_duplicates()) > len(grouped(runs, within))


def _common_mark(line: pd.DataFrame) -> str:
    return line.mark.iloc[0] if line.mark.nunique() == 1 else ""
