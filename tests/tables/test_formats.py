"""The same values give the same rows from any format, and what is too large is refused before it is read."""

import gzip
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from offices import CODES, NAMES, RATES, ROWS, assert_order, lines, people, read, saved
from PIL import Image

from helpers import assert_refused
from umauc_lightning import InputError
from umauc_lightning.model.embedding import as_input_of
from umauc_lightning.model.images import ImageFiles
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.tables import delimited, workbooks
from umauc_lightning.tables.image_files import ImageFormat, choose_format, read_images
from umauc_lightning.tables.numbers import read_dates
from umauc_lightning.tables.table import Conventions
from umauc_lightning.tables.table_files import read_rows, read_table

CSV = people().to_csv(index=False)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(frame, formats=(), far=None):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(row)
    for letter, form in dict(formats).items():
        for cell in book.active[letter][1:]:
            cell.number_format = form
    if far:
        (book.active if far == "beside" else book.create_sheet("notes"))["ZZ100000"] = "x"
    book.save("people.xlsx")
    return Path("people.xlsx")


WRITERS = {
    "people.dta": lambda path: pyreadstat.write_dta(people(), path),
    "people.sav": lambda path: pyreadstat.write_sav(people(), path),
    "people.zsav": lambda path: pyreadstat.write_sav(people(), path, compress=True),
    "people.por": lambda path: pyreadstat.write_por(people(), path),
    "people.xpt": lambda path: pyreadstat.write_xport(people(), path),
    "people.csv.gz": lambda path: saved(gzip.compress(CSV.encode()), path),
    "people.zip": lambda path: zipped(path, {"p-Data.csv": CSV, "p-Metadata.csv": "name\ncounty\n", "a.pdf": ""}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_reads_as_csv_does_and_is_refused_when_cut_short(name):
    WRITERS[name](name)
    np.testing.assert_array_equal(read(data=Path(name)).prepared.features, read().prepared.features)
    assert_refused(read(data=saved(Path(name).read_bytes()[:100], name)), name)


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_name_categories_and_missing_values(kind):
    age = np.resize([20, 30, 40, 50, 99], ROWS)
    coded = people(list(map(int, CODES)), age=age).assign(smoker=(people()["smoker"] == "yes") + 1)
    labels = {"county": dict(zip(map(int, CODES), NAMES, strict=True)), "smoker": {1: "No", 2: "Yes"}}
    write = getattr(pyreadstat, f"write_{kind}")
    write(coded, f"people.{kind}", variable_value_labels=labels | {"age": {99: "Refused"}})
    plain = read(data=people(age=np.where(age == 99, np.nan, age)))
    np.testing.assert_array_equal(read(data=Path(f"people.{kind}")).prepared.features, plain.prepared.features)
    by_code = read(data=Path(f"people.{kind}"), order=lines("fips,rate", "{},{}", CODES, RATES))
    assert_order(by_code, [code.lstrip("0") for code in CODES])


def test_an_archive_of_several_tables_or_of_too_many_bytes_is_refused(monkeypatch):
    zipped("two.zip", {"2030.csv": CSV, "2031.csv": CSV})
    assert_refused(read(data=Path("two.zip")), "'2030.csv', '2031.csv'")
    monkeypatch.setattr("umauc_lightning.tables.table_files.most_unpacked_bytes", lambda path: 1_000)
    for name in ("people.csv.gz", "people.zip"):
        WRITERS[name](name)
        assert_refused(read(data=Path(name)), "limit", "1,000")


def test_a_sheets_percentages_and_padded_ids_are_read_as_it_shows_them():
    ratio = np.resize([0.66, 0.5, 1.08, 0.28, 0.07], ROWS)
    sheet = workbook(people(ratio=ratio, id=range(101, 101 + ROWS)), {"D": "0%", "E": "00000"})
    assert read_table(sheet).text("id").iloc[0] == "00101"
    text = people(ratio=[f"{value:.0%}" for value in ratio])
    for data in (sheet, text, people(ratio=ratio), people(ratio=100 * ratio)):
        prepared = read(data=data).prepared
        for new in (read_table(sheet), text):
            np.testing.assert_allclose(prepared.table.encode(new), prepared.features, atol=1e-5)


@pytest.mark.parametrize("far", ["beside", "on another sheet"])
def test_a_far_cell_does_not_make_its_whole_rectangle(far, monkeypatch):
    real = workbooks.CalamineWorkbook.from_filelike

    class OnlySmallSheets:
        def __init__(self, file):
            self.book = real(file)
            self.sheet_names = self.book.sheet_names

        def get_sheet_by_name(self, name, **options):
            assert far != "beside"
            assert name != "notes"
            return self.book.get_sheet_by_name(name, **options)

        from_filelike = classmethod(lambda cls, file: cls(file))

    monkeypatch.setattr(workbooks, "CalamineWorkbook", OnlySmallSheets)
    np.testing.assert_array_equal(read(data=workbook(people(), far=far)).prepared.features, read().prepared.features)


def test_the_empty_rows_above_a_far_cell_are_not_turned_into_text():
    rows = [["a", "b"], *[["", ""]] * 3, ["", 0]]  # As calamine gives any sheet but a sparse one of .xlsx.
    (block,) = workbooks._blocks(rows, {}, "sheet")
    assert block.to_dict("index") == {1: {0: "a", 1: "b"}, 5: {0: "", 1: "0"}}


def test_parquet_keeps_long_ids_and_far_dates_and_skips_tensors():
    columns = {
        "id": pa.array([2**63 + 1, 2**63 + 2, None], pa.uint64()),
        "until": pa.array([datetime(9999, 12, 31)] * 3, pa.timestamp("us")),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2))),
    }
    pq.write_table(pa.table(columns), "t.parquet", use_deprecated_int96_timestamps=True)
    table = read_table(Path("t.parquet"))
    assert list(table.frame) == ["id", "until"]
    assert table.text("id").tolist() == [str(2**63 + 1), str(2**63 + 2), ""]
    assert read_dates(table.column("until"), table).values[0] == (datetime(9999, 12, 31) - datetime(1970, 1, 1)).days


