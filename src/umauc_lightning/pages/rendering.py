"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from umauc_lightning.wording import percent

WEAK_AUC = 0.6  # An interval that reaches below this leaves room for a ranking of little use.
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(sorted(Path(__file__).parents[1].glob("**/templates"))),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(percent=percent, thousands="{:,}".format)


def render_page(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(**values)


def provenance(outcome: str | None, files: Iterable[Path]) -> dict[str, Any]:
    """What a page was made from. A file goes by its name alone, since its folders may name a person."""
    names = [Path(file).resolve().name for file in files]
    return {"outcome": outcome, "files": names, "date": date.today().isoformat(), "version": version("umauc-lightning")}
