"""What gets passed on holds nothing that only a few people share, and identifiers are no predictors."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import preparing
import pytest

from helpers import umauc
from umauc_lightning import InputError, UmAUCRanker

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 1_200
RNG = np.random.default_rng(0)
COUNTY = RNG.integers(8, size=ROWS)
# Twenty people have thirty rows each, and the others one.
PERSON = RNG.permutation(np.r_[np.repeat(np.arange(20), 30), np.arange(20, 620)])
TRAITS = pd.DataFrame({"marker": RNG.normal(COUNTY / 8).round(2), "smoker": RNG.choice(["yes", "no"], ROWS)})
SYLLABLES = ["ka", "zor", "vex", "qui", "lum", "dra", "pho", "nix", "tal", "wyn", "bre", "osk"]


def of_each(make, who=PERSON):
    rng = np.random.default_rng(1)
    return np.array([make(rng) for _ in range(who.max() + 1)], dtype=object)[who]


def word(rng):
    return "".join(rng.choice(SYLLABLES, 3)).title()


def prepared(table, y=COUNTY, groups=None, **settings):
    return preparing.prepared(table, y, groups, **settings)


def feature(found, name):
    return next(one for one in found.table.features if one.name == name)


def test_a_search_of_everything_that_is_passed_on_finds_nothing_planted():
    name = of_each(lambda rng: f"{word(rng)} {word(rng)}")
    table = TRAITS.assign(
        county=COUNTY,
        a=name,
        b=of_each(lambda rng: f"+1 555 {rng.integers(100, 999)} {rng.integers(1000, 9999)}"),
        c=[f"{one.replace(' ', '.')}@example.org" for one in name],
        d=of_each(lambda rng: rng.integers(10**7, 10**8)),
        income=np.where(PERSON == 0, 987654.32, of_each(lambda rng: round(rng.lognormal(10, 0.5), 2))),
        born=of_each(lambda rng: str(np.datetime64("1950-01-01") + rng.integers(15_000))),
        diagnosis=np.where(PERSON < 3, "kuru", RNG.choice(["asthma", "gout", "none"], ROWS)),
        notes=[
            f"seen today with {RNG.choice(['cough', 'rash'])} and told to rest, says {one}son {visit}"
            for visit, one in enumerate(np.where(PERSON == 1, "Xylophagus", "Ann"))
        ],
    )
    table.loc[PERSON == 2, "born"] = "1911-11-23"
    table.to_csv("people.csv", index=False)
    pd.Series(np.linspace(0.1, 0.8, 8), name="rate").rename_axis("county").to_csv("order.csv")
    fit = ["fit", "people.csv", "--group=county", "--order=order.csv", "--of=1", "--epochs=1"]
    assert umauc(*fit).code == 0
    ranker = UmAUCRanker(epochs=1, random_state=0).fit(table.drop(columns="county"), COUNTY)
    files = [path.read_bytes() for path in Path("model").rglob("*") if path.is_file()]
    passed_on = b"".join([*files, pickle.dumps(ranker)]).lower()
    repeating = table[PERSON < 20]
    planted = {*repeating.a, *repeating.b, *repeating.c, *table.income, *table.notes}
    planted |= {"kuru", "xylophagus", "xylo", "1911-11-23"}
    assert [one for one in planted if str(one).lower().encode() in passed_on] == []
    numbers = set(re.findall(rb"(?<![\d.])\d+", passed_on))  # Not decimals, where any digits may turn up.
    assert [one for one in set(table.d) if str(one).encode() in numbers] == []
    assert all(common in passed_on for common in (b"asthma", b"cough"))
    summary = json.loads(Path("model/summary.json").read_text())
    assert set(summary["left_out"]) == set(ranker.left_out_) == {"a", "b", "c", "d"}


def test_examples_come_back_when_asked_for():
    texts = [f"the parcel {row} came {'late' if county > 3 else 'early'} today" for row, county in enumerate(COUNTY)]
    images = np.random.default_rng(0).integers(256, size=(80, 8, 8), dtype=np.uint8)
    for x, example in ((texts[:80], "the parcel"), (images, "data:image/jpeg")):
        for asked in (False, True):
            UmAUCRanker(epochs=1, random_state=0, show_examples=asked).fit(x, COUNTY[:80] // 4).report("report.html")
            page = Path("report.html").read_text()
            assert (example in page, "--show-examples" in page) == (asked, not asked)


GIVEN_NAMES = ["Amy", "Brian", "Carlos", "Diane", "Fatima", "Ivan", "Kevin", "Megan", "Olga", "Pierre"]
GIVEN_NAMES += [(one + other).title() for one in SYLLABLES for other in SYLLABLES[:4]]
IDENTIFIERS = {
    "made-up names": lambda rng: f"{word(rng)} {word(rng)}",
    "surname first": lambda rng: f"{word(rng).upper()}, {word(rng).upper()}",
    "lower case": lambda rng: f"{rng.choice(['maria', 'josé', 'wei', 'olga', 'omar'])} {word(rng).lower()}",
    "made-up, in lower case": lambda rng: f"{word(rng)} {word(rng)}".lower(),
    "given names": lambda rng: rng.choice(GIVEN_NAMES),
    "chinese": lambda rng: rng.choice(list("王李张刘陈")) + "".join(rng.choice(list("伟芳娜敏静丽强磊"), 2)),
    "email": lambda rng: f"{word(rng)}@example.org",
    "phone": lambda rng: f"({rng.integers(200, 999)}) 555-{rng.integers(10_000):04}",
    "dotted phone": lambda rng: "06." + ".".join(f"{part:02}" for part in rng.integers(100, size=4)),
    "whole number": lambda rng: int(rng.integers(10**9, 10**10)),
    "six digits": lambda rng: int(rng.integers(10**5, 10**6)),
    "padded": lambda rng: f"{rng.integers(10**5):08}",
    "record": lambda rng: f"MRN-{rng.integers(10**5):05}",
    "street": lambda rng: f"{word(rng)}straße {rng.integers(1, 99)}",
    "long address": lambda rng: f"Flat {rng.integers(1, 99)}, {word(rng)} Court, High Street, {word(rng)}",
}
JOBS = [f"{rank} {trade}" for rank in ("Senior", "Junior", "Chief", "Trainee") for trade in map(str.title, SYLLABLES)]
HONEST = {
    "Beruf": RNG.choice([job.replace(" ", "") for job in JOBS], ROWS),
    "occupation": RNG.choice(JOBS, ROWS),
    "x": RNG.choice([f"occupation {number}" for number in range(60)], ROWS),
    "Strecke": RNG.choice([f"{one[:3]} {other[:3]}".upper() for one in SYLLABLES for other in SYLLABLES[:5]], ROWS),
    "school": RNG.choice([f"{name} {one} School" for name in ("John", "Mary", "Lee") for one in SYLLABLES], ROWS),
    "product_id": RNG.integers(40, size=ROWS) * 7,
    "drug name": RNG.choice(SYLLABLES, ROWS),
    "band": RNG.choice([f"{low}0000-{low}9999" for low in range(1, 30)], ROWS),
    "Einkommen": of_each(lambda rng: int(rng.lognormal(11, 0.6))),
    "Kaufpreis": RNG.integers(150_000, 900_000, ROWS),
    "price": RNG.integers(10**6, 10**7, ROWS),
    "number of visits": RNG.poisson(30, ROWS),
    "phone": RNG.choice(["yes", "no"], ROWS),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
@pytest.mark.parametrize("who", [PERSON, np.arange(ROWS) % 110], ids=["some repeat", "all repeat"])
def test_an_identifier_is_known_by_its_cells_and_counts_the_people(kind, who):
    found = prepared(TRAITS.assign(x=of_each(IDENTIFIERS[kind], who), disease=np.where(who < 3, "kuru", "gout")))
    assert list(found.left_out) == ["x"]
    assert feature(found, "disease").levels == ["gout"]


def test_many_levels_and_large_amounts_are_still_learnt_from():
    assert prepared(TRAITS.assign(**HONEST, patient_no=PERSON)).left_out.keys() == {"patient_no"}


@pytest.mark.parametrize("settings", [{"id_column": "x"}, {"exclude": "x"}, {}])
def test_people_are_counted_by_the_id_or_by_a_column_that_fixes_their_age(settings):
    table = TRAITS.assign(x=PERSON + 100, disease=np.where(PERSON < 3, "kuru", "gout"))
    found = prepared(table if "id_column" in settings else table.assign(age=20 + PERSON % 60), **settings)
    assert "x" not in [one.name for one in found.table.features]
    assert feature(found, "disease").levels == ["gout"]


@pytest.mark.parametrize("header", ["child name", "Name of holder", "username", "nickname", "guardian"])
def test_any_name_is_somebodys_unless_its_header_says_what_else(header):
    words = of_each(word, np.arange(ROWS) % 40)
    assert list(prepared(TRAITS.assign(**{header: words}, store_name=RNG.permutation(words))).left_out) == [header]


def test_rows_of_one_group_age_and_sex_count_as_one_person():
    table = TRAITS.assign(
        age_years=np.where(PERSON > 590, 99, 20 + PERSON % 61),
        sex=PERSON % 3 == 0,
        x=np.where(PERSON < 20, of_each(word), "Other"),
        disease=np.where(PERSON < 3, "kuru", "gout"),
    )
    found = prepared(table, PERSON % 8)
    assert (feature(found, "x").levels, feature(found, "disease").levels) == (["other"], ["gout"])
    assert feature(found, "age_years").far_values == [99]


def test_identifiers_stay_out_when_screening_would_leave_nothing():
    table = pd.DataFrame(
        {"ward": COUNTY.astype(str).astype(object) + "a", "phone": of_each(IDENTIFIERS["whole number"])}
    )
    assert list(UmAUCRanker().fit(table, COUNTY).left_out_) == ["phone"]
    with pytest.raises(InputError, match="No column is left"):
        UmAUCRanker().fit(table[["phone"]], COUNTY)


def test_a_group_that_is_a_patient_is_one_person():
    patient = pd.Series(np.arange(ROWS) % 40, name="patient_id")
    table = TRAITS.assign(drug=np.where((patient < 3) & (TRAITS.smoker == "yes"), "riluzole", "aspirin"))
    assert feature(prepared(table, patient % 8, patient), "drug").levels == ["aspirin"]


def test_a_precise_value_is_one_persons_even_where_nothing_says_who():
    income = np.where(PERSON == 0, 987654.32, of_each(lambda rng: round(rng.lognormal(10, 0.5), 2))).astype(float)
    stored = feature(prepared(TRAITS.assign(income=income)), "income")
    assert not {*stored.knots, *stored.far_values} & set(income)
    assert stored.knots[-1] < 100_000


def test_an_included_identifier_is_used():
    doctors = np.resize([f"Anna {one.title()}" for one in SYLLABLES * 2], ROWS)
    assert len(feature(prepared(TRAITS.assign(doctor=doctors), include="doctor"), "doctor").levels) == 12
