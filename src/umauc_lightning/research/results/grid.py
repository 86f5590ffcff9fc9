"""A table as it is shown, and its Markdown and LaTeX."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tabulate import tabulate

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
        aside: a second line, which LaTeX leaves out.
    """

    text: str
    bold: bool = False
    mark: str = ""
    aside: str = ""
    is_gap: bool = False


@dataclass(frozen=True)
class Grid:
    """The first ``stub`` columns head the rows. A rule sets apart the columns from ``apart`` on."""

    caption: str
    header: Sequence[Entry]
    body: Sequence[Sequence[Entry]]
    stub: int
    apart: int | None = None
    footnotes: Sequence[Entry] = ()


def usual_seeds(counts: Sequence[int]) -> tuple[int, str]:
    """The commonest of the cells' numbers of seeds, and what a caption says of them."""
    usual = Counter(counts).most_common(1)[0][0]
    spread = "of one seed" if usual == 1 else f"as the mean ± sd of {usual} seeds"
    return usual, spread + (", or of as many as stand in brackets" if len(set(counts)) > 1 else "")


def mean_and_sd(mean: float, sd: float | None, seeds: int, usual: int, style: str = ".3f") -> str:
    """With its number of seeds, unless that is the ``usual`` one."""
    text = f"{mean:{style}}" if sd is None else f"{mean:{style}} ± {sd:{style}}"
    return text if seeds == usual else f"{text} ({seeds})"


def markdown(grid: Grid) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\|*`<>\[\]$&]|\b_|_\b)", r"\\\1", " ".join(text.split()))

    def shown(entry: Entry) -> str:
        text = f"**{escape(entry.text)}**" if entry.bold else escape(entry.text)
        return text + _superscript(entry.mark) + (f"<br>{escape(entry.aside)}" if entry.aside else "")

    header, *body = ([shown(entry) for entry in row] for row in [grid.header, *grid.body])
    notes = [f"- {_superscript(note.mark)} {escape(note.text)}".replace("-  ", "- ", 1) for note in grid.footnotes]
    parts = [escape(grid.caption), tabulate(body, header, "github", disable_numparse=True), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def _superscript(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""


def latex(grid: Grid, label: str) -> str:
    """A heading that repeats the one above is left out, as in the paper."""
    columns = ["l"] * grid.stub + ["c"] * (len(grid.header) - grid.stub)
    if grid.apart is not None:
        columns.insert(grid.apart, "|")
    lines = [_latex_row(grid.header), r"\midrule"]
    for above, row in pairwise([(), *grid.body]):
        if grid.stub > 1 and above and above[0] == row[0]:
            row = [Entry(""), *row[1:]]
        elif grid.stub > 1 and above:
            lines.append(r"\midrule")
        lines.append(_latex_row(row))
    notes = [rf"{_latex_mark(note.mark)}{_latex_text(note.text)}\par" for note in grid.footnotes]
    return "\n".join(
        [
            r"\begin{table*}\centering\small",
            rf"\caption{{{_latex_text(grid.caption)}}}\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(columns)}}}",
            *(r"\toprule", *lines, r"\bottomrule"),
            r"\end{tabular}}",
            *([r"\par\smallskip\footnotesize\raggedright", *notes] if notes else []),
            r"\end{table*}",
        ]
    )


def _latex_row(entries: Sequence[Entry]) -> str:
    cells = (rf"\textbf{{{_latex_text(one.text)}}}" if one.bold else _latex_text(one.text) for one in entries)
    return " & ".join(cell + _latex_mark(one.mark) for cell, one in zip(cells, entries, strict=True)) + r" \\"


def _latex_mark(mark: str) -> str:
    return rf"\textsuperscript{{{_latex_text(mark)}}}" if mark else ""


def _latex_text(text: str) -> str:
    return _LATEX_PATTERN.sub(lambda found: _LATEX[found[0]], " ".join(text.split()))
