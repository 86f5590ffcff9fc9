"""The subcommands for your own data."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from umauc_lightning.errors import InputError

if TYPE_CHECKING:
    from umauc_lightning.readers.table import Conventions

MostPositive = StrEnum("MostPositive", "first last highest lowest")
MethodName = StrEnum("MethodName", "auto umauc umauc_plus")
DateOrder = StrEnum("DateOrder", "dmy mdy")

ModelFolder = Annotated[Path, Argument(help="The folder that `umauc fit` wrote.")]
Data = Annotated[Path, Argument(help="A table, an .npz file or a folder of images.")]
Id = Annotated[str | None, Option("--id", help="The column that identifies each row.")]
KnownGroup = Annotated[str | None, Option(help="The column of groups, so that their known rates count too.")]
Encoding = Annotated[str | None, Option(help="Such as utf-8 or cp1250, if the guess is wrong.")]
Delimiter = Annotated[str | None, Option(help="One character, or `tab`, if the guess is wrong.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, `.` or `,`, where a file leaves it open.")]
Dates = Annotated[DateOrder | None, Option(help="Day or month first, where a file leaves it open.")]
Sheet = Annotated[str | None, Option(help="The sheet that holds the data, in a workbook with several.")]
Missing = Annotated[list[str] | None, Option(help="VALUE, or COLUMN=VALUE, that means missing. Repeatable.")]


def example(out: Annotated[Path, Argument(help="The folder to write.")] = Path("example")) -> None:
    """Write made-up files to try the other commands on."""
    from umauc_lightning.analysis.example import write_example

    people, counties, *others = write_example(out)
    print("Wrote", people, counties, *others)
    print(f"Next: umauc fit {people} --group county --order {counties} --most-positive highest --id person --out model")
    print("With rates, for probabilities: --of 1 in place of --most-positive highest")
    print(f"With rates by a column too: --breakdown {out / 'by_smoker.csv'}")
    print(f"With a few true outcomes too: --labels {out / 'tested.csv'} --label outcome --positive yes")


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
    by: Annotated[str | None, Option(help="The order's column of rates or ranks; by default its second.")] = None,
    of: Annotated[str | None, Option(help="What the values are out of: 1, 100, 100000, or a column of totals.")] = None,
    order_group: Annotated[str | None, Option(help="The order's column of groups, where several could be.")] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE: the order's rows to use. Repeatable.")] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Use order values that look like counts or codes, or belie their header.")
    ] = False,
    label: Annotated[str | None, Option(help="The column of true outcomes, which may be empty in most rows.")] = None,
    positive: Annotated[str | None, Option(help="The outcome that counts as positive.")] = None,
    labels: Annotated[Path | None, Option(help="A table that holds the --label column, joined by --id.")] = None,
    breakdown: Annotated[
        list[Path] | None, Option(help="A table of rates by the column that its header names. Repeatable.")
    ] = None,
    weight: Annotated[str | None, Option(help="The column of survey weights.")] = None,
    out: Annotated[Path, Option(help="The model folder to write.")] = Path("model"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model that is already there.")] = False,
    id_column: Id = None,
    exclude: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    include: Annotated[list[str] | None, Option(help="A column to use although the checks object. Repeatable.")] = None,
    categorical: Annotated[list[str] | None, Option(help="A column whose numbers are codes. Repeatable.")] = None,
    numeric: Annotated[list[str] | None, Option(help="A column of amounts that look like codes. Repeatable.")] = None,
    text: Annotated[list[str] | None, Option(help="A column of free text that is not recognised. Repeatable.")] = None,
    text_model: Annotated[str | None, Option(help="A sentence-transformers model, by name or folder.")] = None,
    drop_unmatched: Annotated[bool, Option("--drop-unmatched", help="Drop groups that are on one side only.")] = False,
    method: Annotated[MethodName, Option(help="umauc_plus gives probabilities from an order alone.")] = MethodName[
        "auto"
    ],
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    epochs: Annotated[
        int | None, Option(min=1, help="The most epochs; by default, set from the number of rows.")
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
    from umauc_lightning.analysis.fitting import fit_files
    from umauc_lightning.analysis.further_files import Further
    from umauc_lightning.analysis.intake import Request
    from umauc_lightning.estimator import UmAUCRanker
    from umauc_lightning.readers.ranking import Order

    if most_positive is None and of is None:
        raise InputError("Say which group has the highest rate, with --most-positive highest, lowest, first or last.")
    direction = most_positive.value if most_positive else "highest"
    request = Request(
        data=data,
        order=Order(order, direction, by=by, of=of, group=order_group, where=where or (), as_is=as_is),
        group=group,
        id_column=id_column,
        expected=exclude or (),
        drop_unmatched=drop_unmatched,
        conventions=_conventions(encoding, delimiter, decimal, dates, missing, sheet),
    )
    ranker = UmAUCRanker(
        method=method.value,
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
    )
    further = Further(label=label, positive=positive, labels=labels, breakdowns=breakdown or (), weight=weight)
    summary = fit_files(request, ranker, out, overwrite, further)
    found = summary["verdict"] == "signal"
    print("\nVerdict:", "there is a signal." if found else "no evidence of signal. Do not use these scores.")
    print(summary["reason"])
    if checked := summary["with_labels"]:
        print(f"Cross-validated true AUC: {_with_interval(checked['model']['auc'], checked['model']['interval'])}.")
        column = checked["best_column"]
        print(f"The labels alone give {checked['labels_alone']['auc']:.3f}, and the best single column,", end=" ")
        print(f"{column['column']!r}, {column['auc']:.3f}.")
    auc = _with_interval(summary["bag_order_auc"], summary["interval"])
    is_corrected = summary["knows"]["labels"] or summary["knows"]["breakdowns"]
    print(f"Held-out group-order AUC{', from the groups alone' if is_corrected else ''}: {auc}; chance is 0.5.")
    whom = ", on people whose outcomes it has not seen" if summary["knows"]["labels"] else ""
    print(f"That is how well the score follows your order. For how well it ranks individuals: umauc evaluate{whom}")
    print("What would help most:", summary["advice"][0]["text"])
    for caution in summary["cautions"]:
        print("Caution:", caution)
    print(f"Saved the model to {out}. Read {out / 'report.html'}")


def predict(
    model: ModelFolder,
    data: Data,
    out: Annotated[Path, Option(help="The file to write: .csv, .tsv, .csv.gz, .xlsx or .parquet.")] = Path(
        "scores.csv"
    ),
    id_column: Id = None,
    probability: Annotated[bool, Option("--probability", help="Add a probability, where the model gives one.")] = False,
    group: KnownGroup = None,
    keep: Annotated[list[str] | None, Option(help="A column to carry over. Repeatable.")] = None,
    top: Annotated[str | None, Option(help="Write only the highest, best first: 10% or 500.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that holds no earlier scores.")] = False,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Score new rows. The percentile is among the rows that the model was fitted on."""
    from umauc_lightning.analysis.prediction import Wanted, predict_file

    conventions = _conventions(encoding, delimiter, decimal, dates, missing, sheet)
    wanted = Wanted(id_column=id_column, probability=probability, group=group, keep=keep or (), top=top)
    scored, written = predict_file(model, data, out, wanted, conventions, overwrite)
    print(f"Scored {scored:,} rows", f"and wrote the highest {written:,} to {out}" if top else f"into {out}")


