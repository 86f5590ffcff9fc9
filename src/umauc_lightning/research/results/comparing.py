"""`umauc compare`: find the runs, pick some, and write their comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError, listing
from umauc_lightning.research.records.collection import collect
from umauc_lightning.research.records.rows import Row
from umauc_lightning.research.results.comparison.arrangement import Access, Run, arrange
from umauc_lightning.research.results.comparison.metrics import METRICS, rate_of_the_bound
from umauc_lightning.research.results.comparison.output import FILES, Written, write_comparison
from umauc_lightning.research.results.recorded_settings import settings_of, typed_keys
from umauc_lightning.research.results.report import is_among

_DECIMALS = 12  # Beyond these, equal AUCs differ by rounding.


@dataclass(frozen=True)
class Request:
    """The flags of the same names. Each of ``rows``, ``columns`` and ``plot`` may hold several keys, with commas."""

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    plot: Sequence[str] = ()
    where: Sequence[str] = ()
    name: Sequence[str] = ()
    metric: str | None = None
    against: str | None = None


def compare(sources: Sequence[Path], request: Request, out: Path) -> tuple[Written, list[str]]:
    """Returns what was written, and notes on what was skipped."""
    if clashes := [name for name in FILES if is_among(out / name, sources)]:
        raise InputError(f"The comparison would replace its input {out / clashes[0]}. Name another --out.")
    found = collect(sources)
    metric = request.metric or ("validation_auc" if found.validation_rows and not found.rows else "test_auc")
    if metric not in METRICS:
        raise InputError(f"--metric must be one of {listing(METRICS)}; got {metric!r}.")
    measured = (_run(row, metric) for row in (found.validation_rows if metric == "validation_auc" else found.rows))
    if not (runs := list(filter(None, measured))):
        hint = " Only the run folders of dataset=gaussians have it." if metric == "excess_risk" else ""
        where = ", ".join(map(str, sources))
        raise InputError("\n".join([f"There is no finished run with a {metric} in {where}.{hint}", *found.notes]))
    if others := len(found.rows) + len(found.validation_rows) - len(runs):
        found.notes.append(f"{others} other runs, such as any trials of tuning, have no {metric}.")
    known = {"seed", *(key for run in runs for key in run.settings)}
    rows, columns, plotted = (_keys(flag, getattr(request, flag), known) for flag in ("rows", "columns", "plot"))
    if both := set(rows) & set(columns):
        raise InputError(f"{listing(both)} cannot head both the rows and the columns.")
    columns = columns or ([] if "method" in rows else ["method"])
    rows += [key for key in plotted if key not in (*rows, *columns)]
    for condition in request.where:
        runs = _narrowed(runs, condition, known)
    names = dict(_pair("--name", text, "NAME=SHOWN") for text in request.name)
    if unknown := set(names) - {str(value) for run in runs for value in run.settings.values()}:
        raise InputError(f"--name {listing(unknown)} is no method, data set or other value of these runs.")
    options: dict[str, Any] = {"names": names, "against": request.against, "plotted": plotted, "notes": found.notes}
    return write_comparison(out, arrange(runs, rows, columns), METRICS[metric], **options), found.notes


def _run(row: Row, metric: str) -> Run | None:
    settings, value, rate = settings_of(row), row.auc, None
    if metric == "excess_risk":
        if row.record is None or not isinstance(best := row.record.get("best_test_auc"), float):
            return None
        value, rate = best - row.auc, rate_of_the_bound(row.record["bags"]["sizes"], row.record["bags"]["priors"])
    tuning = Access.TUNING if settings.get("tuned.rule") == "validation_labels" else Access.NONE
    access = Access.TRAINING if row.oracle else tuning
    return Run(settings, row.key.seed, round(value, _DECIMALS), access, typed_keys(row), rate)


def _keys(flag: str, given: Sequence[str], known: set[str]) -> list[str]:
    keys = [key.strip().removesuffix(".name") for text in given for key in text.split(",") if key.strip()]
    keys = ["imbalance.tau" if key == "tau" else key for key in keys]  # As runs.csv calls it.
    for key in keys:
        if key not in known:
            close = get_close_matches(key, known, 3)
            hint = f"Did you mean {listing(close)}?" if close else f"They have {listing(sorted(known), 40)}."
            raise InputError(f"--{flag}: no run has a value for the key {key!r}. {hint}")
    return list(dict.fromkeys(keys))


def _narrowed(runs: Sequence[Run], condition: str, known: set[str]) -> list[Run]:
    name, wanted = _pair("--where", condition, "KEY=VALUE")
    key = _keys("where", [name], known)[:1]
    allowed = {_comparable(text) for text in (wanted, *wanted.split(","))}
    if not (kept := [run for run in runs if _comparable(run.at(key)[0]) in allowed]):
        values = sorted({_comparable(run.at(key)[0]) for run in runs})
        raise InputError(f"--where {condition} leaves no run. Their {key[0]} is {listing(values, 20)}.")
    return kept


def _comparable(value: Any) -> str:
    try:
        return "null" if value is None else f"{float(str(value)):.12g}"
    except ValueError:
        return str(value).strip().lower()


def _pair(flag: str, text: str, form: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not (left.strip(" ,") and right):
        raise InputError(f"{flag} takes {form}; got {text!r}.")
    return left, right
