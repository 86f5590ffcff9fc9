"""`umauc predict`: scores for a file, written as they come."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.analyst.commands.scoring import Chunk, Source, read_and_score, repeat_the_verdict
from umauc_lightning.analyst.reasons import require_reasons, strongest_reasons
from umauc_lightning.errors import InputError
from umauc_lightning.model.trained import Model, load
from umauc_lightning.stats import expit
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.spreadsheet import require_table_name, write_table
from umauc_lightning.tables.table_files import table_chunks

log = logging.getLogger(__name__)
_OWN_COLUMNS = ["score", "percentile", "probability"]


@dataclass(frozen=True)
class Wanted:
    """The flags of `umauc predict` that say what to write."""

    id_column: str | None = None
    probability: bool = False
    keep: Sequence[str] = ()
    top: str | None = None
    reasons: int = 0

    def __post_init__(self) -> None:
        if _is_own(self.id_column or ""):
            raise InputError(
                f"The id column cannot be called {self.id_column!r}: the output has a column of that name."
            )
        self.rows_to_write(1)

    def rows_to_write(self, count: int) -> int:
        if self.top is None:
            return count
        if (percent := re.fullmatch(r"(\d*\.?\d+) ?%", self.top)) and 0 < Fraction(percent[1]) <= 100:
            return math.ceil(count * Fraction(percent[1]) / 100)
        if re.fullmatch(r"[1-9]\d*", self.top):
            return min(count, int(self.top))
        raise InputError(f"--top takes a share up to 100%, as in 10%, or a number of rows; got {self.top!r}.")


def predict_file(
    model_path: Path, source: Source, out: Path, wanted: Wanted, overwrite: bool = False
) -> tuple[int, int]:
    """Returns how many rows were scored, and how many written. ``out`` appears only once all of them are scored."""
    if out.resolve() == source.path.resolve() or (
        out.resolve().parent == model_path.resolve() and out.suffix in (".json", ".safetensors")
    ):
        raise InputError(f"--out {out} would overwrite an input. Name another file.")
    require_table_name(out)
    model = load(model_path)
    if wanted.probability and not model.gives_probabilities:
        raise InputError("This model only ranks. For probabilities, fit with --of, --label or --method umauc_plus.")
    if source.group and not model.knows_rates:
        raise InputError("This model knows no group's rate, so --group cannot count. Fit it with --of.")
    if wanted.reasons:
        require_reasons(model)
    repeat_the_verdict(model)
    count = 0

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal count
        for chunk, scores in read_and_score(model, source, wanted.id_column, wanted.keep):
            frame = _frame(chunk, scores, model, wanted)
            if not count and not overwrite and out.is_file() and out.stat().st_size and not _holds_scores(out, frame):
                raise InputError(f"{out} does not hold earlier scores. Name another file, or pass --overwrite.")
            count += len(frame)
            yield frame

    def highest() -> Iterator[pd.DataFrame]:
        everyone = pd.concat(frames(), ignore_index=True)
        yield everyone.sort_values("score", ascending=False, kind="stable")[: wanted.rows_to_write(count)]

    write_table(frames() if wanted.top is None else highest(), out)
    return count, wanted.rows_to_write(count)


def _frame(chunk: Chunk, scores: np.ndarray, model: Model, wanted: Wanted) -> pd.DataFrame:
    likeliest = np.array(model.classes)[scores.argmax(1)] if model.classes else None
    scores = scores.max(1) if model.classes else scores
    percentiles = model.percentile(scores, with_groups=chunk.groups is not None).round(2)
    columns = {chunk.keys.name: chunk.keys.array, "score": scores, "percentile": percentiles}
    if likeliest is not None:
        columns["class"] = likeliest
    if wanted.probability:
        columns["probability"] = expit(scores).astype(scores.dtype)
    if wanted.reasons:
        assert chunk.table is not None
        for place, reasons in enumerate(strongest_reasons(model, chunk.rows, chunk.table, wanted.reasons), 1):
            columns[f"reason_{place}"] = reasons.array
    for column in chunk.kept:
        if column.name in columns:
            raise InputError(f"--keep {column.name}: the output already has a column of that name.")
        columns[column.name] = column.array
    return pd.DataFrame(columns)


def _is_own(column: str) -> bool:
    return column in _OWN_COLUMNS or bool(re.fullmatch(r"reason_\d+", column))


def _holds_scores(path: Path, new: pd.DataFrame) -> bool:
    """Whether it has the columns that this command writes, and none but those of ``new`` besides."""
    try:
        with closing(table_chunks(path, hints=Hints(columns=_OWN_COLUMNS))) as chunks:
            names = list(next(chunks).frame.columns[1:])
            return names[:2] == _OWN_COLUMNS[:2] and all(_is_own(name) or name in new for name in names)
    except InputError:
        return False
