"""`umauc compare`: find the runs, pick some, and write their comparison."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.pages.rendering import render_page
from umauc_lightning.pages.style import data_uri, save_figure
from umauc_lightning.research.compare.cells import as_frame, is_scene_key, listed, setting_keys, written
from umauc_lightning.research.compare.comparison import Comparison, Metric
from umauc_lightning.research.compare.figures import plot_against
from umauc_lightning.research.compare.tables import LATEX_NEEDS, NULL, latex, markdown, write_frame
from umauc_lightning.research.records.ledger import Result
from umauc_lightning.research.records.results import collect

METRICS = {
    "test_auc": Metric("Test AUC", "`umauc compare --metric validation_auc` shows those with score_on=validation."),
    "validation_auc": Metric("Validation AUC", "It takes score_on=validation."),
    "test_accuracy": Metric("Test accuracy", "It takes multiclass=true.", format=".4f"),
    "validation_accuracy": Metric("Validation accuracy", "It takes multiclass=true score_on=validation.", format=".4f"),
    "excess_risk": Metric(
        "Excess risk", "Only run folders of dataset=gaussians have it.", higher_is_better=False, format=".1e"
    ),
}


def compare(
    sources: Sequence[Path],
    out: Path,
    notes: list[str],
    *,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    plot: Sequence[str] = (),
    where: Sequence[str] = (),
    name: Sequence[str] = (),
    metric: str | None = None,
    best: str | None = None,
    against: str | None = None,
) -> tuple[str, dict[str, Path]]:
    """The keywords are the command's flags. Returns the Markdown, and each plot's file."""
    refuse_to_replace(sources, [out / f"comparison.{kind}" for kind in ("md", "tex", "csv", "html")])
    results = collect(sources, notes)
    only_trials = results and all(one["test_auc"] is None for one in results)
    metric = metric or ("validation_auc" if only_trials else "test_auc")
    runs = measured(results, metric, sources, notes)
    rows, columns, plot = _keys(runs, "--rows", rows), _keys(runs, "--columns", columns), _keys(runs, "--plot", plot)
    if both := set(rows) & set(columns):
        raise InputError(f"{listing(both)} cannot head both the rows and the columns.")
    columns = columns or ([] if "method" in rows else ["method"])
    rows += [key for key in plot if key not in (*rows, *columns)]
    for condition in where:
        runs = _narrowed(runs, condition)
    names = dict(_pair("--name", text, "NAME=SHOWN") for text in name)
    if unknown := set(names) - set(runs[setting_keys(runs)].to_numpy().flat):
        raise InputError(f"--name {listing(unknown)} is no method, data set or other value of these runs.")
    return _write(Comparison(runs, rows, columns, _described(metric, best), names), against, plot, out, notes)


def _described(metric: str, best: str | None) -> Metric:
    """Nothing tells which end of a logged figure is the better one."""
    if metric in METRICS and best is None:
        return METRICS[metric]
    if best not in ("highest", "lowest"):
        raise InputError(f"Say which {metric} is the best: --best highest, or --best lowest.")
    return METRICS.get(metric, Metric(metric, "", format=".4g"))._replace(higher_is_better=best == "highest")


def measured(results: Sequence[Result], metric: str, sources: Sequence[Path], notes: list[str]) -> pd.DataFrame:
    """The runs that have this metric."""
    logged = sorted({name for one in results for name in one.get("logged") or ()} - set(METRICS))
    if metric not in (*METRICS, *logged):
        raise InputError(f"--metric must be one of {listing([*METRICS, *logged], 40)}; got {metric!r}.")
    kept = [one for one in results if _value(one, metric) is not None]
    if others := len(results) - len(kept):
        source = METRICS[metric].source if metric in METRICS else "It is read from metrics.csv, at the selected epoch."
        notes.append(f"Skipped {others} runs that have no {metric}. {source}")
    if not kept:
        where = ", ".join(map(str, sources))
        raise InputError("\n".join([f"There is no finished run with a {metric} in {where}.", *notes]))
    return as_frame(kept, [_value(one, metric) or 0.0 for one in kept])


def _value(result: Result, metric: str) -> float | None:
    if metric not in METRICS:
        value = (result.get("logged") or {}).get(metric, math.nan)
        return value if math.isfinite(value) else None
    best = result.get("record", {}).get("best_test_auc")
    return best - result["test_auc"] if metric == "excess_risk" and best is not None else result.get(metric)


def refuse_to_replace(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    if clashes := [path for path in outputs if is_among(path, inputs)]:
        raise InputError(f"The command would replace its input {clashes[0]}. Name another --out.")


def is_among(path: Path, others: Sequence[Path]) -> bool:
    """By whatever name or link either is given."""
    return any(
        path.samefile(one) if path.exists() and one.exists() else path.resolve() == one.resolve() for one in others
    )


def _keys(runs: pd.DataFrame, flag: str, given: Sequence[str]) -> list[str]:
    known = ["seed", *setting_keys(runs)]
    keys = [key.strip().removesuffix(".name") for text in given for key in text.split(",") if key.strip()]
    keys = ["imbalance.tau" if key == "tau" else key for key in keys]  # As runs.csv calls it.
    if unknown := [key for key in keys if key not in known]:
        close = get_close_matches(unknown[0], known, 3)
        hint = f"Did you mean {listing(close)}?" if close else f"They have {listing(known, 40)}."
        raise InputError(f"{flag}: no run has a value for the key {unknown[0]!r}. {hint}")
    return list(dict.fromkeys(keys))


def _narrowed(runs: pd.DataFrame, condition: str) -> pd.DataFrame:
    name, wanted = _pair("--where", condition, "KEY=VALUE")
    key, allowed = _keys(runs, "--where", [name])[0], {text.strip().lower() for text in (wanted, *wanted.split(","))}
    for text in list(allowed):
        with suppress(ValueError):
            allowed.add(written(float(text)))
    if (kept := runs[runs[key].str.lower().isin(allowed)]).empty:
        raise InputError(f"--where {condition} leaves no run. Their {key} is {listing(sorted(set(runs[key])), 20)}.")
    return kept


def _pair(flag: str, text: str, form: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not (left.strip(" ,") and right):
        raise InputError(f"{flag} takes {form}; got {text!r}.")
    return left, right


def _write(
    comparison: Comparison, against: str | None, plotted: Sequence[str], out: Path, notes: Sequence[str]
) -> tuple[str, dict[str, Path]]:
    tables = [comparison.table(), *filter(None, [comparison.differences(against)])]
    sections: list[tuple] = [
        (title, table, {}) for title, table in zip(["", "Paired differences"], tables, strict=False)
    ]
    require_writable(out)
    plots = {key: out / "against-{}.png".format(re.sub(r"[^\w.]", "-", key)) for key in plotted}
    for key, path in plots.items():
        figure = plot_against(key, comparison)
        save_figure(figure, path)
        save_figure(figure, path.with_suffix(".pdf"))
        images = {"Means over the seeds, with bands of one standard error": data_uri(path)}
        sections.append((f"{comparison.metric.title} against {key}", None, images))
    text, links = "\n\n".join(map(markdown, tables)), [f"![]({path.name})" for path in plots.values()]
    write_text(out / "comparison.md", "\n\n".join([text, *links]) + "\n")
    write_text(
        out / "comparison.tex", "\n\n".join([LATEX_NEEDS, *map(latex, tables, ["comparison", "differences"]), ""])
    )
    page = render_page("results.html", title="Comparison", lead="", sections=sections, notes=notes)
    write_text(out / "comparison.html", page)
    cells, axes = comparison.cells, comparison.axes
    others = [key for key in setting_keys(cells) if not (is_scene_key(key) or key in axes or "_target_" in key)]
    figures = cells[["oracle", "seeds", "mean", "sd", "best"]].assign(p_against_best=cells.p)
    figures["other_settings"] = cells.apply(listed, axis=1, keys=others)
    write_frame(out / "comparison.csv", cells[axes].replace(NULL, "").join(figures))
    return text, plots
