"""`umauc fit`: read the files, call the estimator, say what it understood, and save."""

import logging
from pathlib import Path
from typing import Any

import pyarrow as pa

from umauc_lightning.analyst.inputs.further_files import Further, add_further
from umauc_lightning.analyst.inputs.intake import Request, take_in
from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.analyst.ranker import UmAUCRanker
from umauc_lightning.errors import listing
from umauc_lightning.files import require_writable
from umauc_lightning.model.folder import require_replaceable
from umauc_lightning.model.images import ImageEncoder
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)
_MOST_COLUMNS_LISTED = 40
_GROUPS_SHOWN_AT_EACH_END = 3


def fit_files(
    request: Request, ranker: UmAUCRanker, out: Path, overwrite: bool = False, further: Further | None = None
) -> dict[str, Any]:
    """Returns the contents of ``summary.json``."""
    require_replaceable(out, overwrite)
    require_writable(out.resolve().parent)
    sample = take_in(request)
    _announce_groups(sample.groups)
    sample = add_further(sample, further or Further(), request)
    if isinstance(sample.rows, list):
        for setting in ("exclude", "include", "categorical", "numeric", "text", "groups_span"):
            flags = filter(None, getattr(ranker, setting) or ())
            ranker.set_params(**{setting: [name for flag in flags for name in sample.rows[0].split(flag)]})
    prepared = ranker.prepare(sample)
    del sample  # The cells as text take more memory than training does,
    pa.default_memory_pool().release_unused()  # and pyarrow would keep it.
    _announce_columns(prepared)
    ranker.fit_prepared(prepared, must_check=True)
    assert ranker.summary_ is not None
    require_replaceable(out, overwrite)  # Training took a while.
    ranker.save(out, overwrite)
    return ranker.summary_


def _announce_groups(groups: Groups) -> None:
    log.info("Read %s rows in %s groups that the order ranks.", f"{len(groups.of_row):,}", f"{len(groups.names):,}")
    shown = [f"{name} ({entry})" for name, entry in zip(groups.names, groups.entries, strict=True)]
    for label, end, inwards in (("Highest", 0, shown), ("Lowest", -1, shown[::-1])):
        ties = int((groups.bag_of_group == groups.bag_of_group[end]).sum()) - 1
        tied = f", tied with {ties} more" if ties else ""
        following = inwards[1 : min(_GROUPS_SHOWN_AT_EACH_END, len(shown) // 2)]
        log.info("%s rate: %s%s", label, inwards[0] + tied, f"; then {', '.join(following)}" if following else "")
    if groups.rates is not None:
        log.info("Over all the rows, the rates come to %s.", percent(groups.rates[groups.of_row].mean()))


def _announce_columns(prepared: Prepared) -> None:
    encoder = prepared.encoder
    if isinstance(encoder, TableEncoder):
        for kind, label in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories"), ("text", "Text")):
            if names := [feature.name for feature in encoder.features if feature.kind == kind]:
                log.info("%s: %s", label, listing(names, _MOST_COLUMNS_LISTED))
    elif isinstance(encoder, ImageEncoder):
        log.info("Images: %d×%d, %d channels", encoder.height, encoder.width, encoder.channels)
    for name, reason in list(prepared.left_out.items())[:_MOST_COLUMNS_LISTED]:
        log.info("Left out %r: %s.", name, reason)
    for warning in prepared.warnings:
        log.warning("Warning: %s", warning)
