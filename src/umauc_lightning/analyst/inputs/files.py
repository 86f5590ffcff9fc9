"""The files of `umauc fit`: read the data and the order, join them, and add what more is known."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.evidence import require_weights
from umauc_lightning.analyst.inputs.grouped import Grouped, read_grouped
from umauc_lightning.analyst.inputs.ranking import Order, Ranking, read_ranking
from umauc_lightning.analyst.inputs.rates import as_shares, is_measure, read_rates, stated_totals
from umauc_lightning.analyst.inputs.sample import SAMPLED_FOR, Groups, KnownDirection, Sample
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import read_columns, read_outcomes
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.keys import nearest
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.numbers import contradicts_decimal_flag
from umauc_lightning.tables.table import Conventions, Table, require_known_codes
from umauc_lightning.tables.table_files import read_table
from umauc_lightning.tables.text import fold_distinct, without_padding
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)


_GROUPS_SHOWN_AT_EACH_END, _MOST_FILES_NAMED = 3, 20


@dataclass(frozen=True)
class Files:
    """The files, and the flags of `umauc fit` that say how to read them.

    Attributes:
        expected: more names of columns, which help to find the header.
        label: a column of the data, or of the files ``labels``.
    """

    data: Sequence[Path]
    order: Order
    group: str | None = None
    id_column: str | None = None
    expected: Sequence[str] = ()
    drop_unmatched: bool = False
    conventions: Conventions = field(default_factory=Conventions)
    label: str | None = None
    positive: str | None = None
    labels: Sequence[Path] = ()
    breakdowns: Sequence[Path] = ()
    weight: str | None = None
    rises: Sequence[str] = ()
    falls: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.label is None and (self.labels or self.positive is not None):
            raise InputError("Say which column holds the true outcomes, with --label.")
        if self.label is not None and self.positive is None:
            raise InputError("Say which outcome counts as positive, with --positive.")
        if self.labels and self.id_column is None:
            raise InputError("--labels is joined to the data by an id. Name its column with --id.")
        if absent := [path for path in (*self.labels, *self.breakdowns) if not path.is_file()]:
            raise InputError(f"{absent[0]} does not exist, or is no file.")

    def read(self) -> Sample:
        """It logs what it understood."""
        sample = _read_rows_and_order(self)
        _announce(sample.groups)
        sample = replace(
            sample, files=[*self.data[:_MOST_FILES_NAMED], self.order.path, *self.labels, *self.breakdowns]
        )
        if self.label or self.weight or self.breakdowns or self.rises or self.falls:
            sample = _with_further_evidence(sample, self)
        if (rates := sample.groups.rates) is not None:
            weights = None if sample.weights is None else require_weights(sample.weights)
            overall = np.average(rates[sample.groups.of_row], weights=weights)
            log.info("Over all the rows, the rates come to %s.", percent(overall))
        return sample


def _read_rows_and_order(files: Files) -> Sample:
    expected = [*filter(None, [files.id_column]), *files.expected]
    given = replace(files.conventions, shared=True)
    data = read_grouped(files.data, files.group, given, expected, files.order.path)
    if given.sheet and not any(table.conventions.sheet for table in data.tables):  # Then it can only be the order's.
        if files.order.sheet:
            raise InputError(f"--sheet {given.sheet!r} is for the data, which is no workbook.")
        files = replace(files, order=replace(files.order, sheet=given.sheet))
    has_columns = bool(data.tables) and not data.from_arrays  # An array's groups and ids are other arrays.
    data.tables = [table.written(missing=files.conventions.missing) for table in data.tables]  # For arrays too.
    group, names, ranking = _joined(data, files)
    if not any(ranking.shown) and any(name in data.tables[0].labels for name in data.key):
        group, names, ranking = _joined(data.by_codes(), files)
    require_known_codes(files.conventions, [*data.tables, ranking.table])
    is_ranked = np.isfinite(ranking.values)[group]
    warnings = _check_match(ranking, names, is_ranked, files)
    if data.key and not files.order.as_is:
        _check_places(data, group, names, ranking.table)
    if not is_ranked.all():
        data, group = data.subset(is_ranked), group[is_ranked]
    rates = ranking.values if files.order.of else None
    groups = Groups.ordered(group, names, ranking.shown, ranking.values, rates, ranking.totals)
    groups = replace(groups, header=",".join(data.key) or None)
    _check_groups(groups, files.order.path)
    rows: np.ndarray | ImagePaths | list[Table]
    if data.image_files:
        rows = ImagePaths(data.image_files)
    else:
        rows = [_freed_of_the_orders_mark(table, ranking) for table in data.tables] or np.asarray(data.images)
    return Sample(
        rows=rows,
        groups=groups,
        group_columns=data.key,
        id_column=files.id_column if has_columns else None,
        warnings=warnings,
    )


def _joined(data: Grouped, files: Files) -> tuple[np.ndarray, list[str], Ranking]:
    """Each row's group, the groups' names, and what the order says of them."""
    group, _, names = fold_distinct(data.group)
    return group, names, read_ranking(files.order, names, np.bincount(group), data, files.conventions)


def _freed_of_the_orders_mark(table: Table, ranking: Ranking) -> Table:
    """``--decimal`` may be meant for the order, and is then not forced on data that plainly has the other mark."""
    settles_the_order = any(re.search(r"\d[.,]\d{3}\b", entry) for entry in ranking.shown)
    if (
        ranking.table.conventions.decimal
        and settles_the_order
        and contradicts_decimal_flag(table, list(table.frame.columns))
    ):
        log.info("--decimal holds for %s alone: %s has the other mark.", ranking.table.source, table.source)
        return table.written(decimal=None)
    return table


def _check_match(ranking: Ranking, names: list[str], is_ranked: np.ndarray, files: Files) -> list[str]:
    path = files.order.path
    unlisted = [name for name, entry in zip(names, ranking.shown, strict=True) if not entry]
    unrated = [
        f"{name} ({entry})"
        for name, entry, value in zip(names, ranking.shown, ranking.values, strict=True)
        if entry and np.isnan(value)
    ]
    lines = [f"In the data but not in {path}: {listing(unlisted, 20)}."] if unlisted else []
    lines += [f"In {path} but not in the data: {listing(ranking.absent, 20)}."] if ranking.absent else []
    lines += [f"{path} has no rate or rank for {listing(unrated, 20)}."] if unrated else []
    lines += [
        f"Nearest to {name!r}: {listing(near)}." for name in unlisted[:5] if (near := nearest(name, ranking.absent))
    ]
    if not lines:
        return []
    problem = "\n".join(lines)
    if len(unlisted) == len(names):
        raise InputError(
            f"No group is on both sides.\n{problem}\nOne of the order's columns must name them as the data does. "
            f"It has {listing(ranking.table.frame, 20)}; --order-group chooses a column, and --order-sheet a sheet."
        )
    dropped = f"{int((~is_ranked).sum()):,}"
    if not files.drop_unmatched or not is_ranked.any():
        cost = f"would drop {dropped} of {len(is_ranked):,} rows" if not is_ranked.all() else "loses no row of the data"
        later = " `umauc estimate` can then estimate the missing rates." if unrated and files.order.of else ""
        raise InputError(
            f"Some groups are on one side only.\n{problem}\nMend that, or pass --drop-unmatched, which {cost}.{later}"
        )
    return [f"Groups on one side only were dropped, with {dropped} rows. {' '.join(lines)}"]


def _check_places(data: Grouped, group: np.ndarray, names: list[str], order: Table) -> None:
    """Where both files give the state, a county must not take the rate of its namesake in another."""
    for name in order.frame:
        if len(data.tables[0].named(name)) != 1 or data.tables[0].column(name).name in data.key:
            continue
        ours = pd.concat([table.text(name) for table in data.tables]).str.lower().to_numpy()
        theirs = order.text(name).str.lower()
        agrees = pd.Series(ours == theirs.reindex(group, fill_value="").to_numpy()).groupby(group).mean()[theirs.index]
        # Only values that the data has too, so that another spelling is no other place.
        elsewhere = agrees.index[(agrees == 0) & theirs.isin(set(ours) - {""})].intersection(group[ours != ""])
        if len(elsewhere) and (agrees == 1).mean() > 0.5:
            raise InputError(
                f"The groups {listing(names[index] for index in elsewhere)} have another {name!r} in {order.source}. "
                f"If they are namesakes, pass --group {','.join([*data.key, name])!r}. If not, pass --as-is."
            )


def _check_groups(groups: Groups, order: Path) -> None:
    names = listing(groups.names)
    if len(groups.names) < 2:
        raise InputError(f"There is only one group, {names}; ranking needs at least two.")
    if not groups.bag_of_group.any():
        raise InputError(f"All the groups have an equal rank in {order} ({names}), so it gives no order.")


def _announce(groups: Groups) -> None:
    log.info("Read %s rows in %s groups that the order ranks.", f"{len(groups.of_row):,}", f"{len(groups.names):,}")
    shown = [f"{name} ({entry})" for name, entry in zip(groups.names, groups.entries, strict=True)]
    for label, end, inwards in (("Highest", 0, shown), ("Lowest", -1, shown[::-1])):
        ties = int((groups.bag_of_group == groups.bag_of_group[end]).sum()) - 1
        tied = f", tied with {ties} more" if ties else ""
        following = inwards[1 : min(_GROUPS_SHOWN_AT_EACH_END, len(shown) // 2)]
        log.info("%s rate: %s%s", label, inwards[0] + tied, f"; then {', '.join(following)}" if following else "")


def _with_further_evidence(sample: Sample, files: Files) -> Sample:
    if not isinstance(parts := sample.rows, list):
        raise InputError(
            "--label, --breakdown, --rises, --falls and --weight go with tables. For images, Python takes labels."
        )
    first, conventions = parts[0], replace(files.conventions, delimiter=None, sheet=None, shared=True)
    spent = [str(first.column(files.weight).name)] if files.weight else []
    weights = read_columns(parts, spent, numeric=spent)[0][0].values if spent else None
    labels, are_chosen = None, False
    warnings: list[str] = []
    if files.label is not None and files.positive is not None:
        if files.labels:
            labels, are_chosen, warnings = _joined_labels(parts, files, conventions)
        else:
            labels, warnings = _as_labels(pd.concat([part.text(files.label) for part in parts]), files.positive, first)
        spent += first.named(files.label)
        log.info("True outcomes: %d rows, of which %d are positive.", np.isfinite(labels).sum(), np.nansum(labels))
    breakdowns = {}
    for path in files.breakdowns:
        name, rates = _read_breakdown(path, first, files.order, conventions, sample.groups.rates)
        if name in breakdowns:
            raise InputError(f"{path} is a second breakdown by {name!r}. Give one for each column.")
        breakdowns[name] = rates
        log.info("Rates by %r: %s", name, listing(f"{level} {percent(rate)}" for level, rate in rates.items()))
    signed = ((1, files.rises), (-1, files.falls))
    return replace(
        sample,
        labels=labels,
        labels_are_chosen=are_chosen,
        weights=weights,
        weight_column=spent[0] if files.weight else None,
        breakdowns=breakdowns,
        directions=[one for sign, flags in signed for flag in flags for one in _directions(flag, sign, first)],
        spent_columns=spent,
        warnings=sample.warnings + warnings,
    )


def _directions(flag: str, sign: int, table: Table) -> list[KnownDirection]:
    """COLUMN=LEVEL, or one or more columns. A column's own name may hold an equals sign."""
    column, equals, level = flag.partition("=")
    if equals and not table.has(flag):
        return [KnownDirection(column, level, sign)]
    return [KnownDirection(name, None, sign) for name in table.split(flag)]


