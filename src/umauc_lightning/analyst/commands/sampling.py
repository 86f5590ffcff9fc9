"""`umauc sample`: whom to check, in a file that goes back into `fit` or `evaluate`."""

import logging
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from umauc_lightning.analyst.answers.audit import draw_audit, expected_precision
from umauc_lightning.analyst.answers.learning import choose_rows, require_size
from umauc_lightning.analyst.commands.scored_file import ScoredFile
from umauc_lightning.analyst.commands.scoring import Source
from umauc_lightning.analyst.inputs.sample import SAMPLED_FOR
from umauc_lightning.errors import InputError
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import load
from umauc_lightning.tables.spreadsheet import require_table_name, write_table
from umauc_lightning.tables.table import Table

log = logging.getLogger(__name__)
STRATUM, OUTCOME = "audit_stratum", "outcome"
WEIGHT, SPARE_WEIGHT = "weight", "audit_weight"  # The second serves where the data has the first.


@dataclass(frozen=True)
class Wanted:
    """The flags of `umauc sample` that say what to choose. ``purpose`` is ``learning`` or ``audit``."""

    size: int
    purpose: str
    id_column: str | None = None
    weight: str | None = None
    seed: int = 0


def sample_file(model_path: Path, source: Source, wanted: Wanted, out: Path, overwrite: bool = False) -> None:
    """Writes the chosen rows whole, with an empty outcome. Rows whose outcomes the model learnt are not chosen."""
    size, purpose, id_column, weight, seed = astuple(wanted)
    require_table_name(out)
    if out.resolve() == source.path.resolve():
        raise InputError(f"--out {out} would overwrite the data. Name another file.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists, and may hold outcomes by now. Name another file, or pass --overwrite.")
    if weight and purpose != "audit":
        raise InputError("--weight is for an audit, whose weights it multiplies.")
    model = load(model_path)
    model.require_one_outcome("umauc sample")
    if not isinstance(model.encoder, TableEncoder) or source.path.suffix.lower() == ".npz":
        raise InputError("`umauc sample` chooses rows of a table. For images or arrays, use UmAUCRanker.choose_rows.")
    file = ScoredFile.read(model, source, [id_column, weight])
    _require_people(file, id_column)
    is_learnt, _ = file.learnt(np.ones(len(file.scores), bool), id_column, trust_ids=False)
    if is_learnt.any():
        log.info("%s rows are passed over, as the model may have learnt from their outcomes.", f"{is_learnt.sum():,}")
    if purpose == "audit":
        chosen, added = _audit(file, np.flatnonzero(~is_learnt), size, weight, np.random.default_rng(seed))
    else:
        chosen, added = choose_rows(model, file.inputs(), file.groups(), ~is_learnt, size, seed), {}
        if not id_column and not any(cells.is_unique for _, cells in file.table.frame.items()):
            raise InputError(f"{source.path} needs a column of ids, by which `fit` will join the outcomes. Add one.")
    outcome = {} if file.table.has(OUTCOME) else {OUTCOME: ""}
    write_table([_cells(file.table, chosen).assign(**outcome, **{SAMPLED_FOR: purpose}, **added)], out)


def _require_people(file: ScoredFile, id_column: str | None) -> None:
    table, model = file.table, file.model
    if model.weights_are_counts and table.has(model.weight_column or ""):
        raise InputError(f"{table.source} is a table of counts. To choose people, give a file with a row for each.")
    if table.has(SAMPLED_FOR):
        raise InputError(f"{table.source} is a sample already, as its column {SAMPLED_FOR!r} says. Give all the rows.")
    if id_column and (is_unclear := (ids := table.text(id_column)).duplicated(keep=False) | (ids == "")).any():
        raise InputError(f"{table.culprits(ids, is_unclear)}: each row needs an id of its own.")


def _audit(
    file: ScoredFile, free: np.ndarray, size: int, weight: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    require_size(size, len(free))
    scores, assumed = file.scores[free], "If the model's probabilities are right"
    if not file.model.gives_probabilities:
        scores = ndtri((rankdata(scores) - 0.5) / len(scores)) - 1.3
        assumed = "If a quarter are positive, and the AUC is 0.75"
    chosen, weights, strata = draw_audit(expit(scores), size, rng)
    if (survey_weights := file.weights(weight)) is not None:
        weights = weights * survey_weights[free[chosen]]
    if precision := expected_precision(expit(scores[chosen]), weights, strata, rng):
        message = "%s, the audit will measure the AUC to ±%.3f, and the rate to ±%.1f points, with 95%% confidence."
        log.info(message, assumed, precision[0], 100 * precision[1])
    else:
        log.warning("Warning: so few rows will probably all have one outcome, which gives no AUC. Raise --size.")
    return free[chosen], {STRATUM: strata + 1, SPARE_WEIGHT if file.table.has(WEIGHT) else WEIGHT: weights.round(6)}


def _cells(table: Table, rows: np.ndarray) -> pd.DataFrame:
    """As they were written, but with a statistical file's labels in place of its categories' codes."""
    chosen = Table(table.frame.iloc[rows], labels=table.labels)
    return pd.DataFrame({name: chosen.text(name).to_numpy() for name in chosen.frame})
