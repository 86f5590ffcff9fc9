"""One row for each finished run, from run folders or from ``runs.csv``."""

import csv
import io
import statistics
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from umauc_lightning.errors import InputError, NewerFormatError, listing, require_number
from umauc_lightning.runs.identity import settings_hash
from umauc_lightning.runs.records import RECORD, RunFolder, find_runs
from umauc_lightning.spreadsheet import from_text, write_csv

LEDGER_FORMAT = 1
_REQUIRED = ("dataset", "prior", "m", "imbalance", "tau", "method", "backbone", "epochs", "seed", "test_auc", "commit")
_OPTIONAL_FIGURES = ("best_epoch_auc", "prior_error")
_COLUMNS = (*_REQUIRED, "variant", "oracle", "settings", "data", "format_version", *_OPTIONAL_FIGURES)


class Key(NamedTuple):
    """What tells one run on a data set from another."""

    dataset: str
    prior: str
    m: int
    imbalance: str
    tau: float | None
    method: str
    backbone: str
    epochs: int
    seed: int
    settings: str


@dataclass(frozen=True)
class Row:
    """``variant`` names the unusual settings for readers; ``key.settings`` and ``data`` decide what is pooled.

    Attributes:
        best_epoch_auc: the highest test AUC of any epoch, which only hindsight could have chosen.
        prior_error: the mean absolute error of the estimated priors.
    """

    key: Key
    test_auc: float
    commit: str = ""
    variant: str = ""
    oracle: bool = False
    data: str = ""
    folder: RunFolder | None = field(default=None, compare=False)
    best_epoch_auc: float | None = None
    prior_error: float | None = None

    @property
    def identity(self) -> tuple[Key, str, str]:
        """A row that was typed in has no hash of its settings, so its variant stands in."""
        return self.key, self.data, "" if self.key.settings else self.variant


def row_key(config: Mapping[str, Any]) -> Key:
    names = {group: str(config[group]["name"]) for group in ("dataset", "prior", "imbalance", "method", "backbone")}
    counts = {name: int(config[name]) for name in ("m", "epochs", "seed")}
    return Key(**names, **counts, tau=config["imbalance"].get("tau"), settings=settings_hash(config))  # type: ignore[arg-type]


def collect(sources: Sequence[Path]) -> tuple[list[Row], list[str]]:
    """The finished runs, each once, and a note on everything that was skipped."""
    rows: list[Row] = []
    notes: list[str] = []
    for source in sorted(sources, key=Path.is_dir):  # Folders last, since they know more and later rows win.
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        rows += _from_folders(source, notes) if source.is_dir() else read_ledger(source, notes)
    return list({row.identity: row for row in rows}.values()), notes


def _from_folders(root: Path, notes: list[str]) -> list[Row]:
    rows = []
    for folder in find_runs(root):
        try:
            record = folder.read()
            if record["status"] != "finished":
                notes.append(f"Skipped {folder.path}: it is {folder.state()}.")
            elif record["config"]["score_on"] != "test":
                notes.append(f"Skipped {folder.path}: it was scored on validation images.")
            else:
                require_number(f"test_auc in {folder.path / RECORD}", record["test_auc"], "[0, 1]")
                details = record["versions"]["commit"] or "", record["variant"], record["oracle"], record["data_digest"]
                figures = _best_epoch_auc(folder), _prior_error(record)
                rows.append(Row(row_key(record["config"]), record["test_auc"], *details, folder, *figures))
        except InputError as error:
            notes.append(f"Skipped a record: {error}")
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            notes.append(f"Skipped a record: {folder.path / RECORD} is damaged ({error!r}).")
    return rows


def _best_epoch_auc(folder: RunFolder) -> float | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # The run counts without its metrics.csv.
        return max(row["test_auc"] for row in folder.read_metrics())
    return None


def _prior_error(record: Mapping[str, Any]) -> float | None:
    estimates, bags = record.get("estimated_priors"), record["bags"]
    if not estimates or record["oracle"]:
        return None
    truths = [bags["priors"][place] for place in bags.get("given_order", range(len(estimates)))]
    return statistics.fmean(abs(estimate - truth) for estimate, truth in zip(estimates, truths, strict=True))


def read_ledger(path: Path, notes: list[str]) -> list[Row]:
    """Also as a spreadsheet saves it: with a BOM, semicolons or tabs, and decimal commas."""
    content = path.read_bytes()
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    start = text.rfind("\n", 0, max(0, text.lower().find("test_auc"))) + 1
    delimiter = max(",;\t|", key=text[start:].partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text[start:], newline=None), delimiter=delimiter, skipinitialspace=True)
    header = [name.strip().lower() for name in next(reader, [])]
    if missing := [name for name in _REQUIRED if name not in header]:
        raise InputError(f"{path} is not a table of runs: it lacks the columns {listing(missing)}.")
    if unknown := [name for name in header if name and name not in _COLUMNS]:
        notes.append(f"Skipped the columns {listing(unknown)} of {path}.")
    rows: dict[object, Row] = {}
    for cells in reader:
        try:
            if any(cell.strip() for cell in cells):
                row = _parse({name: from_text(cell.strip()) for name, cell in zip(header, cells, strict=False)})
                if rows.setdefault(row.identity, row).test_auc != row.test_auc:
                    raise ValueError("an earlier line has the same run, with another AUC")
        except NewerFormatError as error:
            raise NewerFormatError(f"{path} {error}") from None
        except (ValueError, KeyError) as error:
            notes.append(f"Skipped line {reader.line_num + text.count(chr(10), 0, start)} of {path}: {error}")
    return list(rows.values())


def _parse(cells: dict[str, str]) -> Row:
    if float(cells.get("format_version") or LEDGER_FORMAT) > LEDGER_FORMAT:
        raise NewerFormatError("is from a newer release. Upgrade umauc-lightning.")
    values: dict[str, Any] = {name: cells.get(name, "") for name in Key._fields}
    values |= {name: int(cells[name].removesuffix(".0")) for name in ("m", "epochs", "seed")}
    values["tau"] = _optional_number(cells["tau"])
    test_auc = float(cells["test_auc"].replace(",", "."))
    require_number("test_auc", test_auc, "[0, 1]")
    oracle = cells.get("oracle", "").lower() == "true" or cells["method"] == "supervised"
    details = cells["commit"], cells.get("variant", ""), oracle, cells.get("data", "")
    figures = (_optional_number(cells.get(name, "")) for name in _OPTIONAL_FIGURES)
    return Row(Key(**values), test_auc, *details, None, *figures)


def _optional_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if text else None


def write_ledger(path: Path, rows: Iterable[Row]) -> None:
    lines = []
    for row in sorted(rows, key=lambda row: (row.key._replace(tau=row.key.tau or 0.0), row.data)):
        values = row.key._asdict() | vars(row) | {"format_version": LEDGER_FORMAT}
        values |= {name: round(values[name], 6) for name in ("test_auc", *_OPTIONAL_FIGURES) if values[name]}
        lines.append([values[name] for name in _COLUMNS])
    write_csv(path, _COLUMNS, lines)
