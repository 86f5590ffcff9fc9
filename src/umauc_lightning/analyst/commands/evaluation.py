"""`umauc evaluate`: the scores against true outcomes."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from umauc_lightning import stats
from umauc_lightning.analyst.answers import evaluation
from umauc_lightning.analyst.answers.audit import Audit
from umauc_lightning.analyst.answers.evaluation import Record
from umauc_lightning.analyst.answers.subgroups import named_columns, read_subgroups
from umauc_lightning.analyst.commands.sampling import SPARE_WEIGHT, STRATUM, WEIGHT
from umauc_lightning.analyst.commands.scored_file import ScoredFile
from umauc_lightning.analyst.commands.scoring import Source
from umauc_lightning.analyst.inputs.sample import SAMPLED_FOR
from umauc_lightning.analyst.report.charts import Mark, Plot, Rows, agreement_plot, rate_axis
from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_json, write_text
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import load
from umauc_lightning.pages.rendering import provenance, render_page
from umauc_lightning.pages.style import new_figure, save_figure
from umauc_lightning.tables.columns import read_outcomes
from umauc_lightning.tables.text import fold_distinct
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)
EVALUATION_FORMAT = 1
_FEWEST_FRESH = 30


@dataclass(frozen=True)
class Checked:
    """The flags of `umauc evaluate` that describe the checked rows."""

    label: str | None
    positive: str
    id_column: str | None = None
    weight: str | None = None
    by: str | None = None
    is_random: bool = False


def evaluate_file(model_path: Path, source: Source, checked: Checked, out: Path) -> Record:
    """Writes ``evaluation.json``, ``.html`` and ``roc.png``. In a folder of images, each subfolder is a label."""
    if checked.label is None and not source.path.is_dir():
        raise InputError("Say which column holds the true outcome, with --label.")
    model = load(model_path)
    model.require_one_outcome("umauc evaluate")
    with _recording_warnings() as warnings:
        columns = [checked.label, checked.id_column, checked.weight, *named_columns(checked.by, source.path)]
        file = ScoredFile.read(model, source, columns)
        audit, used, of_learning = _audit(file, checked)
    are_log_odds, groups, picked = model.gives_probabilities, file.groups(), _picked(file, audit, checked)
    area, within = audit.auc(), None if groups is None else audit.auc_within(fold_distinct(groups[used])[0])
    subgroups = read_subgroups(file.table, checked.by, model)[used] if checked.by else None
    result = {
        "format_version": EVALUATION_FORMAT,
        **provenance(model.outcome or checked.label, [source.path, model_path]),
        "rows": len(audit.labels),
        "positives": int(audit.labels.sum()),
        "effective_rows": audit.effective_rows,
        "rate": audit.rate()._asdict(),
        "predicted": audit.mean(stats.expit(audit.scores)) if are_log_odds else None,
        "auc": area.value,
        "interval": area[1:],
        "auc_within_groups": within and within._asdict(),
        "baselines": [] if picked else list(_baselines(file, audit, used)),
        "lift": [] if picked else evaluation.lifts(audit),
        "bands": evaluation.bands(audit, are_log_odds),
        "by": None if subgroups is None else str(subgroups.name),
        "subgroups": [] if subgroups is None else list(evaluation.by_subgroup(audit, subgroups, are_log_odds)),
        "picked": picked,
        "may_count_groups": model.knows_rates and source.group is None,
        "warnings": warnings,
        **of_learning,
    }
    result["verdict"] = evaluation.verdict(result)
    _write(result, stats.roc_points(audit.scores, audit.labels, audit.weights, most=500), checked, file, out)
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


def _audit(file: ScoredFile, checked: Checked) -> tuple[Audit, np.ndarray, Record]:
    """The rows that can test the model, which of the file's they are, and what is known of those that cannot."""
    table = file.table
    outcomes = table.text(checked.label) if checked.label else table.text("file").str.partition("/")[0]
    known, is_positive, doubts = read_outcomes(outcomes, checked.positive, table)
    if not known.all():
        log.warning("%s rows have no outcome, and are left out.", f"{(~known).sum():,}")
    for warning in doubts:
        log.warning("Warning: %s", warning)
    labels = np.zeros(len(known), bool)
    labels[known] = is_positive
    weights, strata = _design(file, checked.weight, known)
    is_learnt, doubt = file.learnt(known, checked.id_column, trust_ids=checked.id_column is not None)
    used = known & ~is_learnt & (weights > 0)
    has_both = 0 < labels[used].sum() < used.sum()
    if is_learnt.any() and (used.sum() < _FEWEST_FRESH or not has_both):
        raise InputError(
            f"The model learnt from the outcomes of {is_learnt.sum():,} of the {known.sum():,} rows of "
            f"{table.source}, so they cannot test it. That takes {_FEWEST_FRESH} other people or more, with both "
            "outcomes: `umauc sample --for audit` chooses them."
        )
    if not has_both:
        raise InputError(f"Of the rows of {table.source} with a weight above 0, some must have each outcome.")
    if is_learnt.any():
        log.warning("%s rows are left out, as the model learnt from their outcomes.", f"{is_learnt.sum():,}")
    if doubt:
        log.warning(
            "Warning: The model learnt from %s true outcomes, and cannot tell whose. The figures are too good unless "
            "these rows are other ones. %s",
            f"{file.model.label_count:,}",
            doubt,
        )
    audit = Audit(file.scores[used].astype(float), labels[used], weights[used], strata[used])
    return audit, used, {"may_be_learnt": doubt is not None, "learnt_rows_left_out": int(is_learnt.sum())}


