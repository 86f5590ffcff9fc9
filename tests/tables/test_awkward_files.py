"""Files as surveys, databases and cameras write them."""

import os
import struct
import subprocess
import sys
import zipfile
import zlib
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from offices import NAMES, RATES, ROWS, assert_order, lines, people, read, saved
from PIL import Image

from helpers import assert_refused
from umauc_lightning import InputError
from umauc_lightning.tables.columns import read_columns, read_outcomes
from umauc_lightning.tables.image_files import choose_format, read_images
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.table_files import read_table

NO_ANSWERS = ["Refused to answer", "Do not know", "DK", "Inapplicable", "Not ascertained", "Valid skip", "-9. Refused"]
NO_ANSWERS += ["Don’t know/Not sure", "Prefer not to say", "(-8) DK/NA", "Legitimate skip", "Missing by design"]
PICTURE = np.arange(72).reshape(4, 6, 3)


def values_of(table, name="x"):
    return read_columns([table], [name])[0][0].values


def cells(*values, **conventions):
    return Table(pd.DataFrame({"x": values}), conventions=Conventions(**conventions))


def test_a_surveys_words_for_no_answer_are_missing_in_cells_and_as_labels():
    ages, expected = list(range(20, 40)), [*range(20, 40), *[np.nan] * len(NO_ANSWERS)]
    np.testing.assert_array_equal(values_of(cells(*map(str, ages), *NO_ANSWERS)), expected)
    labels = dict(enumerate(NO_ANSWERS, 80)) | {39: "39 or older", 20: "Missing teeth"}
    frame = pd.DataFrame({"x": [*ages, *range(80, 80 + len(NO_ANSWERS))]})
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels={"x": labels})
    np.testing.assert_array_equal(values_of(read_table(Path("t.sav"))), expected)


def test_no_answer_is_no_negative_outcome():
    table = cells("yes", "no", "Refused", "Do not know")
    assert read_outcomes(table.text("x"), "yes", table).known.tolist() == [True, True, False, False]
    table = cells("approved", "refused", "withdrawn")
    assert read_outcomes(table.text("x"), "approved", table).known.all()
    table = cells("1", "2", "7", "9")
    with pytest.raises(InputError, match="--missing 'x=7' --missing 'x=9'"):
        read_outcomes(table.text("x"), "1", table)


def test_a_date_that_may_start_with_its_year_needs_the_flag():
    with pytest.raises(InputError, match="--dates ymd"):
        values_of(cells("25-03-14", "24-11-30"))
    assert values_of(cells("25-03-14", dates="ymd"))[0] == (date(2025, 3, 14) - date(1970, 1, 1)).days
    assert np.diff(values_of(cells("27/03/14", "28/03/14"))) == 1


def test_an_infinite_value_is_no_number():
    with pytest.raises(InputError, match=r"'inf' \(row 2\)"):
        values_of(cells(1.5, 2.5, np.inf))
    assert np.isnan(values_of(cells(1.5, 2.5, np.inf, missing=("inf",)))[2])


@pytest.mark.parametrize("units", [",years,", "-,(years),yes/no", "code,in years,-", ",-,"])
def test_a_row_of_units_is_no_person(units):
    assert read_table(saved(f"id,age,smoker\n{units}\np1,40,no\n", "t.csv")).frame["id"].tolist() == ["p1"]


@pytest.mark.parametrize("name", ["people.dta", "people.sav", "people.xpt"])
def test_the_encoding_holds_for_statistical_files(name):
    options = {"version": 12} if name.endswith("dta") else {}
    write = getattr(pyreadstat, f"write_{name[-3:].replace('xpt', 'xport')}")
    write(people(["Lodz", *NAMES[1:]]), name, **options)
    saved(Path(name).read_bytes().replace(b"Lodz", "Łódź".encode("cp1250")), name)
    order = lines("county,rate", "{},{}", names := ["Łódź", *NAMES[1:]], RATES)
    assert_order(read("--encoding", "windows-1250", data=Path(name), order=order), names)


def test_parquet_may_hold_text_as_bytes():
    table = pa.Table.from_pandas(people())
    binary = pa.schema({"county": pa.binary(), "marker": pa.float64(), "smoker": pa.binary()})
    pq.write_table(table.cast(binary), "people.parquet")
    np.testing.assert_array_equal(read(data=Path("people.parquet")).prepared.features, read().prepared.features)


def test_a_folder_of_parquet_parts_is_one_table():
    data = people().sort_values("county", kind="stable")
    data.to_parquet("parts", partition_cols=["county"], index=False)
    Path("parts/_SUCCESS").touch()
    np.testing.assert_array_equal(read(data=Path("parts")).prepared.features, read(data=data).prepared.features)
    assert len(read_table(Path("parts")).frame) == ROWS
    Path("empty").mkdir()
    with pytest.raises(InputError, match="empty"):
        read_table(Path("empty"))


def test_an_archive_of_two_tables_is_not_guessed_at():
    with zipfile.ZipFile("order.zip", "w") as archive:
        archive.writestr("men.csv", lines("county,rate", "{},{}", NAMES, RATES[::-1]))
        archive.writestr("all.csv", lines("county,rate", "{},{}", NAMES[1:], RATES[1:]))
    assert_refused(read("--drop-unmatched", order=Path("order.zip")), "'men.csv', 'all.csv'")


def pixels_of(name):
    return read_images([Path(name)], choose_format([Path(name)]))[0]


def test_twelve_bits_of_colour_in_a_png_are_not_cut_to_four():
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in 48 * PICTURE)
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 6, 4, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    saved(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)), "a.png")
    np.testing.assert_array_equal(pixels_of("a.png"), 3 * PICTURE)


@pytest.mark.parametrize("compression", [1, 8])
def test_nor_in_a_tiff(compression):
    strip = (48 * PICTURE).astype("<u2").tobytes()
    strip = zlib.compress(strip) if compression == 8 else strip
    tags = {256: 6, 257: 4, 258: 16, 259: compression, 262: 2, 273: 110, 277: 3, 279: len(strip)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    saved(b"II*\0\x08\0\0\0\x08\0" + entries + bytes(4) + strip, "a.tif")
    np.testing.assert_array_equal(pixels_of("a.tif"), 3 * PICTURE)


def test_a_photo_has_its_upright_size_although_another_tag_is_mistyped():
    orientation, resolution_as_text = struct.pack("<HHII", 0x112, 3, 1, 6), struct.pack("<HHI4s", 0x11A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    Image.fromarray(np.rot90(PICTURE).astype(np.uint8)).save("a.png", exif=exif)
    np.testing.assert_array_equal(pixels_of("a.png"), PICTURE)
    Image.fromarray(PICTURE.astype(np.uint8)).save("b.png", exif=b"Exif\0\0rubbish")
    np.testing.assert_array_equal(pixels_of("b.png"), PICTURE)


def test_a_lab_tiff_keeps_its_colour():
    Image.new("RGB", (4, 4), (200, 40, 40)).convert("LAB").save("a.tif")
    np.testing.assert_allclose(pixels_of("a.tif")[0, 0], (200, 40, 40), atol=3)


def test_a_closed_output_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-c", "from umauc_lightning.cli.main import main; main()", "example"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
    assert Path("example/people.csv").exists()
