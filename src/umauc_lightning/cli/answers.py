"""The subcommands that turn scores into answers."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from umauc_lightning.cli.scoring import Data, KnownGroup, ModelFolder, Shifted
from umauc_lightning.cli.shared import (
    Dates,
    Decimal,
    Delimiter,
    Encoding,
    Id,
    Missing,
    Sheet,
    stated_conventions,
)
from umauc_lightning.errors import InputError
from umauc_lightning.wording import percent, with_interval

Purpose = StrEnum("Purpose", "learning audit")
By = Annotated[
    list[str] | None,
    Option(
        help="The subgroups: a column, as in race; two crossed, race,sex; one level, race=white; or cuts, age=45,65."
    ),
]
_MOST_SUBGROUPS_PRINTED = 20


def estimate(
    model: ModelFolder,
    data: Data,
    by: By = None,
    group: Annotated[str | None, Option(help="The column of groups; by default, the one that `fit` had.")] = None,
    weight: Annotated[
        str | None, Option(help="The column of counts or survey weights; by default, that of `fit`.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for estimates.csv and estimates.html.")] = Path("estimates"),
    shifted: Shifted = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Estimate the rate of each subgroup, overall and within each group, and of groups whose rate is not known.

    Each has a 90% interval, from low to high. Given the rows of the fit, least and most are the bounds that the known
    rates force. Cells of under ten people are hidden.
    """
    from umauc_lightning.analyst.commands.estimation import estimate_file
    from umauc_lightning.analyst.commands.scoring import Source

    source = Source(data, stated_conventions(encoding, delimiter, decimal, dates, missing, sheet), group, shifted or ())
    for row in estimate_file(model, source, _one(by), weight, out)[:_MOST_SUBGROUPS_PRINTED].itertuples():
        print(f"{row.Index}: {percent(row.rate)} (90% interval {percent(row.low)} to {percent(row.high)})")
    print(f"Wrote {out / 'estimates.csv'}. Read {out / 'estimates.html'}")


def sample(
    model: ModelFolder,
    data: Data,
    size: Annotated[int, Option(min=1, help="How many rows to choose.")],
    purpose: Annotated[
        Purpose, Option("--for", help="learning: the rows that would teach the most. audit: a stratified sample.")
    ],
    id_column: Id = None,
    out: Annotated[Path, Option(help="The file to write: .csv, .tsv, .xlsx or .parquet.")] = Path("sample.csv"),
    group: KnownGroup = None,
    weight: Annotated[
        str | None, Option(help="The column of survey weights, for an audit; by default, that of `fit`.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that is already there.")] = False,
    shifted: Shifted = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Choose whose true outcomes to find out. Fill them in, and give the file to `fit --labels` or to `evaluate`."""
    from umauc_lightning.analyst.commands.sampling import Wanted, sample_file
    from umauc_lightning.analyst.commands.scoring import Source

    source = Source(data, stated_conventions(encoding, delimiter, decimal, dates, missing, sheet), group, shifted or ())
    sample_file(model, source, Wanted(size, purpose.value, id_column, weight, seed), out, overwrite)
    print(f"Wrote {size:,} rows to {out}. Fill in its column `outcome` with yes or no, from the top down. Then:")
    if purpose.value == "audit":
        print(f"umauc evaluate {model} {out} --label outcome --positive yes" + (f" --group {group}" if group else ""))
    else:
        print(f"add to `umauc fit`: --labels {out} --label outcome --positive yes --id {id_column or 'COLUMN'}")


def evaluate(
    model: ModelFolder,
    data: Data,
    positive: Annotated[str, Option(help="The outcome that counts as positive.")],
    label: Annotated[str | None, Option(help="The column of true outcomes. Images go by their subfolder.")] = None,
    out: Annotated[Path, Option(help="The folder for the page, the figures and the ROC plot.")] = Path("evaluation"),
    group: KnownGroup = None,
    id_column: Annotated[
        str | None, Option("--id", help="The column of ids, by which to leave out those whose outcomes `fit` had.")
    ] = None,
    weight: Annotated[
        str | None, Option(help="The column of sampling weights. A file from `umauc sample` needs no flag.")
    ] = None,
    by: By = None,
    is_random: Annotated[
        bool, Option("--random", help="The rows are a random sample, although their scores are unlike the fit's.")
    ] = False,
    shifted: Shifted = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Measure the scores against true outcomes, beside the group's rate alone and the best single column.

    Rows whose outcomes `fit` had are left out. Rows that were picked by their score are reported as such.
    """
    from umauc_lightning.analyst.answers.evaluation import HEADLINES
    from umauc_lightning.analyst.commands.evaluation import Checked, evaluate_file
    from umauc_lightning.analyst.commands.scoring import Source

    source = Source(data, stated_conventions(encoding, delimiter, decimal, dates, missing, sheet), group, shifted or ())
    result = evaluate_file(model, source, Checked(label, positive, id_column, weight, _one(by), is_random), out)
    print(f"{result['rows']:,} rows, of which {result['positives']:,} are positive.")
    if (predicted := result["predicted"]) is not None:
        print(f"The model predicts {percent(predicted)} positives, and there are {percent(result['rate']['value'])}.")
    (_print_picked if result["picked"] else _print_ranking)(result)
    for part in result["subgroups"][:_MOST_SUBGROUPS_PRINTED]:
        auc = f", AUC {part['auc']['value']:.3f}" if part["auc"] else ""
        rate = "{} positive (95% interval {} to {})".format(*map(percent, part["rate"].values()))
        print(f"{result['by']} {part['subgroup']}, {part['rows']:,} rows: {rate}{auc}")
    print(f"Verdict: {HEADLINES[result['verdict']]}.")
    if result["may_count_groups"] and result["verdict"] in ("beaten", "no_better"):
        print("With --group, the groups' known rates would count in the score.")
    print(f"Wrote {out / 'evaluation.json'} and {out / 'roc.png'}. Read {out / 'evaluation.html'}")


def _print_picked(result: dict[str, Any]) -> None:
    picked, overall = result["picked"], result["picked"]["overall_rate"]
    how = (
        "were chosen for learning"
        if picked["for"] == "learning"
        else "look picked by their score (if not, pass --random)"
    )
    against = "" if overall is None else f", against {percent(overall)} overall"
    print(f"These rows {how}. Of them {percent(result['rate']['value'])} are positive{against}.")
    print(f"The AUC among them, {result['auc']:.3f}, is not that of the whole list. For that: umauc sample --for audit")


def _print_ranking(result: dict[str, Any]) -> None:
    print(f"AUC: {with_interval(result['auc'], result['interval'])}; chance is 0.5.")
    if result["verdict"] == "reversed":
        print("That is worse than chance. Is --positive, or the --most-positive of `umauc fit`, the wrong way round?")
    if within := result["auc_within_groups"]:
        print(f"Within groups: {with_interval(within['value'], (within['low'], within['high']))}.")
    for baseline in result["baselines"]:
        print(f"By {baseline['name']}: {baseline['auc']:.3f}.")
    for top in result["lift"]:
        place = f"Top {top['top_share']:3.0%} ({top['rows']:,} rows)"
        print(f"{place}: {top['positive_rate']:.0%} positive, lift {top['lift']:.2f}")


def _one(by: list[str] | None) -> str | None:
    if by and len(by) > 1:
        raise InputError(f"Give --by once. To cross columns, write --by {','.join(by)}")
    return by[0] if by else None
