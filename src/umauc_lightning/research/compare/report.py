"""`umauc report`: the comparison that the paper makes, beside its figures, with learning curves and ROC plots.

``paper.csv`` has the two tables of Xie, Liu and Li, "AUC Optimization from Multiple Unlabeled Datasets".
"""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from umauc_lightning.files import require_writable, write_text
from umauc_lightning.pages.rendering import render_page
from umauc_lightning.pages.style import data_uri, save_figure
from umauc_lightning.research.compare.cells import (
    CHOICES,
    best_in_scene,
    default_columns,
    grouped,
    is_scene_key,
    listed,
    pool,
    setting_keys,
)
from umauc_lightning.research.compare.command import is_among, measured, refuse_to_replace
from umauc_lightning.research.compare.figures import curves_figure
from umauc_lightning.research.compare.tables import (
    LATEX_NEEDS,
    NAMES,
    NULL,
    ORACLES,
    PRIORS,
    STAR_NOTE,
    Entry,
    Table,
    crossed,
    latex,
    markdown,
    mean_and_sd,
    usual_seeds,
    write_frame,
)
from umauc_lightning.research.configs import built_in
from umauc_lightning.research.records.ledger import ledger_lock, write_ledger
from umauc_lightning.research.records.results import collect

PLACE = ["dataset", "m", "prior", "imbalance", "imbalance.tau", "method"]
_BACKBONES = {"kmnist": "mlp", "cifar10": "resnet32", "cifar100": "resnet32"}
_EPOCHS = "150"
_TITLES = {"table1": "Table 1", "table2": "Table 2", "other_settings": "Other settings"}
_LEGEND = (
    "Under an AUC stand the figure in Xie, Liu and Li, “AUC Optimization from Multiple Unlabeled Datasets” "
    f"({_EPOCHS} epochs), where they have one, and ours less theirs."
)
_PRIORS_NOTE = "The priors are uniform (D_u), biased (D_b), concentrated (D_c), or biased and concentrated (D_bc)."
_SCHEDULE_NOTE = f"The paper has {_EPOCHS} epochs and 3 seeds. A cell with other epochs gives its own."
_EMPTY = "No run belongs here."


def paper_figures() -> pd.DataFrame:
    """Table 2 names no prior; we take it as uniform."""
    paper = pd.read_csv(Path(__file__).with_name("paper.csv"), dtype={"m": str, "tau": str})
    paper = paper.fillna({"prior": "uniform", "tau": NULL}).drop(columns="table")
    return paper.rename(columns={"tau": "imbalance.tau", "mean_auc": "paper_auc", "std": "paper_sd"})


def report(sources: Sequence[Path], out: Path, ledger: Path | None, notes: list[str]) -> int:
    """Write the report, add its runs to ``ledger``, and return how many they are. No other input is written to."""
    inputs = [ledger, *sources] if ledger else list(sources)
    pages = ["report.html", "table1.csv", "table2.csv", *(f"{name}.{end}" for name in _TITLES for end in ("md", "tex"))]
    refuse_to_replace(inputs, [out / name for name in pages])
    with ledger_lock(ledger) if ledger else nullcontext():
        results = collect(inputs if ledger and ledger.exists() else sources, notes)
        runs = measured(results, "test_auc", sources, notes)
        results = [one for one in results if one["test_auc"] is not None]
        if ledger:
            write_ledger(ledger, results, notes)
    if is_among(own := out / "runs.csv", sources):
        notes.append(f"{own} is an input, so the report wrote no table of runs of its own.")
    elif not is_among(own, inputs):
        with ledger_lock(own):
            write_ledger(own, results, notes)
    write_pages(runs, out, notes)
    return len(runs)


