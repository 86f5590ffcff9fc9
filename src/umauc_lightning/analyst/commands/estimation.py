"""`umauc estimate`: subgroups' rates, as a table and a page."""

import logging
from pathlib import Path

import pandas as pd

from umauc_lightning.analyst.answers.estimates import FIGURES, estimate_rates, require_estimates
from umauc_lightning.analyst.answers.subgroups import named_columns, read_subgroups
from umauc_lightning.analyst.commands.scored_file import ScoredFile
from umauc_lightning.analyst.commands.scoring import Source, repeat_the_verdict
from umauc_lightning.analyst.report.charts import Mark, Rows, rate_axis
from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.model.people import FEWEST_PEOPLE
from umauc_lightning.model.trained import load
from umauc_lightning.pages.rendering import provenance, render_page
from umauc_lightning.tables.spreadsheet import write_table
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)
_MOST_ROWS_ON_THE_PAGE = 600


def estimate_file(model_path: Path, source: Source, by: str | None, weight: str | None, out: Path) -> pd.DataFrame:
    """Writes ``estimates.csv`` and ``.html``, which lack the cells of very few people.

    Returns the rates of the subgroups, and of the groups that have no known one, by their names.
    """
    model = load(model_path)
    model.require_one_outcome("umauc estimate")
    require_estimates(model)
    repeat_the_verdict(model)
    if source.path.resolve() == (out / "estimates.csv").resolve():
        raise InputError(f"--out {out} would overwrite the data. Name another folder.")
    file = ScoredFile.read(model, source, [weight, *named_columns(by, source.path)])
    subgroups = None if by is None else read_subgroups(file.table, by, model)
    groups, inputs, weights = file.groups(), file.inputs(), file.weights(weight)
    overall, within = estimate_rates(model, inputs, subgroups, groups, weights)
    of_groups = within[:0]
    if groups is not None:
        of_groups = estimate_rates(model, inputs, None, groups, weights)[1]
        if model.groups and model.knows_rates:
            of_groups = of_groups[model.groups.find(of_groups.index.get_level_values(0).to_series()) < 0]
    parts = pd.concat({"": overall}), of_groups, within[:0] if by is None or groups is None else within
    hidden = sum((part["people"] < FEWEST_PEOPLE).sum() for part in parts)
    overall, of_groups, within = (
        part[part["people"] >= FEWEST_PEOPLE].reset_index(names=["group", "subgroup"]) for part in parts
    )
    if overall.empty:
        raise InputError(f"Every subgroup has under {FEWEST_PEOPLE} people, which is too few to show. Use wider ones.")
    table = pd.concat([overall, of_groups, within])[["subgroup", "group", *FIGURES, "people"]]
    overall, within = overall.round(7), within.round(7)  # So that a rate of 0 reads 0%.
    has_bounds = bool(((overall["least"] > 0) | (overall["most"] < 1)).any())
    if model.knows_rates and not has_bounds:
        log.info("The known rates force no bounds: that takes --group, and the same rows and weights as in the fit.")
    page = render_page(
        "estimates.html",
        made=provenance(model.outcome, [source.path, model_path]),
        by=None if subgroups is None else subgroups.name,
        model=model,
        overall=overall.to_dict("records"),
        chart=_chart(overall, "subgroup"),
        of_groups=_chart(of_groups.sort_values("rate", ascending=False)[:_MOST_ROWS_ON_THE_PAGE], "group"),
        within=within[:_MOST_ROWS_ON_THE_PAGE].to_dict("records"),
        is_cut_short=max(len(within), len(of_groups)) > _MOST_ROWS_ON_THE_PAGE,
        has_bounds=has_bounds,
        hidden=hidden,
        fewest=FEWEST_PEOPLE,
    )
    require_writable(out)
    write_table([table.astype({"subgroup": str, "group": str}).round(10)], out / "estimates.csv")
    write_text(out / "estimates.html", page)
    return pd.concat([overall.set_index("subgroup"), of_groups.set_index("group")])


def _chart(table: pd.DataFrame, label: str) -> Rows | None:
    marks = [
        Mark(row["rate"], (row["low"], row["high"]), str(row[label]), percent(row["rate"]))
        for _, row in table.iterrows()
    ]
    return Rows(marks, rate_axis(table["high"])) if marks else None
