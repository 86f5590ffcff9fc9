"""`umauc evaluate`: the true AUC, from a sample with known outcomes."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from umauc_lightning.analysis.scoring import read_and_score
from umauc_lightning.core.roc import roc_points
from umauc_lightning.diagnostics.verdict import auc_with_interval
from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_json, write_text
from umauc_lightning.model import load
from umauc_lightning.readers.outcomes import read_outcomes
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.reporting.evaluation_report import render_evaluation_report
from umauc_lightning.reporting.figures import roc_figure
from umauc_lightning.reporting.style import save_figure
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)
EVALUATION_FORMAT = 1
_TOP_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
_FEWEST_FOR_LIFT = 5


def evaluate_file(
    model_path: Path,
    data: Path,
    label: str | None,
    positive: str,
    out: Path,
    conventions: Conventions,
    group: str | None,
) -> dict[str, Any]:
    """Writes ``evaluation.json``, ``.html`` and ``roc.png``. In a folder of images, each subfolder is a label."""
    if label is None and not data.is_dir():
        raise InputError("Say which column holds the true outcome, with --label.")
    model = load(model_path)
    chunks = list(read_and_score(model, data, label, conventions, group))
    keys = pd.concat([chunk.keys for chunk in chunks])
    outcomes = keys.str.partition("/")[0] if data.is_dir() else keys
    known, labels, warnings = read_outcomes(outcomes, positive, Table(pd.DataFrame(), str(data), conventions))
    if not known.all():
        log.warning("%d rows have no outcome, and are left out.", (~known).sum())
    may_be_learnt = model.label_count == len(labels)
    if model.label_count:
        as_many = ", and this file has just as many" if may_be_learnt else ""
        warnings.append(
            f"The model learnt from {model.label_count:,} true outcomes{as_many}. The figures are too good "
            "unless these rows are other ones."
        )
    for warning in warnings:
        log.warning("Warning: %s", warning)
    scores = np.concatenate([chunk.scores for chunk in chunks])[known]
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
    }
    require_writable(out)
    write_json(out / "evaluation.json", result)
    curve = roc_points(torch.from_numpy(scores), torch.from_numpy(labels), most=500)
    save_figure(roc_figure({f"AUC {value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})": curve}), out / "roc.png")
    page = render_evaluation_report(result, scores, labels, curve, model.gives_probabilities, data.name, positive)
    write_text(out / "evaluation.html", page)
    return result


def _lift(scores: np.ndarray, labels: np.ndarray, share: float) -> dict[str, float]:
    """Rows tied at the cut count with their mean outcome, so the order of the file plays no part."""
    count = math.ceil(round(share * len(scores), 9))
    cut = np.sort(scores)[-count]
    rate = (labels[scores > cut].sum() + (count - (scores > cut).sum()) * labels[scores == cut].mean()) / count
    return {"top_share": share, "rows": count, "positive_rate": float(rate), "lift": float(rate / labels.mean())}
