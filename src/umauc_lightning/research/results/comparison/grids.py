"""A comparison's two tables: the cells, and each rival against a reference."""

from collections.abc import Sequence

from umauc_lightning.research.results.comparison.arrangement import (
    Access,
    Arrangement,
    Cell,
    grouped,
    is_scene_key,
    ranks,
)
from umauc_lightning.research.results.comparison.labels import Labels
from umauc_lightning.research.results.comparison.metrics import Metric
from umauc_lightning.research.results.comparison.paired import LEVEL, Paired, holm
from umauc_lightning.research.results.grid import Entry, Grid, mean_and_sd, usual_seeds

_WORSE = "†"


def standings(arrangement: Arrangement, metric: Metric) -> tuple[set[Cell], dict[Cell, float | None]]:
    """Each scene's best among those that saw the least of the labels, and its other such cells' p against that."""
    winners, p_values = set(), {}
    for scene in arrangement.scenes():
        least = min(cell.access for cell in scene)
        peers = [cell for cell in scene if cell.access == least < Access.TRAINING]
        if len(peers) > 1:
            best = (max if metric.higher_is_better else min)(peers, key=lambda cell: cell.mean)
            winners |= {cell for cell in peers if cell.mean == best.mean}
            for cell in peers:
                paired = Paired.of([(cell, best)])
                # Over the seeds that they share, a cell may even be ahead of the best.
                is_behind = paired.draws.size and (paired.mean < 0) == metric.higher_is_better
                p_values[cell] = paired.p_value if is_behind else None
    return winners, p_values


def cells_grid(arrangement: Arrangement, labels: Labels, metric: Metric) -> Grid:
    across = arrangement.rivals_are_columns
    rows, columns = _lines(arrangement, arrangement.rows, not across), _lines(arrangement, arrangement.columns, across)
    winners, p_values = standings(arrangement, metric)
    worse = {cell for cell, p in p_values.items() if p is not None and p < LEVEL}
    usual, spread = usual_seeds([len(cell.runs) for cell in arrangement.cells])

    def common_mark(line: Sequence[Cell]) -> str:
        marks = {labels.mark(cell) for cell in line}
        return marks.pop() if len(marks) == 1 else ""

    def entry(row: list[Cell], column: list[Cell]) -> Entry:
        if (cell := next((cell for cell in row if cell in column), None)) is None:
            return Entry("–", is_gap=True)
        text = mean_and_sd(cell.mean, cell.sd, len(cell.runs), usual, metric.format)
        mark = ("" if common_mark(column if across else row) else labels.mark(cell)) + (_WORSE if cell in worse else "")
        return Entry(text, cell in winners, mark)

    def column_heading(column: list[Cell]) -> Entry:
        text = labels.heading(arrangement.columns, column[0].at(arrangement.columns)) or metric.title
        return Entry(text + labels.access(column[0]), mark=common_mark(column)) if across else Entry(text)

    def row_headings(row: list[Cell]) -> list[Entry]:
        headings = [Entry(labels.value(value)) for value in row[0].at(arrangement.rows)]
        if not across:
            at = next(index for index, key in enumerate(arrangement.rows) if not is_scene_key(key))
            headings[at] = Entry(headings[at].text + labels.access(row[0]), mark=common_mark(row))
        return headings

    caption = f"{metric.title}, {spread}."
    caption += " The best on the same bags is in bold, oracles aside." if winners else ""
    caption += f" {_WORSE} marks those behind it by a paired t test, at p < {LEVEL}." if worse else ""
    stub, accesses = len(arrangement.rows), [column[0].access if across else Access.NONE for column in columns]
    return Grid(
        caption=caption,
        header=[*map(Entry, arrangement.rows), *map(column_heading, columns)],
        body=[[*row_headings(row), *(entry(row, column) for column in columns)] for row in rows],
        stub=stub,
        apart=next((index for index, access in enumerate(accesses, stub) if access > accesses[0]), None),
        footnotes=labels.footnotes(),
    )


def _lines(arrangement: Arrangement, keys: Sequence[str], of_rivals: bool) -> list[list[Cell]]:
    """The cells of each row, or of each column."""

    def own(cell: Cell) -> tuple:
        return (cell.access, str(cell.split)) if of_rivals else (Access.NONE, "")

    in_order = sorted(arrangement.cells, key=lambda cell: (own(cell)[0], ranks(cell.at(keys)), own(cell)))
    return list(grouped(in_order, lambda cell: (cell.at(keys), own(cell))).values())


def differences_grid(arrangement: Arrangement, labels: Labels, metric: Metric, reference: list[Cell]) -> Grid | None:
    """None, if no rival has met the same bags as the ``reference``."""
    axes = arrangement.scene_axes
    theirs, tests = {cell.at(axes): cell for cell in reference}, {}
    for rival in arrangement.rivals():
        paired = Paired.of((cell, theirs[cell.at(axes)]) for cell in rival if cell.at(axes) in theirs)
        if rival != reference and paired.draws.size:
            tests[labels.rival(rival[0])] = paired
    body = []
    for (name, paired), p in zip(tests.items(), holm([paired.p_value for paired in tests.values()]), strict=True):
        wins = (paired.draws > 0 if metric.higher_is_better else paired.draws < 0).sum()
        interval = "–" if paired.interval is None else " to ".join(_signed(end, metric) for end in paired.interval)
        figures = [_signed(paired.mean, metric), interval, f"{wins} of {len(paired.draws)}"]
        body.append([Entry(name), *map(Entry, [*figures, "–" if p is None else f"{p:.2g}"])])
    caption = (
        f"{metric.title} less that of {labels.rival(reference[0])}, as the mean of the cells that both have. "
        "The p are of paired t tests over seeds, which need two in every cell. They are adjusted by Holm's method; "
        "the intervals are not."
    )
    header = ["", "Mean difference", f"{1 - LEVEL:.0%} interval", "Better in", "p"]
    return Grid(caption, list(map(Entry, header)), body, stub=1) if body else None


def _signed(difference: float, metric: Metric) -> str:
    return format(difference, "+.4f" if metric.format.endswith("f") else f"+{metric.format}").replace("-", "−")
