"""`umauc evaluate`: the true AUC, from a sample with known outcomes."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from umauc_lightning.analyst.commands.scoring import Chunk, Source, read_and_score
from umauc_lightning.analyst.diagnostics.verdict import auc_with_interval
from umauc_lightning.analyst.report.evaluation_report import render_evaluation_report
from umauc_lightning.core.roc import roc_points
from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_json, write_text
from umauc_lightning.model.trained import Model, load
from umauc_lightning.pages.style import save_figure
from umauc_lightning.research.results.figures import roc_figure
from umauc_lightning.tables.columns import read_outcomes
from umauc_lightning.tables.table import Table
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)
EVALUATION_FORMAT = 1
_TOP_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
_FEWEST_FOR_LIFT, _FEWEST_FRESH = 5, 30


def evaluate_file(
    model_path: Path, source: Source, label: str | None, positive: str, out: Path, id_column: str | None = None
) -> dict[str, Any]:
    """Writes ``evaluation.json``, ``.html`` and ``roc.png``. In a folder of images, each subfolder is a label."""
    if label is None and not source.path.is_dir():
        raise InputError("Say which column holds the true outcome, with --label.")
    model = load(model_path)
    with _recording_warnings() as warnings:
        rows = pd.concat(
            _describe(model, chunk).assign(score=scores)
            for chunk, scores in read_and_score(model, source, label, [id_column] if id_column else [])
        )
        outcomes = rows["outcome"].str.partition("/")[0] if source.path.is_dir() else rows["outcome"].rename(label)
        table = Table(pd.DataFrame(), str(source.path), source.conventions)
        known, labels, doubts = read_outcomes(outcomes, positive, table)
        if not known.all():
            log.warning("%s rows have no outcome, and are left out.", f"{(~known).sum():,}")
        for doubt in doubts:
            log.warning("Warning: %s", doubt)
        is_learnt, may_be_learnt = _find_learnt(model, rows[known], trust_ids=id_column is not None)
    scores, labels = rows["score"].to_numpy()[known][~is_learnt], labels[~is_learnt]
    if is_learnt.any() and (len(labels) < _FEWEST_FRESH or labels.all() or not labels.any()):
        raise InputError(
            f"The model learnt from the outcomes of {is_learnt.sum():,} of the {len(is_learnt):,} rows of "
            f"{source.path}, so they cannot test it. That takes {_FEWEST_FRESH} other people or more, with both "
            "outcomes. The model's report has the cross-validated AUC on those that it learnt from."
        )
    if model.gives_probabilities:
        log.info(
            "The model predicts %s positives, and there are %s.", percent(expit(scores).mean()), percent(labels.mean())
        )
    value, interval = auc_with_interval(torch.from_numpy(scores), torch.from_numpy(~labels).long())
    result = {
        "format_version": EVALUATION_FORMAT,
        "rows": len(labels),
        "positives": int(labels.sum()),
        "auc": value,
        "interval": interval,
        "lift": [_lift(scores, labels, share) for share in _TOP_SHARES if share * len(labels) >= _FEWEST_FOR_LIFT],
        "warnings": warnings,
        "may_be_learnt": may_be_learnt,
        "learnt_rows_left_out": int(is_learnt.sum()),
    }
    require_writable(out)
    write_json(out / "evaluation.json", result)
    curve = roc_points(torch.from_numpy(scores), torch.from_numpy(labels), most=500)
    save_figure(roc_figure({f"AUC {value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})": curve}), out / "roc.png")
    page = render_evaluation_report(
        result, scores, labels, curve, model.gives_probabilities, source.path.name, positive
    )
    write_text(out / "evaluation.html", page)
    return result


@contextmanager
def _recording_warnings() -> Iterator[list[str]]:
    """Those that are logged in the block. The list gets passed on, so it lacks the cells that readers quote."""
    warnings: list[str] = []

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            message = record.getMessage().removeprefix("Warning: ")
            warnings.append(re.sub(r""": ['"].*""", ".", message) if ".tables." in record.name else message)

    package, recorder = logging.getLogger("umauc_lightning"), Recorder(logging.WARNING)
    package.addHandler(recorder)
    try:
        yield warnings
    finally:
        package.removeHandler(recorder)


def _describe(model: Model, chunk: Chunk) -> pd.DataFrame:
    """The rows' outcomes, and what the model may know them by. The id column of training counts unasked."""
    rows = pd.DataFrame({"outcome": chunk.keys.array})
    if (learnt := model.learnt_rows) is None:
        return rows
    rows["key"] = learnt.keys(chunk.rows)
    if chunk.kept:
        rows["id"] = chunk.kept[0].array
    elif learnt.id_column and chunk.table and chunk.table.has(learnt.id_column):
        rows["id"] = chunk.table.text(learnt.id_column).array
    return rows


def _find_learnt(model: Model, rows: pd.DataFrame, trust_ids: bool) -> tuple[np.ndarray, bool]:
    """Which rows the model learnt the outcomes of, and whether it cannot tell."""
    is_learnt, doubt = np.zeros(len(rows), bool), None
    if (learnt := model.learnt_rows) is not None:
        is_learnt = learnt.find(rows["key"].tolist(), rows.get("id"), trust_ids)
        if learnt.needs_ids and not (learnt.id_column and "id" in rows):
            doubt = "Too many people are alike in every column: pass --id to both `umauc fit` and `umauc evaluate`."
        elif not trust_ids and "id" in rows and learnt.knows_many(rows["id"][~is_learnt].unique()):
            doubt = (
                "It knows many of their ids, but not their values. If they are the same people, pass --id "
                f"{learnt.id_column!r}. If the ids only happen to agree, rename that column."
            )
        elif trust_ids and not learnt.id_column:
            log.warning("The model was fitted without ids, so it knows its rows by their values alone.")
    elif model.label_count:
        doubt = "An earlier release fitted it. Fit it again, and `umauc evaluate` will leave them out."
    if is_learnt.any():
        log.warning("%s rows are left out, as the model learnt from their outcomes.", f"{is_learnt.sum():,}")
    if doubt and not is_learnt.all():
        log.warning(
            "Warning: The model learnt from %s true outcomes, and cannot tell whose. The figures are too good unless "
            "these rows are other ones. %s",
            f"{model.label_count:,}",
            doubt,
        )
    return is_learnt, doubt is not None


def _lift(scores: np.ndarray, labels: np.ndarray, share: float) -> dict[str, float]:
    """Rows tied at the cut count with their mean outcome, so the order of the file plays no part."""
    count = math.ceil(round(share * len(scores), 9))
    cut = np.sort(scores)[-count]
    rate = (labels[scores > cut].sum() + (count - (scores > cut).sum()) * labels[scores == cut].mean()) / count
    return {"top_share": share, "rows": count, "positive_rate": float(rate), "lift": float(rate / labels.mean())}
