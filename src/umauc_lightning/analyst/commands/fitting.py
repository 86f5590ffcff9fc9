"""`umauc fit`: call the ranker on the files, save its model, and say what it found."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from umauc_lightning.analyst.inputs.files import Files
from umauc_lightning.analyst.ranker import UmAUCRanker
from umauc_lightning.files import require_writable
from umauc_lightning.model.folder import require_replaceable
from umauc_lightning.wording import with_interval

_FINDINGS = {
    "signal": "there is a signal.",
    "not_shown": "no evidence of signal yet. Do not rely on these scores without more evidence.",
    "poor": "the scores are shown to be poor. Do not use them.",
}


def fit_files(files: Files, ranker: UmAUCRanker, out: Path, overwrite: bool = False) -> dict[str, Any]:
    """Returns the contents of ``summary.json``."""
    require_replaceable(out, overwrite)
    require_writable(out.resolve().parent)
    summary = ranker.fit(files).summary_
    assert summary is not None
    require_replaceable(out, overwrite)  # Learning took a while.
    ranker.save(out, overwrite)
    return summary


def conclusion(summary: dict[str, Any]) -> Iterator[str]:
    knows = summary["knows"]
    yield f"Verdict: {_FINDINGS[summary['finding']]}"
    yield summary["reason"]
    if checked := summary["with_labels"]:
        whom = "chosen rows, which are no random sample" if knows["chosen_labels"] else "labelled rows"
        yield f"Cross-validated true AUC among the {whom}: {with_interval(**checked['model'])}."
        if (alone := checked["labels_alone"]) and (column := checked["best_column"]):
            best = f"{column['column']!r}, {column['auc']:.3f}"
            yield f"The labels alone give {alone['auc']:.3f}, and the best single column, {best}."
    if summary["bag_order_auc"] is not None:
        source = ", from the groups alone" if knows["labels"] or knows["breakdowns"] or knows["directions"] else ""
        whom = ", on people whose outcomes it has not seen" if knows["labels"] else ""
        auc = with_interval(summary["bag_order_auc"], summary["interval"])
        yield f"Held-out group-order AUC{source}: {auc}; chance is 0.5."
        yield f"That is how well the score follows your order. For how well it ranks individuals: umauc evaluate{whom}"
    yield f"What would help most: {summary['advice'][0]['text']}"
    yield from (f"Caution: {caution}" for caution in summary["cautions"])
