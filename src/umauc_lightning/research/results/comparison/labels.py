"""What a comparison calls its methods and values, and the footnotes that give each recipe's settings."""

import itertools
import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from umauc_lightning.research.results.comparison.arrangement import Access, Arrangement, Cell, Values, grouped
from umauc_lightning.research.results.grid import Entry
from umauc_lightning.research.results.names import DATASETS, METHODS, STAR_NOTE

_ACCESS = {Access.NONE: "", Access.TUNING: " (oracle tuning)", Access.TRAINING: " (oracle)"}
_ALWAYS_SHOWN = ("dataset", "m", "prior", "backbone", "epochs", "batch_size")


class Labels:
    """``names`` maps a value, such as a method's name, to what is shown in its place."""

    def __init__(self, arrangement: Arrangement, names: Mapping[str, str]) -> None:
        self.arrangement, self.names = arrangement, METHODS | DATASETS | dict(names)
        cells = [cell for rival in arrangement.rivals() for cell in rival]
        self._recipes = grouped(cells, self._identity)
        self._marks = dict(zip(self._recipes, _letters(), strict=False))
        self._rivals_marks = {
            arrangement.rival(rival[0]): ", ".join(dict.fromkeys(map(self.mark, rival)))
            for rival in arrangement.rivals()
        }

    def value(self, value: Any) -> str:
        text = "–" if value is None else _written(value)
        return self.names.get(text, text)

    def heading(self, keys: Sequence[str], values: Values) -> str:
        """A name stands alone, and a number with its key."""
        parts = (
            self.value(value) if key in ("method", "dataset") else f"{key} = {self.value(value)}"
            for key, value in zip(keys, values, strict=True)
            if value is not None
        )
        return ", ".join(parts)

    def rival(self, cell: Cell, without: str | None = None) -> str:
        keys = [key for key in self.arrangement.recipe_axes if key != without]
        name = self.heading(keys, cell.at(keys)) or self.value(cell.at(["method"])[0])
        return (
            name + self.access(cell) + (f" [{self._rivals_marks[self.arrangement.rival(cell)]}]" if cell.split else "")
        )

    def access(self, cell: Cell) -> str:
        return _ACCESS[cell.access]

    def mark(self, cell: Cell) -> str:
        return self._marks[self._identity(cell)]

    def footnotes(self) -> list[Entry]:
        """Each recipe's own settings, after those that most of them share."""
        shown = {identity: self._shown(cells) for identity, cells in self._recipes.items()}
        counts = Counter(pair for settings in shown.values() for pair in settings.items())
        everywhere = set.intersection(*map(set, shown.values()))
        usual = {
            key: value
            for (key, value), count in counts.items()
            if 2 * count > len(shown) and key in everywhere and not key.startswith("method.")
        }
        notes = [Entry(f"Unless said: {_listed(usual)}.")] if usual else []
        for identity, cells in self._recipes.items():
            own = {key: value for key, value in shown[identity].items() if usual.get(key) != value}
            name = self.value(cells[0].at(["method"])[0]) + self.access(cells[0])
            notes.append(Entry(f"{name}: {_listed(own) or 'nothing more'}.", mark=self._marks[identity]))
        names = {self.value(cell.at(["method"])[0]) for cell in self.arrangement.cells} & set(METHODS.values())
        return [*notes, Entry(STAR_NOTE)] if any(name.endswith("*") for name in names) else notes

    def _identity(self, cell: Cell) -> tuple:
        return cell.at(["method"]), cell.access, cell.recipe

    def _shown(self, cells: Sequence[Cell]) -> dict[str, Any]:
        """What holds for all of ``cells`` and heads nothing, less the defaults that no rival changes."""
        settings, everyone = cells[0].runs[0].settings, self.arrangement.cells
        axes = {"method", "data", *self.arrangement.rows, *self.arrangement.columns}
        typed = {key for cell in cells for run in cell.runs for key in run.typed}

        def is_telling(key: str) -> bool:
            group = [key.partition(".")[0]] if "." in key else []
            peers = [cell for cell in everyone if cell.at(group) == cells[0].at(group)]
            varies = len({cell.at([key]) for cell in peers}) > 1
            return varies or key in typed or key in _ALWAYS_SHOWN or key.startswith("method.")

        steady = (key for key in settings if key not in axes and len({cell.at([key]) for cell in cells}) == 1)
        return {key: settings[key] for key in steady if is_telling(key) and (key in typed or "_target_" not in key)}


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_written(settings[key])}" for key in sorted(settings))


def _written(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _letters() -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_lowercase, repeat=length))
