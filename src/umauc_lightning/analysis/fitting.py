"""`umauc fit`: read the files, call the estimator, say what it understood, and save."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from umauc_lightning.analysis.intake import Request, take_in
from umauc_lightning.data.encoders import ImageEncoder
from umauc_lightning.data.sample import Groups
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.errors import listing
from umauc_lightning.estimator import UmAUCRanker
from umauc_lightning.files import require_writable
from umauc_lightning.model import require_replaceable
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.pipeline.preparation import Prepared
from umauc_lightning.readers.table import Table

log = logging.getLogger(__name__)
_MOST_COLUMNS_LISTED = 40


def fit_files(request: Request, ranker: UmAUCRanker, out: Path, overwrite: bool = False) -> dict[str, Any]:
    """Returns the contents of ``summary.json``."""
    require_replaceable(out, overwrite)
    require_writable(out.resolve().parent)
    if ranker.backbone is not None:  # Image files are read at the size that the network was trained on.
        side = build_extractor(ranker.backbone).side
        request = replace(request, image_size=request.image_size or side, colour=True)
    sample = take_in(request)
    _announce_groups(sample.groups)
    if isinstance(sample.rows, list):
        for setting in ("exclude", "include", "categorical"):
            ranker.set_params(**{setting: _split_at_commas(getattr(ranker, setting) or (), sample.rows[0])})
    prepared = ranker.prepare(sample)
    del sample  # The cells as text take more memory than training does.
    _announce_columns(prepared)
    ranker.fit_prepared(prepared, must_check=True)
    assert ranker.summary_ is not None
    require_replaceable(out, overwrite)  # Training took a while.
    ranker.save(out, overwrite)
    return ranker.summary_


def _split_at_commas(flags: Sequence[str], table: Table) -> list[str]:
    """A flag may list several columns, unless the commas are part of one's name."""
    return [name for flag in filter(None, flags) for name in ([flag] if table.has(flag) else flag.split(","))]


def _announce_groups(groups: Groups) -> None:
    log.info("Read %s rows in %s groups.", f"{len(groups.of_row):,}", f"{len(groups.names):,}")
    for label, end in (("Highest", 0), ("Lowest", -1)):
        ties = int((groups.bag_of_group == groups.bag_of_group[end]).sum()) - 1
        tied = f", tied with {ties} more" if ties else ""
        log.info("%s rate: %s (%s)%s", label, groups.names[end], groups.entries[end], tied)


def _announce_columns(prepared: Prepared) -> None:
    encoder = prepared.encoder
    if isinstance(encoder, TableEncoder):
        for kind, label in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories")):
            if names := [feature.name for feature in encoder.features if feature.kind == kind]:
                log.info("%s: %s", label, listing(names, _MOST_COLUMNS_LISTED))
    elif isinstance(encoder, ImageEncoder):
        log.info("Images: %d×%d, %d channels", encoder.height, encoder.width, encoder.channels)
    for name, reason in list(prepared.left_out.items())[:_MOST_COLUMNS_LISTED]:
        log.info("Left out %r: %s.", name, reason)
    for warning in prepared.warnings:
        log.warning("Warning: %s", warning)
