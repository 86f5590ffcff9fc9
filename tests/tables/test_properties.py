"""A table written in any supported way reads back the same, and any bytes give a table or an `InputError`."""

import csv
import gzip
import io
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from offices import saved

from umauc_lightning import InputError
from umauc_lightning.analyst.inputs.rates import read_rates
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.numbers import read_dates, read_numbers
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.table_files import read_table

WORDS = st.sampled_from(["Ash", "Doña Ana", "O'Neil", "Elm, North", 'say "hi"', "a;b", "two\nlines", "€ 5", "NA", ""])
PIECES = [*',;\t|"\n\r -.%()<0159', "\r\n", "é", "\0", "\x04", "id", "Total", "1,5", "1.250", "2020-01-02", "sep="]
PIECES += ["3/4/21", "28May", " kg", "e9", ": ", "٣", "²", "Source: x"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(
    rows=st.lists(st.tuples(WORDS, st.integers(-(10**6), 10**6)), min_size=3, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "People, by county\n", "Table 1\nAll ages\n\n"]),
    footer=st.sampled_from(["", "\n", "Source: the office\n", "\nNotes:\n1. Figures are made up.\n"]),
    packed=st.booleans(),
)
def test_a_table_reads_back(rows, delimiter, encoding, quoting, ending, title, footer, packed):
    mark = "," if delimiter == ";" else "."
    cells = [[f"p{n}", word, f"{cents / 100:.2f}".replace(".", mark)] for n, (word, cents) in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows([["id", "a", "b"], *cells])
    content = (title + text.getvalue() + footer).encode(encoding)
    table = read_table(saved(gzip.compress(content) if packed else content, "t"), hints=Hints(columns=["id"]))
    assert table.frame.to_numpy().tolist() == cells
    np.testing.assert_allclose(read_numbers(table.column("b"), table).values, [cents / 100 for _, cents in rows])


@given(
    start=st.sampled_from([b"", b"", b"id,x\n", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\xff\xfe", b"\xd0\xcf\x11\xe0"]),
    rest=st.binary() | TEXTS.map(str.encode),
    name=st.sampled_from(["t.csv", "t.csv", "t.tsv", "t.zip", "t.dta", "t.sav", "t.xpt", "t.sas7bdat"]),
)
def test_any_bytes_give_a_table_or_an_input_error(start, rest, name):
    with suppress(InputError):
        table = read_table(saved(start + rest, name))
        columns, _ = read_columns([table], list(table.frame))
        assert {len(column.values) for column in columns} == {len(table.frame)}


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), min_size=1, max_size=5))
def test_any_cells_give_values_or_an_input_error(cells):
    table = Table(pd.DataFrame({"x": cells}))
    for parse in (read_numbers, read_dates):
        with suppress(InputError):
            found = parse(table.column("x"), table)
            assert np.isnan(found.values[found.unreadable]).all()
    with suppress(InputError):
        assert not np.isinf(read_rates(table, "x")).any()


@given(
    st.lists(st.integers(0, 10**11), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "{} CHF", "₹{}", "{} kg"]),
    st.sampled_from([1, -1]),
)
def test_numbers_read_back_in_any_notation(cents, marks, form, sign):
    values = sign * np.array(cents) / 100
    cells = pd.Series([form.format(f"{value:,.2f}".translate(str.maketrans(",.", marks))) for value in values])
    np.testing.assert_allclose(read_numbers(cells, Table(cells.to_frame())).values, values)


@given(
    st.lists(st.dates(date(1940, 1, 1), date(2039, 12, 31)), min_size=1),
    st.sampled_from(["%F", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%Y/%m/%d", "%d%b%Y", "%d%b%y", "%B %d, %Y"]),
)
def test_dates_read_back_in_any_spelling(days, spelling):
    cells = pd.Series([day.strftime(spelling) for day in days])
    found = read_dates(cells, Table(cells.to_frame(), conventions=Conventions(dates="dmy")))
    assert found.values.tolist() == [(day - date(1970, 1, 1)).days for day in days]