def _design(file: ScoredFile, weight: str | None, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and strata. In a file from `umauc sample`, those with an outcome stand in for their stratum's others."""
    table, strata = file.table, np.zeros(len(known), int)
    if is_ours := table.has(STRATUM):
        weight = weight or (SPARE_WEIGHT if table.has(SPARE_WEIGHT) else WEIGHT)
        strata = fold_distinct(table.text(STRATUM))[0]
    if (weights := file.weights(weight)) is None:
        return np.ones(len(known)), strata
    everyone, answered = (np.bincount(strata, part)[strata] for part in (weights, weights * known))
    if is_ours and not answered.all():
        log.warning("Warning: some strata of the audit have no outcome, so the figures leave their people out.")
    return weights * everyone / np.where(answered > 0, answered, 1), strata


def _picked(file: ScoredFile, audit: Audit, checked: Checked) -> Record | None:
    """How the rows differ from a random sample, if they do."""
    model, known = file.model, file.model.groups
    is_for_learning = file.table.has(SAMPLED_FOR) and (file.table.text(SAMPLED_FOR) == "learning").any()
    if is_for_learning and checked.is_random:
        raise InputError(f"{file.table.source} was chosen for learning, so it is no --random sample.")
    quantiles = known.quantiles if known and known.quantiles and file.source.group else model.quantiles
    place = None if checked.is_random else evaluation.picked_by_score(audit, quantiles)
    if place is None and not is_for_learning:
        return None
    return {
        "for": "learning" if is_for_learning else "top" if place and place > 0.6 else "score",
        "percentile": None if place is None else 100 * place,
        "overall_rate": float(np.average(known.rates, weights=known.sizes)) if known and known.rates else None,
    }


def _baselines(file: ScoredFile, audit: Audit, used: np.ndarray) -> Iterator[Record]:
    known, groups, encoder = file.model.groups, file.groups(), file.model.encoder
    if known and known.ranks and groups is not None:
        index = known.find(groups[used])
        name = f"the group's {'rate' if known.rates else 'place in the order'} alone"
        name += "" if (is_known := index >= 0).all() else ", where that is known"
        if len(set(audit.labels[is_known])) == 2:
            yield evaluation.against(audit.among(is_known), name, np.array(known.rates or known.ranks)[index])
    if isinstance(encoder, TableEncoder) and (
        best := evaluation.best_column(audit, encoder, np.concatenate(file.chunks)[used])
    ):
        yield evaluation.against(audit, f"the best single column, {best[0]!r}", best[1])


def _write(result: Record, curve: dict[str, list[float]], checked: Checked, file: ScoredFile, out: Path) -> None:
    marks = [
        Mark(band["observed"], band["interval"], band["name"], percent(band["observed"]), band["predicted"] or 0)
        for band in result["bands"]
    ]
    by_band: Plot | Rows = agreement_plot(marks, "Predicted rate", "Observed rate")
    if result["predicted"] is None:
        by_band = Rows(marks, rate_axis(mark.extent[1] for mark in marks), reference=result["rate"]["value"])
    titles = "Negatives picked by mistake", "Positives found"
    points = [Mark(found, x=mistaken) for mistaken, found in zip(curve["fpr"], curve["tpr"], strict=True)]
    page = render_page(
        "evaluation.html",
        r=result,
        headline=evaluation.HEADLINES[result["verdict"]],
        positive=checked.positive,
        top_of_the_list=evaluation.TOP_OF_THE_LIST,
        by_band=by_band,
        roc=Plot(points, rate_axis([1], titles[0]), rate_axis([1], titles[1]), guide=(0, 0, 1, 1), joined=True),
    )
    figure, (axes,) = new_figure()
    axes.plot(curve["fpr"], curve["tpr"], [0, 1], [0, 1], "k:")
    axes.set(xlabel=titles[0], ylabel=titles[1], title=f"AUC {result['auc']:.3f}")
    require_writable(out)
    write_json(out / "evaluation.json", result)
    write_text(out / "evaluation.html", page)
    save_figure(figure, out / "roc.png")
