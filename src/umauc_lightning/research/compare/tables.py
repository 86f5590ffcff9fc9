"""A table as it is shown, with the paper's names and in its order, and as Markdown, LaTeX and CSV."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from umauc_lightning.tables.spreadsheet import write_csv

NULL = "null"  # A setting that a run does not have.
NAMES = {
    "llp_vat_star": "LLP-VAT*",
    "llp_vat": "LLP-VAT",
    "um_ssc_star": "Um-SSC*",
    "um_ssc": "Um-SSC",
    "umauc": "Um-AUC",
    "umauc_pairwise": "Um-AUC (pairwise)",
    "umauc_adamw": "Um-AUC (AdamW)",
    "umauc_plus": "umauc_plus",
    "dllp": "DLLP",
    "easy_llp": "EasyLLP",
    "counts": "counts",
    "supervised": "Supervised",
    "kmnist": "K-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
}
PRIORS = {"uniform": "D_u", "biased": "D_b", "concentrated": "D_c", "biased_concentrated": "D_bc"}
ORACLES = {"": "", "tuning": " (oracle tuning)", "training": " (oracle)"}
STAR_NOTE = "A method with * knows only the order, and takes the priors to be evenly spread."
_ORDER = [*NAMES, *PRIORS, *ORACLES]

LATEX_NEEDS = "% Needs the booktabs and graphicx packages."
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"} | {"<": "$<$", ">": "$>$", "[": "{[}", "]": "{]}"}
_LATEX |= {"±": r"$\pm$", "τ": r"$\tau$", "−": "$-$", "†": r"\dag{}", "*": "{*}", "“": "``", "”": "''", "–": "--"}
_LATEX |= {"Um-": "U$^m$-", "D_bc": r"$\mathcal{D}_{bc}$"} | {f"D_{one}": rf"$\mathcal{{D}}_{one}$" for one in "ubc"}
_LATEX_PATTERN = re.compile("|".join([r"\bUm-", r"\bD_(?:bc|[ubc])\b", *(re.escape(c) for c in _LATEX if len(c) == 1)]))


@dataclass(frozen=True)
class Entry:
    """What one cell shows.

    Attributes:
        mark: a superscript, for a footnote.
        detail: what follows in brackets; on a page, under it.
        aside: a second line, which LaTeX leaves out.
    """

    text: str
    bold: bool = False
    mark: str = ""
    detail: str = ""
    aside: str = ""
    is_gap: bool = False


@dataclass(frozen=True)
class Table:
    """The first ``stub`` columns head the rows. A rule sets apart the columns from ``apart`` on."""

    caption: str
    header: Sequence[Entry]
    body: Sequence[Sequence[Entry]]
    stub: int
    apart: int | None = None
    footnotes: Sequence[Entry] = ()


def rank(text: str) -> tuple[int, float, str]:
    """Sorts an absent value first, then numbers, then the paper's names in its order, then all else."""
    if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", text):
        return 1, float(text), ""
    return 0 if text == NULL else 2, _ORDER.index(text) if text in _ORDER else len(_ORDER), text


def crossed(row: pd.DataFrame, columns: Sequence[pd.DataFrame], entries: Mapping[Any, Entry]) -> list[Entry]:
    """The entry of the cell that ``row`` shares with each of the ``columns``."""
    gap = Entry("–", is_gap=True)
    return [next((entries[at] for at in row.index if at in column.index), gap) for column in columns]


def usual_seeds(counts: Iterable[int]) -> tuple[int, str]:
    """The commonest of the cells' numbers of seeds, and what a caption says of them."""
    usual = Counter(counts).most_common(1)[0][0]
    spread = "of one seed" if usual == 1 else f"as the mean ± sd of {usual} seeds"
    others = f", or {'as the mean ± sd ' * (usual == 1)}of as many as stand in brackets"
    return usual, spread + (others if len(set(counts)) > 1 else "")


def mean_and_sd(cell: Any, usual: int, style: str = ".3f") -> str:
    """With its number of seeds, unless that is the ``usual`` one."""
    text = f"{cell['mean']:{style}}" + (f" ± {cell['sd']:{style}}" if cell["seeds"] > 1 else "")
    return text if cell["seeds"] == usual else f"{text} ({cell['seeds']})"


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_csv(path, list(frame), frame.astype(object).where(frame.notna(), None).to_numpy())


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\|*`<>\[\]$&]|\b_|_\b)", r"\\\1", " ".join(text.split()))

    def shown(entry: Entry) -> str:
        text = f"**{escape(entry.text)}**" if entry.bold else escape(entry.text)
        return (
            text
            + _superscript(entry.mark)
            + _bracketed(entry.detail)
            + (f"<br>{escape(entry.aside)}" if entry.aside else "")
        )

    header, *body = ([shown(entry) for entry in row] for row in [table.header, *table.body])
    notes = [f"- {_superscript(note.mark)} {escape(note.text)}".replace("-  ", "- ", 1) for note in table.footnotes]
    parts = [escape(table.caption), tabulate(body, header, "github", disable_numparse=True), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def _bracketed(detail: str) -> str:
    return f" ({detail})" if detail else ""


def _superscript(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""


def latex(table: Table, label: str) -> str:
    """A heading that repeats the one above is left out, as in the paper."""
    columns = ["l"] * table.stub + ["c"] * (len(table.header) - table.stub)
    if table.apart is not None:
        columns.insert(table.apart, "|")
    lines = [_latex_row(table.header), r"\midrule"]
    for above, row in pairwise([(), *table.body]):
        if table.stub > 1 and above and above[0] == row[0]:
            row = [Entry(""), *row[1:]]
        elif table.stub > 1 and above:
            lines.append(r"\midrule")
        lines.append(_latex_row(row))
    notes = [rf"{_latex_mark(note.mark)}{_latex_text(note.text)}\par" for note in table.footnotes]
    return "\n".join(
        [
            r"\begin{table*}\centering\small",
            rf"\caption{{{_latex_text(table.caption)}}}\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(columns)}}}",
            *(r"\toprule", *lines, r"\bottomrule"),
            r"\end{tabular}}",
            *([r"\par\smallskip\footnotesize\raggedright", *notes] if notes else []),
            r"\end{table*}",
        ]
    )


def _latex_row(entries: Sequence[Entry]) -> str:
    def shown(entry: Entry) -> str:
        text = rf"\textbf{{{_latex_text(entry.text)}}}" if entry.bold else _latex_text(entry.text)
        return text + _latex_mark(entry.mark) + _bracketed(entry.detail)

    return " & ".join(map(shown, entries)) + r" \\"


def _latex_mark(mark: str) -> str:
    return rf"\textsuperscript{{{_latex_text(mark)}}}" if mark else ""


def _latex_text(text: str) -> str:
    return _LATEX_PATTERN.sub(lambda found: _LATEX[found[0]], " ".join(text.split()))
