"""The subcommands that use a saved model."""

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

ModelFolder = Annotated[Path, Argument(help="The folder that `umauc fit` wrote.")]
Data = Annotated[Path, Argument(help="A table, an .npz file or a folder of images.")]
Shifted = Annotated[
    list[str] | None, Option(help="A column in which these people do differ from training's. Repeatable.")
]
KnownGroup = Annotated[str | None, Option(help="The column of groups, so that their known rates count too.")]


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
    reasons: Annotated[
        int, Option(min=0, help="Add each row's strongest reasons, up to so many. An unclear effect is never one.")
    ] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that holds no earlier scores.")] = False,
    shifted: Shifted = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Score new rows. The percentile is among the rows that the model was fitted on."""
    from umauc_lightning.analyst.commands.prediction import Wanted, predict_file
    from umauc_lightning.analyst.commands.scoring import Source

    conventions = stated_conventions(encoding, delimiter, decimal, dates, missing, sheet)
    wanted = Wanted(id_column=id_column, probability=probability, keep=keep or (), top=top, reasons=reasons)
    scored, written = predict_file(model, Source(data, conventions, group, shifted or ()), out, wanted, overwrite)
    print(f"Scored {scored:,} rows", f"and wrote the highest {written:,} to {out}" if top else f"into {out}")


def export(model: ModelFolder, out: Annotated[Path, Option(help="The file to write.")] = Path("model.onnx")) -> None:
    """Write the model as ONNX, checked against onnxruntime."""
    from umauc_lightning.analyst.commands.export import export_onnx

    rules, details, difference = export_onnx(model, out)
    print(f"Wrote {out}. Its scores in onnxruntime differ from the model's by {difference:.1e} at most.")
    print(f"Preprocessing, with its numbers in {details}:\n{rules}")
