"""`umauc report`: the tables in four formats, with learning curves and ROC plots."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from tabulate import tabulate

from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.reporting.figures import Curve, curve_panels, roc_panels
from umauc_lightning.reporting.pages import render_page
from umauc_lightning.reporting.style import data_uri, save_figure
from umauc_lightning.reporting.tables import Block, Place, build_blocks
from umauc_lightning.runs.ledger import Row, read_ledger, write_ledger
from umauc_lightning.spreadsheet import write_csv

TITLES = {1: "Table 1: distributions of the priors", 2: "Table 2: bags of unequal size"}
LEGEND = (
    "Each cell is test AUC, mean ± sample standard deviation over n seeds, then the figure in Xie, Liu and Li, "
    "“AUC Optimization from Multiple Unlabeled Datasets” (150 epochs), and ours less theirs."
)
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"} | {"<": "$<$", ">": "$>$", "[": "{[}", "]": "{]}"}


def write_report(rows: Sequence[Row], notes: list[str], out: Path) -> None:
    """Adds to ``notes`` whatever it has to leave out."""
    require_writable(out)
    blocks = build_blocks(rows)
    for number, title in TITLES.items():
        own = [block for block in blocks if block.table == number]
        write_text(out / f"table{number}.md", "\n\n".join([f"# {title}", LEGEND, *map(markdown, own)]) + "\n")
        write_text(out / f"table{number}.tex", "\n\n".join(["% Needs the booktabs package.", *map(_latex, own)]) + "\n")
        _write_cells(out / f"table{number}.csv", own)
    sections = []
    for index, block in enumerate(blocks, 1):
        figures = _figures(block, notes)
        for caption, figure in figures.items():
            name = re.sub(r"\W+", "-", f"{caption} {index} {block.setting}".lower())[:100]
            save_figure(figure, out / f"{name}.png")
        sections.append((block, {caption: data_uri(figure) for caption, figure in figures.items()}))
    _keep_rows_about_to_go(out / "runs.csv", rows, notes)
    write_ledger(out / "runs.csv", rows)
    page = render_page(
        "results.html", titles=TITLES, legend=LEGEND, sections=sections, notes=notes, run_count=len(rows)
    )
    write_text(out / "report.html", page)


def markdown(block: Block) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\|*`<>\[\]])", r"\\\1", text)

    header, body = block.grid()
    cells = [["<br>".join(map(escape, lines)) for lines in row] for row in body]
    table = tabulate(cells, list(map(escape, header)), "github", disable_numparse=True)
    return f"## {escape(str(block.setting))}\n\n{table}"


def _latex(block: Block) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    header, body = block.grid()
    cells = [[r"\shortstack[l]{" + r"\\".join(map(escape, lines)) + "}" for lines in row] for row in body]
    rows = [" & ".join(row) + r" \\" for row in [list(map(escape, header)), *cells]]
    caption = escape(f"Test AUC on {block.setting}: mean ± sd over n seeds, the paper's figure, and the difference.")
    return "\n".join(
        [
            rf"\begin{{table*}}\centering\scriptsize\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule"),
            r"\end{tabular}\end{table*}",
        ]
    )


def _write_cells(path: Path, blocks: Sequence[Block]) -> None:
    header = [*Place._fields, "backbone", "epochs", "variant", "settings", "data", "oracle", "seeds"]
    lines = []
    for block in blocks:
        for cell in block.cells:
            first = cell.runs[0] if cell.runs else None
            pooled_by = (first.key.settings, first.data, first.oracle) if first else (None, None, None)
            figures = [cell.mean, cell.sd, *(cell.paper or (None, None)), cell.difference]
            rounded = [None if figure is None else round(figure, 4) for figure in figures]
            lines.append([*cell.place, *block.setting[1:4], *pooled_by, len(cell.runs), *rounded])
    write_csv(path, [*header, "mean_auc", "sd", "paper_auc", "paper_sd", "difference"], lines)


def _figures(block: Block, notes: list[str]) -> dict[str, Figure]:
    learning: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    roc: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(block.cells, key=lambda cell: (cell.place.m, cell.place.prior, cell.place.sizes, cell.label)):
        title = f"m = {cell.place.m}, {cell.place.prior}" + f", {cell.place.sizes}" * (block.table == 2)
        for folder in (run.folder for run in cell.runs if run.folder):
            try:
                metrics, points = folder.read_metrics(), folder.read()["roc"]
                curves = (
                    ([row["epoch"] for row in metrics], [row["test_auc"] for row in metrics]),
                    (points["fpr"], points["tpr"]),
                )
            except (OSError, ValueError, KeyError, TypeError) as error:
                notes.append(f"Drew no curves for {folder.path}: its files are damaged ({error!r}).")
                continue
            learning[title][cell.label].append(curves[0])
            roc[title][cell.label].append(curves[1])
    if not learning:
        return {}
    return {"Learning curves": curve_panels(learning, "epoch", "test AUC")[0], "ROC": roc_panels(roc)}


def _keep_rows_about_to_go(path: Path, rows: Sequence[Row], notes: list[str]) -> None:
    """A runs.csv may be the only trace of runs whose folders are gone."""
    if not path.is_file():
        return
    backup = path.with_name("runs.previous.csv")
    try:
        earlier = [row for file in (backup, path) if file.is_file() for row in read_ledger(file, [])]
    except InputError as error:
        raise InputError(f"{error} It is in the way of the report: move it, or name another --out.") from error
    current = {row.identity for row in rows}
    if gone := {row.identity: row for row in earlier if row.identity not in current}:
        write_ledger(backup, gone.values())
        notes.append(f"{len(gone)} runs of an earlier report are not in this one; their rows are in {backup}.")