def _as_labels(outcomes: pd.Series, positive: str, table: Table) -> tuple[np.ndarray, list[str]]:
    known, is_positive, warnings = read_outcomes(outcomes, positive, table)
    labels = np.full(len(known), np.nan)
    labels[known] = is_positive
    return labels, warnings


def _joined_labels(parts: list[Table], files: Files, conventions: Conventions) -> tuple[np.ndarray, bool, list[str]]:
    """Each row's label, whether `umauc sample` chose any of them, and warnings."""
    label, positive, id_column = str(files.label), str(files.positive), str(files.id_column)
    tables = [read_table(path, conventions, Hints(columns=[id_column, label])) for path in files.labels]
    table = replace(tables[0], source=" and ".join(one.source for one in tables))
    outcomes, warnings = _as_labels(pd.concat([one.text(label) for one in tables]), positive, table)
    written = pd.concat([one.text(id_column) for one in tables])[~np.isnan(outcomes)]
    outcomes = outcomes[~np.isnan(outcomes)]
    ours, theirs = pd.concat([part.text(id_column) for part in parts]), written
    if not theirs.isin(ours).all():
        ours, theirs = ours.map(without_padding), theirs.map(without_padding)
    by_id = pd.Series(outcomes).groupby(theirs.to_numpy())
    if (conflicts := (by_id.transform("nunique") > 1).to_numpy()).any():
        raise InputError(f"{table.culprits(written, conflicts)} are ids with both outcomes.")
    if (unknown := ~theirs.isin(ours) | (theirs == "")).any():
        problem = f"{table.culprits(written, unknown)}: no row of the data has such an id."
        if not files.drop_unmatched:
            raise InputError(f"{problem} Mend that, or pass --drop-unmatched.")
        log.warning("%s", problem)  # Only here: the warnings are stored, and must quote no id.
        warnings.append(f"{unknown.sum():,} labels have an id that no row has, and are dropped.")
    if (shared := ~unknown & theirs.isin(ours[ours.duplicated()])).any():
        raise InputError(f"{table.culprits(written, shared)}: several rows of the data have such an id.")
    labels = by_id.first().drop("", errors="ignore").reindex(ours.to_numpy()).to_numpy(float)
    return labels, any(one.has(SAMPLED_FOR) for one in tables), warnings


