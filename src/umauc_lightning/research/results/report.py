"""`umauc report`: the tables in four formats, with learning curves and ROC plots."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.pages.rendering import render_page
from umauc_lightning.pages.style import data_uri, save_figure
from umauc_lightning.research.records.collection import Collection, collect
from umauc_lightning.research.records.ledger import ledger_lock, read_ledger, write_ledger
from umauc_lightning.research.records.rows import Curve, Row
from umauc_lightning.research.results.cells import Cell, build_cells, write_cells
from umauc_lightning.research.results.figures import learning_panels, roc_panels
from umauc_lightning.research.results.grid import LATEX_NEEDS, Grid, latex, markdown
from umauc_lightning.research.results.names import rank
from umauc_lightning.research.results.tables import method_name, other_settings, paper_table

_TITLES = {"table1": "Table 1", "table2": "Table 2", "other_settings": "Other settings"}
_LEGEND = (
    "Under an AUC stand the figure in Xie, Liu and Li, “AUC Optimization from Multiple Unlabeled Datasets” "
    "(150 epochs), where they have one, and ours less theirs."
)
_EMPTY = "No run belongs here."
_LONGEST_FILE_NAME = 100
_ALWAYS_WRITTEN = [
    "report.html",
    "table1.csv",
    "table2.csv",
    *(f"{n}.{kind}" for n in _TITLES for kind in ("md", "tex")),
]


def build_report(
    sources: Sequence[Path], out: Path, lasting_table: Path | None, captioned: Callable[[Row], Row]
) -> Collection:
    """Write the report into ``out``, and add its runs to ``lasting_table``. No other input is written to.

    Args:
        captioned: gives a row the ``variant`` that it is shown with.
    """
    inputs = [*sources, lasting_table] if lasting_table else sources
    for name in _ALWAYS_WRITTEN:
        if is_among(out / name, inputs):
            raise InputError(f"The report would replace its input {out / name}. Rename it, or name another --out.")
    found = _add_to_table(lasting_table, sources) if lasting_table else _finished_runs(sources)
    own_table = out / "runs.csv"
    if is_among(own_table, sources):
        found.notes.append(f"{own_table} is an input, so the report wrote no table of runs of its own.")
    elif not is_among(own_table, inputs):
        _write_own_table(own_table, found)
    _write_pages(replace(found, rows=list(map(captioned, found.rows))), out)
    return found


def is_among(path: Path, others: Sequence[Path]) -> bool:
    """By whatever name or link either is given."""
    return any(
        path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()
        for other in others
    )


def _finished_runs(sources: Sequence[Path]) -> Collection:
    found = collect(sources)
    where = ", ".join(map(str, sources))
    if not found.rows and found.validation_rows:
        problem = (
            f"Every finished run in {where} was scored on validation samples (score_on=validation), and a report "
            "shows test AUC only. `umauc compare` shows theirs."
        )
        raise InputError("\n".join([problem, *found.notes]))
    if not found.rows:
        raise InputError("\n".join([f"There is no finished run in {where}.", *found.notes]))
    if found.validation_rows:
        found.notes.append(f"Skipped {len(found.validation_rows)} runs that were scored on validation samples.")
    return found


def _add_to_table(table: Path, sources: Sequence[Path]) -> Collection:
    with ledger_lock(table):
        if table.exists():
            damage: list[str] = []
            read_ledger(table, damage)
            if damage:
                raise InputError(f"Rewriting {table} would lose part of it; mend it first. {damage[0]}")
            sources = [table, *sources]
        found = _finished_runs(sources)
        if backup := write_ledger(table, found.rows):
            found.notes.append(f"The lines of {table} that changed are kept, as they were, in {backup}.")
    return found


def _write_own_table(table: Path, found: Collection) -> None:
    with ledger_lock(table):
        try:
            earlier = read_ledger(table, []) if table.is_file() else []
        except InputError as error:
            raise InputError(f"{error} It is in the way of the report: move it, or name another --out.") from error
        backup = write_ledger(table, found.rows)
    if gone := {row.identity for row in earlier} - {row.identity for row in found.rows}:
        found.notes.append(f"{len(gone)} runs of an earlier report are not in this one; their rows are in {backup}.")
    elif backup:
        found.notes.append(f"The lines of {table} that changed are kept, as they were, in {backup}.")


def _write_pages(found: Collection, out: Path) -> None:
    require_writable(out)
    cells, sections = build_cells(found.rows), []
    for number in (1, 2):
        own = [cell for cell in cells if cell.place.table == number]
        write_cells(out / f"table{number}.csv", own)
        shown = [cell for cell in own if not cell.is_apart]
        sections.append(_write_section(out, f"table{number}", paper_table(number, shown) if shown else None, shown))
    apart = [cell for cell in cells if cell.is_apart]
    sections.append(_write_section(out, "other_settings", other_settings(cells) if apart else None, apart))
    legend = _LEGEND if any(cell.paper for cell in cells) else ""
    values = {"legend": legend, "empty": _EMPTY, "notes": found.notes, "run_count": len(found.rows)}
    write_text(out / "report.html", render_page("results.html", sections=sections, **values))


def _write_section(out: Path, name: str, grid: Grid | None, cells: Sequence[Cell]) -> tuple[str, Grid | None, dict]:
    """Returns its title, its table and its images, for the page."""
    parts = [_EMPTY] if grid is None else [markdown(grid)]
    parts += [_LEGEND] if any(cell.paper for cell in cells) else []
    write_text(out / f"{name}.md", "\n\n".join([f"# {_TITLES[name]}", *parts]) + "\n")
    write_text(out / f"{name}.tex", f"% {_EMPTY}\n" if grid is None else f"{LATEX_NEEDS}\n{latex(grid, name)}\n")
    images, by_subject = {}, defaultdict(list)
    for cell in cells:
        by_subject[_subject(cell)].append(cell)
    for index, (subject, members) in enumerate(sorted(by_subject.items()), 1):
        for kind, figure in _figures(members).items():
            stem = re.sub(r"\W+", "-", f"{kind} {name} {index} {subject}".lower())[:_LONGEST_FILE_NAME]
            save_figure(figure, out / f"{stem}.png")
            images[f"{kind} on {subject}"] = data_uri(out / f"{stem}.png")
    return _TITLES[name], grid, images


def _subject(cell: Cell) -> str:
    setting = cell.setting
    apart = [setting.backbone, f"{setting.epochs} epochs", setting.variant] if cell.is_apart else []
    return ", ".join(filter(None, [cell.place.dataset, *apart]))


def _figures(cells: Sequence[Cell]) -> dict[str, Figure]:
    learning: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    roc: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(cells, key=lambda cell: (*map(rank, cell.place), cell.setting)):
        title = f"m = {cell.place.m}, {cell.place.prior}"
        if cell.place.table == 2:
            title += f", {cell.place.sizes}"
        for run in cell.runs:
            if run.learning_curve:
                learning[title][method_name(cell)].append(run.learning_curve)
            if run.roc:
                roc[title][method_name(cell)].append(run.roc)
    figures = {}
    if learning:
        figures["Learning curves"] = learning_panels(learning)
    if roc:
        figures["ROC"] = roc_panels(roc)
    return figures
