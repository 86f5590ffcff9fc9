"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=PackageLoader("umauc_lightning.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(**values)