def paper_cells(runs: pd.DataFrame) -> pd.DataFrame:
    """All cells, with the paper's figures. Those that are not ``set_apart`` have a place each in its tables."""
    cells, paper = pool(runs), paper_figures()
    keys = setting_keys(cells)
    cells["variant"] = [cell.variant or _departures(cell, keys) for _, cell in cells.iterrows()]
    is_the_papers = (cells.dataset + " " + cells.method).isin(paper.dataset + " " + paper.method)
    recipe_keys = [key for key in keys if key.partition(".")[0] not in ("m", "prior", "imbalance", "epochs")]
    # The paper's methods may stand at another schedule, cell by cell.
    recipe = cells.apply(listed, axis=1, keys=recipe_keys) + cells.epochs.mask(is_the_papers, "")
    has_backbone = cells.backbone == cells.dataset.map(_BACKBONES).fillna(cells.backbone)
    has_table = (cells.imbalance == "none") | (cells.prior == "uniform")
    usual = cells.assign(recipe=recipe)[(cells.variant == "") & has_backbone & has_table]
    usual = _commonest(_commonest(usual, "data", within=["dataset"]), "recipe", within=["dataset", "method"])
    schedules = usual.assign(is_full=usual.epochs == _EPOCHS, length=usual.epochs.astype(int))
    placed = schedules.sort_values(["is_full", "seeds", "length"]).drop_duplicates(PLACE, keep="last").index
    best = best_in_scene(cells.loc[placed].query("imbalance == 'none'"))
    cells["best"] = cells.index.isin(best.index[cells["mean"][best.index].to_numpy() == cells["mean"][best].to_numpy()])
    cells["set_apart"] = ~cells.index.isin(placed)
    cells["code"] = cells.apply(listed, axis=1, keys=[key for key in keys if key.endswith(".code_hash")])
    cells["settings"] = [results[0]["settings"] for results in cells.results]
    cells = pd.concat([cells, _gaps(paper, cells.loc[placed])]).merge(paper, on=PLACE, how="left")
    if "multiclass" in cells:  # The paper has two classes.
        cells.loc[cells.multiclass == "true", ["paper_auc", "paper_sd"]] = None
    return cells.assign(table=["table1" if one == "none" else "table2" for one in cells.imbalance])


def _departures(cell: Any, keys: Sequence[str]) -> str:
    """What a YAML file changed from the defaults. Those of a user's own choice are not known, but its bags' are."""
    usual, own = default_columns(cell.results[0]), {group for group in CHOICES if cell[group] not in built_in(group)}
    unknown = {*own, "settings"} if own else set()
    judged = (
        key for key in keys if key.partition(".")[0] not in unknown and (is_scene_key(key) or "method" not in own)
    )
    return listed(cell, [key for key in judged if cell[key] != usual.get(key, NULL)])


def _commonest(cells: pd.DataFrame, key: str, within: list[str]) -> pd.DataFrame:
    """Those with the value of ``key`` that has the most runs."""
    runs = (
        cells.groupby([*within, key], as_index=False).seeds.sum().sort_values("seeds", ascending=False, kind="stable")
    )
    chosen = runs.drop_duplicates(within).set_index([*within, key]).index
    return cells[cells.set_index([*within, key]).index.isin(chosen)]


def _gaps(paper: pd.DataFrame, placed: pd.DataFrame) -> pd.DataFrame:
    """The paper's cells that were not run, in each table that has been begun on their data set."""
    begun = set(zip(placed.dataset, placed.imbalance == "none", strict=True))
    paper = paper[[one in begun for one in zip(paper.dataset, paper.imbalance == "none", strict=True)]]
    gaps = paper.loc[~paper.set_index(PLACE).index.isin(placed.set_index(PLACE).index), PLACE]
    blank = dict.fromkeys(["oracle", "variant", "code", "settings", "data"], "") | {"best": False, "set_apart": False}
    return gaps.assign(backbone=gaps.dataset.map(_BACKBONES), epochs=_EPOCHS, seeds=0, **blank)