@pytest.mark.parametrize("start", ["BM", "BMI", "MZ", "ID3", "GIF89a", "RIFF", "PK"])
def test_text_that_starts_like_another_format_is_text(start):
    assert list(read_table(saved(f"{start},age\n1,20\n2,30\n", "t.csv")).frame) == [start, "age"]


@pytest.mark.parametrize(
    ("second", "rows"), [("Name,Age in years,Pay", 3), ("Cy Wu,Refused,No data", 4), ("Cy Wu,90+,<5", 4)]
)
def test_a_second_header_is_skipped_and_a_first_person_is_not(second, rows):
    content = f"name,age,pay\n{second}\nAl,20,5\nBo,30,6\nDi,40,7\n"
    assert len(read_table(saved(content, "t.csv")).frame) == rows


@pytest.mark.parametrize(
    "content",
    [
        '[{"county":"Ash","rate":31.4},{"county":"Elm","rate":55.9}]',
        '{"county":"Ash","rate":31.4}\n{"county":"Elm","rate":55.9}\n',
        '[["county","rate"],\n["Ash","31.4"]]',
        "\n<!DOCTYPE html>\n<ul>\n<li>Birch</li>\n<li>Ash</li>\n</ul>",
        '<?xml version="1.0"?>\n<Workbook/>',
    ],
)
def test_json_and_web_pages_are_named_as_such(content):
    assert_refused(read(order=content), "JSON, HTML or XML")


@pytest.mark.parametrize("first", ["[county]", "<county>", "{county}"])
def test_a_header_in_brackets_is_a_tables(first):
    assert list(read_table(saved(f"{first},rate\nAsh,3\nElm,5\n", "t.csv")).frame) == [first, "rate"]


def test_a_nul_character_is_named():
    assert_refused(read(data=CSV.replace("Ash", "Ash\0", 1)), "NUL")


@pytest.mark.parametrize("content", ["county,€\nElm,Ash\n597,0.115\n", "Région,% ≥\nAsh,466\nElm,491\n"])
def test_a_short_file_of_utf8_is_not_taken_for_cp1252(content):
    assert ",".join(read_table(saved(content, "t.csv")).frame) == content.split("\n")[0]


@pytest.mark.parametrize("length", range(28, 38))
def test_a_long_files_encoding_is_guessed_from_its_start_wherever_that_ends(length, monkeypatch):
    monkeypatch.setattr(delimited, "_BYTES_TO_GUESS_FROM", length)
    content = "name,x\nAsh,1\nBirch,2\nCedar,3\nKöln€,4\n"
    assert read_table(saved(content, "t.csv")).frame.iloc[-1, 0] == "Köln€"


