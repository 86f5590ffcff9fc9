"""`umauc report`: the tables in four formats, with learning curves and ROC plots."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.reporting.figures import learning_panels, roc_panels
from umauc_lightning.reporting.pages import render_page
from umauc_lightning.reporting.style import data_uri, save_figure
from umauc_lightning.reporting.table_formats import latex, markdown, write_cells
from umauc_lightning.reporting.tables import Block, build_blocks
from umauc_lightning.runs.collection import Collection, collect
from umauc_lightning.runs.ledger import ledger_lock, read_ledger, write_ledger
from umauc_lightning.runs.rows import Curve

TITLES = {1: "Table 1: distributions of the priors", 2: "Table 2: bags of unequal size"}
LEGEND = (
    "Each cell is test AUC, mean ± sample standard deviation over n seeds, then the figure in Xie, Liu and Li, "
    "“AUC Optimization from Multiple Unlabeled Datasets” (150 epochs), and ours less theirs."
)
_LONGEST_FILE_NAME = 100
_ALWAYS_WRITTEN = ["report.html", *(f"table{number}.{kind}" for number in TITLES for kind in ("md", "tex", "csv"))]


def build_report(sources: Sequence[Path], out: Path, lasting_table: Path | None = None) -> Collection:
    """Write the report into ``out``, and add its runs to ``lasting_table``. No other input is written to."""
    inputs = [*sources, lasting_table] if lasting_table else sources
    for name in _ALWAYS_WRITTEN:
        if _is_among(out / name, inputs):
            raise InputError(f"The report would replace its input {out / name}. Rename it, or name another --out.")
    found = _add_to_table(lasting_table, sources) if lasting_table else _finished_runs(sources)
    own_table = out / "runs.csv"
    if _is_among(own_table, sources):
        found.notes.append(f"{own_table} is an input, so the report wrote no table of runs of its own.")
    elif not _is_among(own_table, inputs):
        _write_own_table(own_table, found)
    _write_pages(found, out)
    return found


def _is_among(path: Path, others: Sequence[Path]) -> bool:
    """By whatever name or link either is given."""
    return any(
        path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()
        for other in others
    )


def _finished_runs(sources: Sequence[Path]) -> Collection:
    found = collect(sources)
    where = ", ".join(map(str, sources))
    if not found.rows and found.validation_runs:
        problem = (
            f"Every finished run in {where} was scored on validation images (score_on=validation), and a report "
            "shows test AUC only. `umauc status` lists their validation AUCs."
        )
        raise InputError("\n".join([problem, *found.notes]))
    if not found.rows:
        raise InputError("\n".join([f"There is no finished run in {where}.", *found.notes]))
    found.notes += [f"Skipped {folder.path}: it was scored on validation images." for folder in found.validation_runs]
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
    blocks = build_blocks(found.rows)
    for number, title in TITLES.items():
        own = [block for block in blocks if block.table == number]
        write_text(out / f"table{number}.md", "\n\n".join([f"# {title}", LEGEND, *map(markdown, own)]) + "\n")
        write_text(out / f"table{number}.tex", "\n\n".join(["% Needs the booktabs package.", *map(latex, own)]) + "\n")
        write_cells(out / f"table{number}.csv", own)
    sections = []
    for index, block in enumerate(blocks, 1):
        figures = _figures(block)
        for caption, figure in figures.items():
            name = re.sub(r"\W+", "-", f"{caption} {index} {block.setting}".lower())[:_LONGEST_FILE_NAME]
            save_figure(figure, out / f"{name}.png")
        sections.append((block, {caption: data_uri(figure) for caption, figure in figures.items()}))
    page = render_page(
        "results.html", titles=TITLES, legend=LEGEND, sections=sections, notes=found.notes, run_count=len(found.rows)
    )
    write_text(out / "report.html", page)


def _figures(block: Block) -> dict[str, Figure]:
    learning: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    roc: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(block.cells, key=lambda cell: (cell.place.m, cell.place.prior, cell.place.sizes, cell.label)):
        title = f"m = {cell.place.m}, {cell.place.prior}"
        if block.table == 2:
            title += f", {cell.place.sizes}"
        for run in cell.runs:
            if run.learning_curve:
                learning[title][cell.label].append(run.learning_curve)
            if run.roc:
                roc[title][cell.label].append(run.roc)
    figures = {}
    if learning:
        figures["Learning curves"] = learning_panels(learning)
    if roc:
        figures["ROC"] = roc_panels(roc)
    return figures