def _paper_table(name: str, cells: pd.DataFrame) -> Table:
    """Table 1 has a column for each method, and goes by m first. Table 2 has one for each kind of imbalance."""
    seeds, spread = usual_seeds(cells.seeds[cells.seeds > 0])
    entries = {at: _entry(cell, seeds) for at, cell in cells.iterrows()}
    if name == "table1":
        caption, stub = f"Test AUC for distributions of the priors, {spread}.", ["Dataset", "Priors"]
        cells = cells.assign(block=cells.m.where(cells.dataset.isin(list(_BACKBONES)), "other"))
        rows, columns = grouped(cells, ["block", "dataset", "m", "prior"]), grouped(cells, ["oracle", "method"])
        firsts = [row.iloc[0] for row in rows]
        headings = [[f"{_dataset(one)} (m = {one.m})", PRIORS.get(one.prior, one.prior)] for one in firsts]
        header = [_method(column.iloc[0]) for column in columns]
    else:
        whose = "" if cells.method.nunique() > 1 else f" of {_method(cells.iloc[0])}"
        caption, stub = (
            f"Test AUC{whose} for bags of unequal size, {spread}.",
            ["Dataset", "m", "Method"][: 3 - bool(whose)],
        )
        rows, columns = grouped(cells, ["dataset", "m", "method"]), grouped(cells, ["imbalance.tau", "imbalance"])[::-1]
        headings = [[_dataset(one), one.m, _method(one)][: len(stub)] for one in (row.iloc[0] for row in rows)]
        header = [_sizes(column.iloc[0]) for column in columns]
    return Table(
        caption=caption,
        header=list(map(Entry, [*stub, *header])),
        body=[[*map(Entry, own), *crossed(row, columns, entries)] for own, row in zip(headings, rows, strict=True)],
        stub=len(stub),
        apart=next((at for at, text in enumerate(header, len(stub)) if text.endswith(ORACLES["training"])), None),
        footnotes=list(map(Entry, _notes(name, cells))),
    )


def _entry(cell: Any, usual: int) -> Entry:
    if pd.isna(cell.paper_auc):
        return Entry(mean_and_sd(cell, usual), cell.best)
    aside = f"paper {cell.paper_auc:.3f}"
    if not cell.seeds:
        return Entry("not run", aside=aside, is_gap=True)
    aside += f", {cell['mean'] - cell.paper_auc:+.3f}"
    if cell.set_apart or not _is_short(cell):
        return Entry(mean_and_sd(cell, usual), cell.best, aside=aside)
    counts = [f"{n} {unit}{'s' * (n != 1)}" for n, unit in ((int(cell.epochs), "epoch"), (cell.seeds, "seed"))]
    return Entry(mean_and_sd(cell, cell.seeds), cell.best, detail=", ".join(counts), aside=aside)


def _is_short(cell: Any) -> bool:
    return pd.notna(cell.paper_auc) and cell.epochs != _EPOCHS


def _notes(name: str, cells: pd.DataFrame) -> list[str]:
    notes = [_PRIORS_NOTE] if name == "table1" and cells.prior.isin(list(PRIORS)).any() else []
    notes += [STAR_NOTE] if cells.method.str.endswith("_star").any() else []
    notes += [_SCHEDULE_NOTE] if cells.apply(_is_short, axis=1).any() else []
    is_like = (cells.backbone == cells.dataset.map(_BACKBONES)) & (cells.epochs == _EPOCHS)
    for alike in grouped(cells[~is_like & cells.paper_auc.isna()], ["dataset", "backbone", "epochs"]):
        methods, cell = ", ".join(_method(one.iloc[0]) for one in grouped(alike, ["method"])), alike.iloc[0]
        notes.append(
            f"{methods} on {_dataset(cell)}: {cell.backbone}, {cell.epochs} epochs, and otherwise the defaults."
        )
    return notes + sorted(
        {f"{_method(one)} on {_dataset(one)}: {one.code}." for _, one in cells.iterrows() if one.code}
    )


def _other_settings(cells: pd.DataFrame) -> Table:
    """A row for each cell that is set apart. A hash shows where nothing else tells two settings apart."""
    ran, body = cells[cells.seeds > 0], []
    digests = ran.groupby("dataset").data.transform("nunique")
    hashes = ran.groupby(["dataset", "method", "backbone", "epochs", "variant"]).settings.transform("nunique")
    for at, cell in pd.concat(
        grouped(ran[ran.set_apart], ["dataset", "backbone", "epochs", "variant", *PLACE[1:]])
    ).iterrows():
        parts = [_schedule(cell), cell.code, f"data {cell.data}" * int(digests[at] > 1)]
        parts.append(f"settings {cell.settings}" * int(hashes[at] > 1))
        heading = [_dataset(cell), ", ".join(filter(None, parts)), _bags(cell), _method(cell)]
        body.append([*map(Entry, heading), _entry(cell, usual=0)])
    caption = "Test AUC under other settings, as the mean ± sd of as many seeds as stand in brackets."
    return Table(caption, list(map(Entry, ["Dataset", "Settings", "Bags", "Method", "AUC"])), body, stub=4)