def test_a_letter_of_cp1252_past_the_guess_is_not_garbled(monkeypatch):
    monkeypatch.setattr(delimited, "_BYTES_TO_GUESS_FROM", 100)
    path = saved((CSV + "Köln,6.1,no\n").encode("cp1252"), "t.csv")
    with pytest.raises(InputError, match="Pass --encoding"):
        read_table(path)
    assert read_table(path, Conventions(encoding="cp1252")).frame.iloc[-1, 0] == "Köln"


def test_a_delimiter_that_a_file_lacks_is_said_not_to_hold_there():
    assert "people.csv has no ';', so it is split at ','" in read("--delimiter", ";").text


def test_a_letter_of_cp1252_is_found_late_in_a_file():
    content = "name,x\n" + f"{'a' * 100},1\n" * 15_000 + "Köln,2\n"
    assert read_table(saved(content.encode("cp1252"), "t.csv")).frame.iloc[-1, 0] == "Köln"


def test_blocks_may_end_anywhere_and_rows_keep_their_lines(monkeypatch):
    content = "id,note,x\n" + "".join(f'{n},"two\nlines",{n}\n\n{n}b,short\n' for n in range(40)) + "Source: none\n"
    whole = read_table(saved(content, "t.csv")).frame
    assert whole.loc[[158, 161]].to_numpy().tolist() == [["39", "two\nlines", "39"], ["39b", "short", ""]]
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 37)
    pd.testing.assert_frame_equal(read_table(Path("t.csv")).frame, whole)


@pytest.mark.parametrize(("shape", "phrase"), [((10**9, 100), "truncated"), ((0, 6_000), "limit is 5,000")])
def test_an_array_with_an_impossible_shape_is_refused(shape, phrase):
    with zipfile.ZipFile("x.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=phrase):
        read_rows(Path("x.npz"), None)


RAMP = np.arange(64).reshape(8, 8)


@pytest.mark.parametrize(
    ("name", "pixels", "grey"),
    [
        ("a.tif", (RAMP / 64).astype(np.float32), 4 * RAMP),
        ("a.png", (64 * RAMP).astype(np.uint16), 4 * RAMP),
        ("a.png", (1024 * RAMP).astype(np.uint16), 4 * RAMP),
        ("a.png", np.dstack([0 * RAMP, 4 * RAMP]).astype(np.uint8), 255 - 4 * RAMP),
        ("a.png", np.dstack([0 * RAMP + 255, 4 * RAMP]).astype(np.uint8), 4 * RAMP),
    ],
    ids=["floats", "12 bits", "16 bits", "black ink", "white ink"],
)
def test_deep_and_transparent_images_keep_their_picture(name, pixels, grey):
    Image.fromarray(pixels).save(name)
    np.testing.assert_array_equal(read_images([Path(name)], choose_format([Path(name)], None))[0, ..., 0], grey)


def test_an_image_that_would_be_blank_on_the_models_scale_is_refused():
    Image.fromarray(RAMP.astype(np.uint16)).save("a.png")
    with pytest.raises(InputError, match="would be blank"):
        read_images([Path("a.png")], ImageFormat(8, 8, 1))


def image_folders(image):
    for name in NAMES:
        Path("images", name).mkdir(parents=True)
        for index in range(10):
            image.save(Path("images", name, f"{index}.png"))
    return Path("images")


def test_images_too_large_to_train_on_are_refused(monkeypatch):
    monkeypatch.setattr("umauc_lightning.tables.limits._memory", lambda: 10**8)
    reading = read("--image-size", "128", data=image_folders(Image.new("L", (4, 4))))
    assert_refused(reading, "128×128", "--image-size")


@pytest.mark.release
def test_a_pretrained_networks_crop_and_interpolation_are_those_of_its_library():
    from torchvision.models import ResNet18_Weights
    from torchvision.transforms.functional import center_crop, resize

    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8))
    image.save(path := Path("a.png"))
    images = as_input_of(build_extractor("torchvision:resnet18"), ImageFiles([path], choose_format([path])))
    preset = ResNet18_Weights.DEFAULT.transforms()
    theirs = center_crop(resize(image, preset.resize_size, preset.interpolation), preset.crop_size)
    ours = images.first()[0].numpy()
    assert np.abs(ours - np.asarray(theirs, dtype=float)).mean() < 2


def test_a_sheet_of_notes_is_passed_over_although_no_column_is_named():
    assert len(read_table(workbook(people(), far="on another sheet")).frame) == ROWS
