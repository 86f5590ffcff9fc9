"""A table as people really save it gives the rows that a clean one gives."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from umauc_lightning import InputError
from umauc_lightning.analyst.example import example_tables
from umauc_lightning.analyst.inputs.files import Files
from umauc_lightning.analyst.inputs.preparation import Choices, prepare
from umauc_lightning.analyst.inputs.ranking import Order
from umauc_lightning.analyst.inputs.sample import Groups, Sample
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.tables.numbers import read_dates
from umauc_lightning.tables.table import Conventions, Table

TABLES = example_tables(400)
PEOPLE = TABLES["people"].replace({"Alder": "06037", "Birch": "NA", "Cedar": "Doña Ana", "weekly": "à pied"})
PEOPLE["income"] = np.random.default_rng(0).integers(50_000, 9_000_000, 400) / 4
PEOPLE["share"] = np.random.default_rng(1).integers(1, 100, 400) / 100
COUNTIES = TABLES["counties"].replace({"Alder": "06037", "Birch": "NA", "Cedar": "Doña Ana"})


def csv(frame=PEOPLE, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def restyled(column, style, **options):
    return csv(PEOPLE.assign(**{column: PEOPLE[column].map(style)}), **options)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def intake(people=None, order=None, most_positive="highest", include=None, by=None, method="auto", **options):
    for name, content in (("people", people or csv()), ("order", order or csv(COUNTIES))):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    options = {"group": "county", "id_column": "person"} | options
    return prepare(
        Files([Path("people")], Order(Path("order"), most_positive, by), **options).read(),
        Choices(method, include=include),
    )


def prepare_table(frame, group, **settings):
    names = [str(number) for number in range(group.max() + 1)]
    groups = Groups.ordered(group, names, names, -np.arange(len(names)))
    return prepare(Sample([Table(frame)], groups), Choices(**settings))


@cache
def clean_intake():
    return intake()


def assert_as_clean(found):
    clean = clean_intake()
    np.testing.assert_allclose(found.features, clean.features, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(found.groups.bag_of_row, clean.groups.bag_of_row)


SPELLINGS = {
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "tabs": csv(sep="\t"),
    "Excel's sep hint": "sep=;\n" + csv(sep=";"),
    "all quoted": csv(quoting=1),
    "thousands": restyled("income", "{:,.2f}".format),
    "European thousands": restyled("income", lambda x: f"{x:,.2f}".translate({44: 46, 46: 44}), sep=";", decimal=","),
    "currency": restyled("income", "${:,.2f}".format),
    "percent": restyled("share", "{:.0%}".format),
    "BOM": csv().encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "cp1252": csv().encode("cp1252"),
    "CRLF": csv().replace("\n", "\r\n"),
    "title and footnote": "People, by county\n\n" + csv() + "\nSource: made up\n",
    "totals": csv() + ",Total,17000,9000,,,,,99999999,200\n",
    "empty rows": csv().replace("\n0001", "\n,,,,,,,,,\n\n0001"),
    "spaces": csv().replace(",", " , "),
    "full stops": csv().replace(",never,", ",never.,", 9),
    "upper case": csv().upper(),
    "reordered columns": csv(PEOPLE.iloc[:, ::-1]),
    "day first": csv(date_format="%d.%m.%Y"),
    "month first": csv(date_format="%m/%d/%y"),
    "short years": csv(date_format="%d-%b-%y"),
    "month names": csv(date_format="%B %d, %Y"),
    "question marks": csv(na_rep="?"),
    "N/A": csv(na_rep="N/A"),
    "Parquet": saved(PEOPLE.to_parquet),
    "Excel": saved(lambda file: PEOPLE.to_excel(file, index=False, startrow=2, startcol=1)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(name):
    assert_as_clean(intake(SPELLINGS[name]))


def test_a_table_with_no_header_keeps_its_first_row():
    found = intake(csv(PEOPLE.assign(person=range(400)), header=False), group="2", id_column="1")
    assert len(found.groups.of_row) == len(PEOPLE)
    assert [feature.kind for feature in found.table.features].count("number") == 5


def test_kinds_and_names_survive():
    found = intake()
    assert {"06037", "NA", "Doña Ana"} <= set(found.groups.names)
    assert {feature.name: feature.kind for feature in found.table.features} == {
        **dict.fromkeys(["age", "bmi", "clinics_per_10k", "income", "share"], "number"),
        **{"last_visit": "date", "smoker": "category", "exercise": "category"},
    }


BY_RATE = COUNTIES.sort_values("rate", ascending=False)


@pytest.mark.parametrize(
    ("order", "options"),
    [
        (csv(BY_RATE[["county"]], header=False), {"most_positive": "first"}),
        (csv(BY_RATE[["county"]][::-1]), {"most_positive": "last"}),
        (csv(BY_RATE.assign(rate=range(1, 17)), header=False), {"most_positive": "lowest"}),
        (csv(COUNTIES.assign(rate=1, deaths=COUNTIES["rate"])), {"by": "Deaths"}),
        (csv(COUNTIES.assign(rate=COUNTIES["rate"].map("{:.1%}".format)), sep=";").replace(".", ","), {}),
        (COUNTIES.to_csv(), {}),
        (csv(COUNTIES.iloc[:, ::-1]), {}),
        (csv(COUNTIES) + "Total,0.3\n", {}),
    ],
)
def test_the_order_may_be_a_list_ranks_or_rates(order, options):
    assert_as_clean(intake(order=order, **options))


def test_an_index_is_not_taken_for_numbered_groups():
    people = csv(PEOPLE.assign(county=PEOPLE["age"] % 4 + 1))
    assert intake(people, ",g,rate\n1,1,0.5\n2,2,0.1\n3,3,0.4\n4,4,0.2\n").groups.names == ["1", "3", "4", "2"]
    with pytest.raises(InputError, match=r"could be in.*--order-group"):
        intake(people, ",g,rate\n1,4,0.5\n2,3,0.1\n3,2,0.4\n4,1,0.2\n")


@pytest.mark.parametrize("write", [csv, lambda frame: saved(frame.to_parquet)])
def test_a_code_for_missing_is_matched_by_value_and_kept_with_the_preprocessing(write):
    coded = PEOPLE.fillna({"bmi": -99})
    found = intake(write(coded), conventions=Conventions(missing=("-99",)))
    assert_as_clean(found)
    stored = TableEncoder.from_json(json.loads(json.dumps(found.table.to_json())), Path())
    np.testing.assert_allclose(stored.encode(coded), found.features)


def test_two_digit_years_get_one_century_in_every_spelling():
    cells = pd.Series(["13-Mar-60", "13/03/60", "March 13, 60", "13/03/60 00:00", "1960-03-13"])
    assert set(read_dates(cells, Table(cells.to_frame())).values) == {-3581}


def test_a_sheet_can_be_chosen():
    def write(file):
        with pd.ExcelWriter(file) as writer:
            PEOPLE[:300].to_excel(writer, sheet_name="2023", index=False)
            PEOPLE.to_excel(writer, sheet_name="2024", index=False)

    assert_as_clean(intake(saved(write), conventions=Conventions(sheet="2024")))
    with pytest.raises(InputError, match="'2023', '2024'"):
        intake(saved(write), conventions=Conventions(sheet="2025"))


def test_a_noisy_group_figure_is_told_from_a_strong_trait_of_individuals():
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=3_000)
    rate = np.array([0.98, 0.9, 0.7, 0.3, 0.1, 0.02])[group]
    columns = {"trait": rng.normal(6 * (rng.random(3_000) < rate)), "one_typo": np.r_[1e9, rng.normal(size=2_999)]}
    columns |= {"noisy": rng.normal(rate, 0.3), "noisier": rng.normal(rate, 0.6)}
    prepared = prepare_table(pd.DataFrame(columns), group, method="umauc")
    assert list(prepared.left_out) == ["noisy"]


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr("umauc_lightning.model.features.MOST_CATEGORIES", 50)
    codes = pd.DataFrame({"code": np.arange(1_200) // 20})
    with pytest.raises(InputError, match="the limit is 50"):
        prepare_table(codes, np.arange(1_200) % 2, categorical=["code"])


def test_tied_groups_share_a_bag():
    found = intake(order=csv(BY_RATE.assign(rate=np.repeat([4, 3, 2, 1], 4))))
    assert found.groups.bag_of_group.tolist() == np.repeat(range(4), 4).tolist()


@pytest.mark.parametrize(
    ("people", "order", "phrase"),
    [
        (None, csv(COUNTIES[COUNTIES["county"] != "Oak"]), "In the data but not in order: 'Oak'"),
        (None, csv(COUNTIES) + "Yew,0.5\n", "In order but not in the data: 'Yew'"),
        (None, csv(COUNTIES) + "OAK,0.5\n", "ranked more than once.*'Oak'"),
        (None, csv(COUNTIES.assign(rate=1)), "equal rank"),
        (None, csv(COUNTIES[["county"]]), "first or last"),
        (csv().replace(",Oak,", ",,", 1), None, "has no group"),
        (csv().replace("county", "country"), None, "Did you mean 'country'"),
        (restyled("age", lambda age: "forty" if age == 40 else age), None, "'age': 'forty' \\(row"),
        (restyled("last_visit", lambda day: f"0{day.day % 9 + 1}/10/2025"), None, "--dates"),
        (csv(PEOPLE[["person", "county"]].assign(x=[f"1,{n:03d}" for n in range(400)]), sep=";"), None, "--decimal"),
        (csv() + "000401,Oak,1,2,3,4,5,6,7,8,9\n", None, "line 402: 11 cells"),
        (csv().replace(",Oak,", ',"Oak,', 1), None, "quotation mark"),
        (csv().replace(",0.5\n", ',"0.5\n\n', 1), None, "quotation mark"),
        (None, csv(COUNTIES) + 'Yew,"0.5\n', "quotation mark"),
        (None, csv(COUNTIES).replace(",0.05", ",inf"), "'inf' \\(row"),
        (None, csv(COUNTIES).replace(",0.05", ","), "no rate or rank"),
        (None, csv(COUNTIES.assign(rate=["850", "1.200"] * 8), sep="\t"), "--decimal"),
        (csv(PEOPLE[:0]), None, "no rows"),
        (SPELLINGS["Parquet"][:-20], None, "damaged Parquet"),
        (",".join(f"c{n}" for n in range(5_001)), None, "the limit is 5,000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(people, order, phrase):
    with pytest.raises(InputError, match=phrase):
        intake(people, order)


def test_unmatched_groups_are_dropped_only_on_request_and_counted():
    found = intake(order=csv(COUNTIES[COUNTIES["county"] != "Oak"]), drop_unmatched=True)
    lost = (PEOPLE["county"] == "Oak").sum()
    assert len(found.groups.of_row) == len(PEOPLE) - lost
    assert f"with {lost} rows" in found.warnings[0]


def test_tiny_groups_are_named():
    found = intake(csv().replace(",Oak,", ",Yew,", 2), csv(COUNTIES) + "Yew,0.5\n")
    assert "Tiny groups" in found.warnings[0]
    assert "'Yew'" in found.warnings[0]


def test_ids_and_columns_that_give_the_group_away_are_left_out():
    nearly = PEOPLE["clinics_per_10k"] + np.random.default_rng(0).normal(0, 0.3, 400)
    town = PEOPLE["county"] + (PEOPLE["age"] % 2).astype(str)
    people = csv(PEOPLE.assign(nearly=nearly, town=town, constant=1))
    assert set(intake(people, id_column=None).left_out) == {"person", "town", "constant"}
    left_out = intake(people, id_column=None, method="umauc").left_out
    assert set(left_out) == {"person", "clinics_per_10k", "nearly", "town", "constant"}
    kept = intake(people, include=["nearly"], method="umauc")
    assert "nearly" not in kept.left_out
    assert "'nearly' is used, although" in kept.warnings[0]


def test_a_file_for_each_group():
    Path("bags").mkdir()
    for index, (name, rows) in enumerate(PEOPLE.drop(columns="county").groupby(PEOPLE["county"])):
        options = {"sep": ";", "decimal": ","} if index % 2 else {}
        Path("bags", f"{name}.csv").write_text(csv(rows, **options))
    Path("bags/order.csv").write_text(csv(COUNTIES))
    sample = Files([Path("bags")], Order(Path("bags/order.csv")), id_column="person").read()
    found, clean = prepare(sample, Choices()), intake()
    assert found.groups.names == clean.groups.names
    rows = [one.features[np.argsort(one.groups.of_row, kind="stable")] for one in (found, clean)]
    np.testing.assert_allclose(*rows)


def test_input_beyond_the_memory_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr("umauc_lightning.tables.limits._memory", lambda: 10_000)
    with pytest.raises(InputError, match="people needs about"):
        intake()