def _dataset(cell: Any) -> str:
    return NAMES.get(cell.dataset, cell.dataset)


def _method(cell: Any) -> str:
    return NAMES.get(cell.method, cell.method) + ORACLES[cell.oracle]


def _sizes(cell: Any) -> str:
    return cell.imbalance.capitalize() if cell["imbalance.tau"] == NULL else f"τ = {cell['imbalance.tau']}"


def _bags(cell: Any) -> str:
    return f"m = {cell.m}, {cell.prior}" + ("" if cell.imbalance == "none" else f", {_sizes(cell)}")


def _schedule(cell: Any) -> str:
    return ", ".join(filter(None, [cell.backbone, f"{cell.epochs} epochs", cell.variant]))


def write_pages(runs: pd.DataFrame, out: Path, notes: Sequence[str]) -> None:
    require_writable(out)
    cells, sections = paper_cells(runs), []
    for name in ("table1", "table2"):
        write_frame(out / f"{name}.csv", _flat(cells[cells.table == name]))
    for name, title in _TITLES.items():
        own = cells[cells.table.mask(cells.set_apart, "other_settings") == name]
        table = None if own.empty else _other_settings(cells) if name == "other_settings" else _paper_table(name, own)
        parts = [f"# {title}", markdown(table) if table else _EMPTY, *[_LEGEND] * int(own.paper_auc.notna().any())]
        write_text(out / f"{name}.md", "\n\n".join(parts) + "\n")
        write_text(out / f"{name}.tex", f"{LATEX_NEEDS}\n{latex(table, name)}\n" if table else f"% {_EMPTY}\n")
        sections.append((title, table, _write_figures(name, own[own.seeds > 0], out)))
    lead = f"{len(runs)} finished runs. {_LEGEND if cells.paper_auc.notna().any() else ''}"
    page = render_page("results.html", title="Um-AUC results", lead=lead, sections=sections, notes=notes)
    write_text(out / "report.html", page)


def _flat(cells: pd.DataFrame) -> pd.DataFrame:
    flat = cells[[*PLACE, "backbone", "epochs", "variant", "settings", "data"]].replace(NULL, "")
    flat = flat.rename(columns={"imbalance.tau": "tau"}).assign(oracle=cells.oracle == "training", seeds=cells.seeds)
    figures = cells[["mean", "sd", "paper_auc", "paper_sd"]].assign(difference=cells["mean"] - cells.paper_auc)
    return flat.join(figures.rename(columns={"mean": "mean_auc"}).round(4)).join(cells.set_apart)


def _write_figures(name: str, cells: pd.DataFrame, out: Path) -> dict[str, str]:
    """For each data set, or each setting that is apart, a panel for each kind of bags. Returns the page's images."""
    images = {}
    subjects = grouped(cells, ["dataset", "backbone", "epochs", "variant"] if name == "other_settings" else ["dataset"])
    for number, members in enumerate(subjects, 1):
        first = members.iloc[0]
        subject = f"{first.dataset}, {_schedule(first)}" if first.set_apart else first.dataset
        for kind, title in {"learning_curve": "Learning curves", "roc": "ROC"}.items():
            in_order = (cell for _, cell in pd.concat(grouped(members, PLACE)).iterrows())
            curves = [(_bags(one), _method(one), run[kind]) for one in in_order for run in one.results if run.get(kind)]
            if curves:
                path = out / "{:.100}.png".format(re.sub(r"\W+", "-", f"{title} {name} {number} {subject}".lower()))
                save_figure(curves_figure(curves, is_roc=kind == "roc"), path)
                images[f"{title} on {subject}, a line for each seed"] = data_uri(path)
    return images
