"""A column gets the kind and the values that it has, and what was taken for granted is said."""

import numpy as np
import pandas as pd
import pytest
from offices import NAMES, ROWS, people, read

from helpers import assert_refused
from umauc_lightning import InputError, UmAUCRanker
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.table import Table

AMOUNTS = np.arange(ROWS) % 30 + 1


def column(cells, name="x"):
    (found,), _ = read_columns([Table(pd.DataFrame({name: list(cells)}))], [name])
    return found


@pytest.mark.parametrize("form", ["{} CHF", "CHF {}", "₹{}", "R$ {}", "{}kg", "{} years", "{:03d}"])
def test_units_and_padding_leave_a_number(form):
    found = column(map(form.format, AMOUNTS), "visits")
    assert found.kind == "number"
    np.testing.assert_array_equal(found.values, AMOUNTS)


@pytest.mark.parametrize(
    ("form", "name"),
    [("Ward {}", "x"), ("{}B", "x"), ("0{}37", "x"), ("{:03d}", "job_code"), ("{:03d}", "ward"), ("{}G", "x")],
)
def test_codes_stay_categories(form, name):
    assert column(map(form.format, AMOUNTS), name).kind == "category"


def test_a_refusal_on_a_scale_is_said_to_be_missing():
    assert column([*"12345" * 3, "Refused"]).notes == ("is read as numbers, and its words for no answer as missing",)


def test_a_minus_may_follow_the_number():
    assert column(["35.3-", "7.1", "1,204.5-"]).values.tolist() == [-35.3, 7.1, -1204.5]


def test_two_units_are_not_mixed():
    with pytest.raises(InputError, match=r"'5 lb' \(row 30\)"):
        column([*map("{} kg".format, range(30)), "5 lb"])
    encoder = read(data=people(mass=[f"{amount} kg" for amount in AMOUNTS])).prepared.table
    with pytest.raises(InputError, match="is in 'lb', and was in 'kg'"):
        encoder.encode(people(mass="5 lb"))


def test_padded_amounts_can_be_declared():
    data = people(age=[f"{amount * 7:03d}" for amount in AMOUNTS])
    assert "--numeric 'age'" in read(data=data).text
    assert read("--numeric", "age", data=data).feature("age").centre == pytest.approx(7 * AMOUNTS.mean(), rel=0.02)


def test_the_dates_of_stata_and_sas():
    found = column(["28May2021", "28MAY2021", "28may21", "28MAY2021:12:00:00"])
    assert (found.kind, found.values.tolist()) == ("date", [18775, 18775, 18775, 18775.5])


def test_numbers_stay_numbers_however_many_are_not_available():
    cells = np.where(np.arange(ROWS) % 5 < 3, "Not Available", AMOUNTS.astype(str))
    found = column(cells)
    np.testing.assert_array_equal(found.values, np.where(cells == "Not Available", np.nan, AMOUNTS))
    assert "no answer as missing" in found.notes[0]
    assert_refused(read(data=people(x=np.char.replace(cells, "Not Available", "Pending"))), "'Pending'", "--missing")


@pytest.mark.parametrize(
    ("cells", "flags", "stray"),
    [
        ([f"{amount}.{amount + 100}" for amount in AMOUNTS], ["--decimal", ","], "950.5"),
        ([f"01/{amount % 12 + 1:02d}/2021" for amount in AMOUNTS], ["--dates", "dmy"], "03/15/2021"),
    ],
)
def test_a_flag_wins_and_the_cell_that_contradicts_it_is_named(cells, flags, stray):
    data = people(x=[*cells[:-1], stray]).drop(columns="marker")
    assert_refused(read(*flags, data=data), f"'{stray}' (row {ROWS + 1})", " ".join(flags))
    centre = read(*flags, data=data[:-1]).feature("x").centre
    assert centre == (pytest.approx(15_500, rel=0.02) if "--decimal" in flags else pytest.approx(18_780, abs=20))


def test_a_decimal_flag_that_no_file_follows_is_refused():
    assert_refused(read("--decimal", ","), "'marker'", "--decimal ,")


def test_survey_codes_draw_a_warning_and_a_code_can_be_kept_to_its_column():
    data = people(pills=np.resize([1, 2, 1, 2, 1, 7, 9], ROWS), visits=np.arange(ROWS) % 11)
    assert "--missing 'pills=7' --missing 'pills=9'" in read(data=data).text
    assert "'visits' has a code for missing in 11 cells" in read("--missing", "7", data=data).text
    reading = read("--missing", "pills=7", "--missing", "pills=9", data=data)
    assert reading.feature("pills").knots == [1, 2]
    assert not reading.feature("visits").has_missing
    np.testing.assert_array_equal(reading.prepared.table.encode(data), reading.prepared.features)


def test_survey_weights_are_no_predictors_and_a_body_weight_is():
    draws = np.random.default_rng(1).random((3, ROWS))
    reading = read(data=people(person_weight=draws[0], PWGTP12=draws[1], weight=draws[2]))
    assert set(reading.prepared.left_out) == {"person_weight", "PWGTP12"}
    assert "rows are not weighted" in reading.text


def test_a_repeated_column_is_read_once_and_differing_ones_can_be_excluded():
    assert read(data=people(a=AMOUNTS, A=AMOUNTS)).feature("a").centre == pytest.approx(AMOUNTS.mean())
    assert set(read("--exclude", "a", data=people(a=AMOUNTS, A=-AMOUNTS)).prepared.left_out) == {"a (1)", "A (2)"}


def test_yes_and_codes_are_known_in_another_spelling():
    data = people(zip=np.resize(["06037", "10001", "02134"], ROWS))
    prepared = read(data=data).prepared
    respelt = data.assign(smoker=data["smoker"].str[0].str.upper(), zip=data["zip"].astype(float).astype(str))
    np.testing.assert_array_equal(prepared.table.encode(respelt), prepared.features)


def test_python_is_advised_in_arguments(monkeypatch):
    data = people(pills=np.resize([1, 2, 1, 2, 1, 7, 9], ROWS))
    with pytest.warns(UserWarning, match=r"pass missing=\['pills=7', 'pills=9'\]"):
        UmAUCRanker().fit(data.drop(columns="county"), data["county"].map(NAMES.index))


def test_a_short_scale_with_a_word_of_its_own_is_a_category():
    grades = np.resize([*["9", "10", "11", "12"] * 3, "other"], len(people()))
    assert read(data=people(x=grades)).feature("x").kind == "category"