def evaluate(
    model: ModelFolder,
    data: Data,
    positive: Annotated[str, Option(help="The outcome that counts as positive.")],
    label: Annotated[str | None, Option(help="The column of true outcomes. Images go by their subfolder.")] = None,
    out: Annotated[Path, Option(help="The folder for the page, the figures and the ROC plot.")] = Path("evaluation"),
    group: KnownGroup = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Measure the true AUC on a sample whose outcomes are known."""
    from umauc_lightning.analysis.evaluation import evaluate_file

    conventions = _conventions(encoding, delimiter, decimal, dates, missing, sheet)
    result = evaluate_file(model, data, label, positive, out, conventions, group)
    print(f"{result['rows']:,} rows, of which {result['positives']:,} are positive.")
    print(f"AUC: {_with_interval(result['auc'], result['interval'])}; chance is 0.5.")
    if result["interval"][1] < 0.5:
        print("That is worse than chance. Is --positive, or the --most-positive of `umauc fit`, the wrong way round?")
    for top in result["lift"]:
        place = f"Top {top['top_share']:3.0%} ({top['rows']:,} rows)"
        print(f"{place}: {top['positive_rate']:.0%} positive, lift {top['lift']:.2f}")
    print(f"Wrote {out / 'evaluation.json'} and {out / 'roc.png'}. Read {out / 'evaluation.html'}")


def export(model: ModelFolder, out: Annotated[Path, Option(help="The file to write.")] = Path("model.onnx")) -> None:
    """Write the network as ONNX, checked against onnxruntime."""
    from umauc_lightning.analysis.export import export_onnx

    rules, details, difference = export_onnx(model, out)
    print(f"Wrote {out}. Its scores in onnxruntime differ from the model's by {difference:.1e} at most.")
    print(f"Preprocessing, with its numbers in {details}:\n{rules}")


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.3f} (95% interval {interval[0]:.3f} to {interval[1]:.3f})"


def _conventions(
    encoding: str | None,
    delimiter: str | None,
    decimal: str | None,
    dates: DateOrder | None,
    missing: list[str] | None,
    sheet: str | None,
) -> "Conventions":
    from umauc_lightning.readers.table import Conventions

    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, or `tab`; got {delimiter!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    return Conventions(encoding, delimiter, decimal, dates and dates.value, tuple(missing or ()), sheet)
