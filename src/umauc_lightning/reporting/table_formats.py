"""A block of a table as Markdown and LaTeX, and its cells as CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from umauc_lightning.reporting.tables import Block, Cell, Place, Setting
from umauc_lightning.spreadsheet import write_csv

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"} | {"<": "$<$", ">": "$>$", "[": "{[}", "]": "{]}"}
_CSV_COLUMNS = (
    *Place._fields,
    *("backbone", "epochs", "variant", "settings", "data", "oracle", "seeds"),
    *("mean_auc", "sd", "paper_auc", "paper_sd", "difference"),
)


def markdown(block: Block) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\|*`<>\[\]])", r"\\\1", text)

    header, body = block.grid()
    cells = [["<br>".join(map(escape, lines)) for lines in row] for row in body]
    table = tabulate(cells, list(map(escape, header)), "github", disable_numparse=True)
    return f"## {escape(str(block.setting))}\n\n{table}"


def latex(block: Block) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    header, body = block.grid()
    cells = [[r"\shortstack[l]{" + r"\\".join(map(escape, lines)) + "}" for lines in row] for row in body]
    heading, *rows = [" & ".join(row) + r" \\" for row in [list(map(escape, header)), *cells]]
    caption = escape(f"Test AUC on {block.setting}: mean ± sd over n seeds, the paper's figure, and the difference.")
    return "\n".join(
        [
            rf"\begin{{table*}}\centering\scriptsize\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}\end{table*}",
        ]
    )


def write_cells(path: Path, blocks: Sequence[Block]) -> None:
    cells = [_cell_values(cell, block.setting) for block in blocks for cell in block.cells]
    write_csv(path, _CSV_COLUMNS, [[values.get(name) for name in _CSV_COLUMNS] for values in cells])


def _cell_values(cell: Cell, setting: Setting) -> dict[str, object]:
    values = cell.place._asdict()
    values.update(backbone=setting.backbone, epochs=setting.epochs, variant=setting.variant, seeds=len(cell.runs))
    if cell.runs:
        first = cell.runs[0]
        values.update(settings=first.key.settings, data=first.data, oracle=first.oracle)
    figures = {"mean_auc": cell.mean, "sd": cell.sd, "difference": cell.difference}
    if cell.paper:
        figures.update(paper_auc=cell.paper.mean, paper_sd=cell.paper.sd)
    return values | {name: round(figure, 4) for name, figure in figures.items() if figure is not None}
