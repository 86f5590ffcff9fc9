"""The flags that the analyst's subcommands share."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from umauc_lightning.errors import InputError

if TYPE_CHECKING:
    from umauc_lightning.tables.table import Conventions

DateOrder = StrEnum("DateOrder", "dmy mdy ymd")

Id = Annotated[str | None, Option("--id", help="The column that identifies each row.")]
Encoding = Annotated[str | None, Option(help="Such as utf-8 or cp1250, if the guess is wrong.")]
Delimiter = Annotated[str | None, Option(help="One character, or `tab`, if the guess is wrong.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, `.` or `,`, where a file leaves it open.")]
Dates = Annotated[DateOrder | None, Option(help="Day, month or year first, where a file leaves it open.")]
Sheet = Annotated[str | None, Option(help="The sheet that holds the data, in a workbook with several.")]
Missing = Annotated[list[str] | None, Option(help="VALUE, or COLUMN=VALUE, that means missing. Repeatable.")]


def stated_conventions(
    encoding: str | None,
    delimiter: str | None,
    decimal: str | None,
    dates: DateOrder | None,
    missing: list[str] | None,
    sheet: str | None,
) -> "Conventions":
    from umauc_lightning.tables.table import Conventions

    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, or `tab`; got {delimiter!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    return Conventions(encoding, delimiter, decimal, dates and dates.value, tuple(missing or ()), sheet)
