"""The subcommands that make a model from your own data."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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

MostPositive = StrEnum("MostPositive", "first last highest lowest")
MethodName = StrEnum("MethodName", "auto umauc umauc_plus")


def example(
    out: Annotated[Path, Argument(help="The folder to write.")] = Path("example"),
    fill: Annotated[Path | None, Option(help="Only fill in the outcomes of this file from `umauc sample`.")] = None,
) -> None:
    """Write made-up files to try the other commands on."""
    from umauc_lightning.analyst.example import fill_outcomes, write_example

    if fill:
        fill_outcomes(fill)
        print(f"Filled in the outcomes of {fill}.")
        return
    people, counties, *others = write_example(out)
    print("Wrote", people, counties, *others)
    print(f"Next: umauc fit {people} --group county --order {counties} --most-positive highest --id person --out model")
    print("With rates, for probabilities: --of 1 in place of --most-positive highest")
    print(f"With rates by a column too: --breakdown {out / 'by_smoker.csv'}")
    print("With what you know of the outcome: --rises age --rises smoker=yes --falls exercise=daily")
    print(f"With a few true outcomes too: --labels {out / 'tested.csv'} --label outcome --positive yes")
    print("To fill in the outcomes of a file from `umauc sample`: umauc example --fill FILE")


def fit(
    data: Annotated[
        list[Path], Argument(help="One table or .npz file; or a file, or a folder of images, for each group.")
    ],
    order: Annotated[Path, Option(help="A table of the groups, with their rates or ranks.")],
    most_positive: Annotated[
        MostPositive | None,
        Option(help="Which group has the highest rate: first or last by row, highest or lowest by value."),
    ] = None,
    group: Annotated[
        str | None, Option(help="The column that holds each row's group, or several: state,county.")
    ] = None,
    by: Annotated[str | None, Option(help="The order's column of rates or ranks, where several could be.")] = None,
    of: Annotated[str | None, Option(help="What the values are out of: 1, 100, 100000, or a column of totals.")] = None,
    order_group: Annotated[str | None, Option(help="The order's column of groups, where several could be.")] = None,
    order_sheet: Annotated[str | None, Option(help="The order's sheet, where several could be.")] = None,
    order_encoding: Annotated[str | None, Option(help="The order's encoding, where it is not the data's.")] = None,
    zero: Annotated[
        list[str] | None, Option(help="A mark, such as -, that means zero among rates. Repeatable.")
    ] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE: the order's rows to use. Repeatable.")] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Use order values that look like counts or codes, or belie the other flags.")
    ] = False,
    label: Annotated[str | None, Option(help="The column of true outcomes, which may be empty in most rows.")] = None,
    positive: Annotated[str | None, Option(help="The outcome that counts as positive.")] = None,
    labels: Annotated[
        list[Path] | None,
        Option(help="A table that holds the --label column, joined by --id, as `umauc sample` writes. Repeatable."),
    ] = None,
    breakdown: Annotated[
        list[Path] | None, Option(help="A table of rates by the column that its header names. Repeatable.")
    ] = None,
    rises: Annotated[
        list[str] | None, Option(help="COLUMN or COLUMN=LEVEL with which the rate is known to rise. Repeatable.")
    ] = None,
    falls: Annotated[list[str] | None, Option(help="Likewise, with which it is known to fall.")] = None,
    weight: Annotated[
        str | None, Option(help="The column of survey weights, or of people in a table of counts.")
    ] = None,
    outcome: Annotated[str | None, Option(help="The outcome's name, for reports.")] = None,
    out: Annotated[Path, Option(help="The model folder to write.")] = Path("model"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model that is already there.")] = False,
    id_column: Id = None,
    exclude: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    include: Annotated[list[str] | None, Option(help="A column to use although the checks object. Repeatable.")] = None,
    categorical: Annotated[list[str] | None, Option(help="A column whose numbers are codes. Repeatable.")] = None,
    numeric: Annotated[list[str] | None, Option(help="A column of amounts that look like codes. Repeatable.")] = None,
    text: Annotated[list[str] | None, Option(help="A column of free text that is not recognised. Repeatable.")] = None,
    text_model: Annotated[str | None, Option(help="A sentence-transformers model, by name or folder.")] = None,
    groups_span: Annotated[
        list[str] | None, Option(help="A column, such as the state, that may vary within one group. Repeatable.")
    ] = None,
    show_examples: Annotated[
        bool, Option("--show-examples", help="Put sample texts and images in the report and the summary.")
    ] = False,
    drop_unmatched: Annotated[bool, Option("--drop-unmatched", help="Drop groups that are on one side only.")] = False,
    method: Annotated[
        MethodName, Option(help="The others train a network. umauc_plus gives probabilities from an order alone.")
    ] = MethodName["auto"],
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    epochs: Annotated[
        int | None, Option(min=1, help="The most epochs of a network; by default, set from the number of rows.")
    ] = None,
    backbone: Annotated[str | None, Option(help="A pretrained network: timm:NAME or torchvision:NAME.")] = None,
    weights: Annotated[Path | None, Option(help="That network's weights, in place of a download.")] = None,
    image_size: Annotated[int | None, Option(help="The side to resize images to.")] = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Learn a score for each row from the order of the groups and whatever more is known, and check it."""
    from umauc_lightning.analyst.commands.fitting import conclusion, fit_files
    from umauc_lightning.analyst.inputs.files import Files
    from umauc_lightning.analyst.inputs.ranking import Order
    from umauc_lightning.analyst.ranker import UmAUCRanker

    if most_positive is None and of is None:
        raise InputError("Say which group has the highest rate, with --most-positive highest, lowest, first or last.")
    direction = most_positive.value if most_positive else "highest"
    conventions = stated_conventions(encoding, delimiter, decimal, dates, missing, sheet)
    files = Files(
        data=data,
        order=Order(order, direction, by, of, order_group, where or (), as_is, order_sheet, order_encoding),
        group=group,
        id_column=id_column,
        expected=exclude or (),
        drop_unmatched=drop_unmatched,
        conventions=replace(conventions, zero=tuple(zero or ())),
        label=label,
        positive=positive,
        labels=labels or (),
        breakdowns=breakdown or (),
        weight=weight,
        rises=rises or (),
        falls=falls or (),
    )
    ranker = UmAUCRanker(
        method=method.value,
        rates=of is not None,
        outcome=outcome,
        epochs=epochs,
        random_state=seed,
        exclude=exclude,
        include=include,
        categorical=categorical,
        numeric=numeric,
        backbone=backbone,
        backbone_weights=weights,
        image_size=image_size,
        text=text,
        text_model=text_model,
        show_examples=show_examples,
        groups_span=groups_span,
    )
    summary = fit_files(files, ranker, out, overwrite)
    print("", *conclusion(summary), f"Saved the model to {out}. Read {out / 'report.html'}", sep="\n")