def _read_breakdown(
    path: Path, data: Table, order: Order, conventions: Conventions, group_rates: np.ndarray | None
) -> tuple[str, dict[str, float]]:
    """The column of ``data`` that the file's header names first, and each level's rate. Empty rates are skipped."""
    table = read_table(path, conventions, Hints(columns=list(data.frame.columns)))
    name = next((name for name in table.frame.columns if data.has(name)), None) if table.has_header else None
    if name is None:
        raise InputError(f"{path}: its header must name the column that the rates are by: {listing(data.frame, 20)}.")
    levels = table.text(name)
    if (repeated := levels.duplicated()).any():
        raise InputError(f"{table.culprits(levels, repeated)} is there twice. A breakdown is by one column.")
    rates = _rates(table, [other for other in table.frame if other != name], order, group_rates)
    return str(data.column(name).name), pd.Series(rates, levels).dropna().to_dict()


def _rates(table: Table, others: list[str], order: Order, group_rates: np.ndarray | None) -> np.ndarray:
    """Shares; percentages; counts beside their totals; or numbers out of the order's ``--of``."""
    measures = [name for name in others if is_measure(table.frame[name])]
    chosen, totals = (table.named(flag) if flag else [] for flag in (order.by, order.of))
    if len(candidates := chosen or [name for name in measures if name not in totals]) != 1:
        wanted = "one column of rates, or counts and totals under the names that --by and --of give"
        raise InputError(f"{table.source} must have {wanted}; it has {listing(measures) or 'no numbers'}.")
    values = read_rates(table, name := candidates[0])
    of: float | str = min(stated_totals(table, name, with_captions=not totals), default=0)
    if not of and totals and (chosen or not order.by):
        of = totals[0]
    elif not of and order.of and order.of.isdigit() and group_rates is not None:
        # 0.4 may be a share, or 0.4 per 100. The groups' own rates tell which.
        is_no_share = (values > 1).any() or pd.Series(values).mean() > np.sqrt(int(order.of)) * group_rates.mean()
        of = int(order.of) if is_no_share else 1
    if of in (0, 1) and (values > 1).any():
        raise InputError(f"{table.culprits(table.frame[name], values > 1)} is no share. Write 0.38 or 38%.")
    return as_shares(table, name, values, of or 1)[0]
