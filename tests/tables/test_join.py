"""The order is found in its file and joined to the data's groups, or the command names what stands in the way."""

import numpy as np
import pandas as pd
import pytest
from offices import BY_RATE, CODES, NAMES, ORDER, RATES, ROWS, assert_order, lines, people, read, saved

from helpers import assert_refused
from umauc_lightning.analyst.inputs.rates import named_total
from umauc_lightning.tables.keys import match_keys

CENSUS = lines(
    '"GEO_ID","NAME","T1_001E","T1_001M",\n"Geography","Area Name","Estimate!!Renting","Margin!!Renting",',
    '"0500000US{}","{} County, North","{}","(X)",',
    *(CODES, NAMES, RATES),
)
HEALTH = (
    lines('"Notes"\t"County"\t"County Code"\tDeaths\tCrude Rate', '\t"{}"\t"{}"\t50\t{}', NAMES, CODES, RATES)
    + '"Total"\t\t\t200\t40.4\n"---"\n"Dataset: made up"\nCaveats:\n'
    + '"A remark, which runs on and"\n' * 9
    + '"onwards."\n'
)
WARDS = ["1", "2", "3", "4"]
VOTES = [3140, 682, 2500, 559]
RETURNS = "state,county,party,votes,total\n" + "".join(
    f"North,{name},BLUE,{votes},{total}\nNorth,{name},GOLD,{total - votes},{total}\n"
    for name, votes, total in zip(NAMES, VOTES, [10_000, 1_000, 20_000, 1_000], strict=True)
)


def rated(*cells, name="rate"):
    return lines(f"county,{name}", '{},"{}"', NAMES, cells)


PUBLISHED = {
    "a GEO_ID against codes": (CODES, CENSUS, ["--by", "Estimate!!Renting"]),
    "two header rows": (CODES, CENSUS, ["--by", "T1_001E"]),
    "a name with its kind and state": (NAMES, CENSUS, ["--by", "T1_001E"]),
    "notes that outnumber the rows": (NAMES, HEALTH, ["--by", "Crude Rate"]),
    "a delimiter meant for the order": (CODES, HEALTH, ["--by", "Crude Rate", "--delimiter", "tab"]),
    "a delimiter meant for the data": (NAMES, ORDER.replace(",", ";").replace(".", ","), ["--delimiter", ","]),
    "the key in the second column": (CODES, lines("Name,Code,2031", "{},{},{}", NAMES, CODES, RATES), []),
    "the key after a year": (CODES, lines("Year,FIPS,Name,Percent", "2031,{},{},{}", CODES, NAMES, RATES), []),
    "a code between name and rate": (NAMES, lines("Name,FIPS,Percent", "{},{},{}", NAMES, CODES, RATES), []),
    "a suffix": ([name.upper() for name in NAMES], lines("County,rate", "{} County,{}", NAMES, RATES), []),
    "a suffix in the data": ([f"{name} Primary" for name in NAMES], ORDER, []),
    "a code before a name": (CODES, lines("area,rate", "{} {},{}", CODES, NAMES, RATES), []),
    "a code after a name": (CODES, lines("area,rate", "{} ({}),{}", NAMES, CODES, RATES), []),
    "footnotes on names": (NAMES, ORDER.replace("Ash", "Ash*").replace("Elm", "Elm (1)"), []),
    "lost zeros": (CODES, lines("fips,rate", "{},{}", map(int, CODES), RATES), []),
    "codes as floats": ([f"{int(code)}.0" for code in CODES], lines("fips,rate", "{},{}", CODES, RATES), []),
    "a code in two columns": (
        CODES,
        lines("st,co,rate", "{:.2},{},{}", CODES, [code[2:] for code in CODES], RATES),
        ["--order-group", "st,co"],
    ),
    "a date as a column's name": (CODES, lines("FIPS,3/14/31", "{},{}", CODES, RATES), []),
    "repeated unused names": (NAMES, lines("county,CI,rate,CI", "{},1,{},2", NAMES, RATES), ["--by", "rate"]),
    "a total on top": (NAMES, ORDER.replace("rate\n", "rate\nTotal,40\n"), []),
    "counts and their totals": (NAMES, RETURNS, ["--by", "votes", "--of", "total", "--where", "party=blue"]),
    "out of a number": (NAMES, ORDER, ["--of", "100"]),
    "flags": (NAMES, rated("31.4 ", "68.2 p", "12.5*", "55.9E"), []),
    "bounds": (NAMES, rated("31.4%", ">95%", "<5%", "55.9%"), []),
    "brackets": (NAMES, rated("31.4%", "(68.2%)", "[12.5%]", "55.9%"), []),
    "intervals": (NAMES, rated("31.4 (29.0-33.1)", "68.2 ± 3", "12.5 (Unreliable)", "55.9¹"), []),
    "ranges": (NAMES, rated("30-34", "GE95", "LE5", "55-59"), []),
    "losses in brackets": (NAMES, rated("1.5", "4.5", "(6.5)", "2.5", name="net change"), ["--as-is"]),
    "signed scores": (NAMES, rated(-0.3, 1.2, -1.4, 0.6, name="x"), []),
    "a short scale": (NAMES, rated(0, 2, -1, 1, name="x"), []),
    "counts that are meant": (NAMES, rated(314, 682, 125, 559, name="votes"), ["--as-is"]),
    "points for thousands": (NAMES, rated(850, "1.250", 420, "1.100"), ["--decimal", ","]),
    "losses of money": (NAMES, rated("$1.50", "$4.50", "($6.50)", "$2.50", name="result"), []),
    "brackets that negate": (NAMES, rated("1.5", "4.5", "(6.5)", "2.5", name="x"), ["--as-is"]),
    "brackets around a share": (NAMES, rated("31.4", "(68.2)", "12.5", "55.9", name="x"), ["--of", "100"]),
    "one negative effect": (NAMES, rated(0.3, 1.2, -0.4, 0.6, name="effect"), []),
    "whole rates per 100,000": (NAMES, rated(1256, 2728, 500, 2236, name="cases_100k"), []),
    "padded ranks": (NAMES, lines("county,rank,area", "{},0{},{}", NAMES, [2, 4, 1, 3], RATES[::-1]), ["--as-is"]),
    "a bound in the first row": (NAMES, lines("area,rate", "{} Co.,{}", NAMES, ["<32", *RATES[1:]]), []),
    "a flag in the first row": (NAMES, lines("area,rate", "Town of {},{}", NAMES, ["31.4 u", *RATES[1:]]), []),
    "a title in two columns": (NAMES, lines("Sex:,All\nAge:,16+\n\narea,rate,n", "{},{},9", NAMES, RATES), []),
    "a rule above the notes": (NAMES, ORDER + "_____\nAs of May\n", []),
    "ranks before numbered groups": (WARDS, "Rank,Ward\n4,3\n3,1\n2,4\n1,2\n", ["--most-positive", "lowest"]),
    "counts beside numbered groups": (WARDS, lines("ward,rate,cases", "{},{},{}", WARDS, RATES, WARDS[::-1]), []),
    "a key called Place": (NAMES, lines("State,Place,rate", "North,{},{}", NAMES, RATES), []),
    "a bound in percent among bare rates": (NAMES, rated("31.4", ">95%", "<5%", "55.9"), []),
    "ranges among decimal commas": (NAMES, rated("30-34", "68,2", "12,0-12,9", "55,9"), []),
    "a footnote's number": (NAMES, rated("31.4 1/", *RATES[1:]), []),
    "marked ranks": (NAMES, rated("#2", "#4", "=1", "#3", name="x"), []),
    "a second header with a figure": (NAMES, lines("area,rate,ci\nName,Percent,95% CI", "{},{},1", NAMES, RATES), []),
    "a code of the data": (NAMES, rated(7, 9, 2, 8), ["--missing", "7"]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_table_gives_its_order(name):
    groups, order, flags = PUBLISHED[name]
    assert_order(read(*flags, data=people(groups), order=order), groups)


def test_a_packed_key_can_be_joined_and_filtered():
    rows = lines("freq,sex,geo\\TIME_PERIOD\t2031 ", "A,T,{0}\t{1} \nA,F,{0}\t1.5 ", NAMES, RATES)
    assert_order(read("--where", "sex=T", order=saved(rows, "order.tsv")))


def test_the_join_is_shown():
    text = read(data=people(CODES), order=lines("fips,rate", "{},{}", map(int, CODES), RATES)).text
    assert "writes 3 groups in another form" in text
    assert "'03901' to '3901'" in text
    assert f"{ROWS} rows in 4 groups" in text
    assert "Highest rate: 03903 (rate 68.2); then 43909 (rate 55.9)" in text
    assert "Lowest rate: 07905 (rate 12.5); then 03901 (rate 31.4)" in text


@pytest.mark.parametrize(
    ("order", "flags", "phrases"),
    [
        (rated(*VOTES, name="votes"), [], ["'3140' (row 2)", "counts", "--of", "--as-is"]),
        (rated(*VOTES, name="Population (1000)"), [], ["counts", "--of"]),
        (rated(*VOTES, name="Quill"), [], ["counts", "--of"]),
        (rated(31, -9, 12, 55, name="obesity"), [], ["'-9' (row 3)", "--missing -9"]),
        (rated(31.4, -999, 12.5, 55.9), [], ["'-999' (row 3)", "--missing -999"]),
        (rated(31.4, 9999, 12.5, 55.9), [], ["'9999' (row 3)", "--missing 9999"]),
        (rated(31.4, -666666666, 12.5, 55.9), [], ["--missing -666666666"]),
        (rated(31.4, -2.5, 12.5, 55.9), [], ["'-2.5' (row 3)", "negative", "--as-is"]),
        (rated(850, "1.250", 420, "1.100"), [], ["'1.250' (row 3)", "--decimal ,"]),
        (rated("1.100", "1.250", "950.5", "1.300"), ["--decimal", ","], ["'950.5' (row 4)", "--decimal ,"]),
        (rated(31.4, "1.2k", 12.5, 55.9), [], ["'1.2k' (row 3)"]),
        (rated(31.4, "1.2m", 12.5, 55.9), [], ["'1.2m' (row 3)"]),
        (rated(31.4, "(68.2)", 12.5, 55.9), [], ["'(68.2)' (row 3)", "--as-is", "--of 100"]),
        (rated(31.4, "(2)", 12.5, 55.9), [], ["no rate or rank for 'Birch (rate (2))'"]),
        (lines("area,rate", "{} Co.,{}", NAMES, ["DS", *RATES[1:]]), [], ["no rate or rank for 'Ash (rate DS)'"]),
        (lines("area,rate\nAsh,99", "{} County,{}", NAMES, RATES), [], ["Nearest to 'Ash': 'Ash', 'Ash County'"]),
        (rated(31.4, "*", 12.5, 55.9), [], ["no rate or rank for 'Birch (rate *)'", "drop 30 of 120 rows"]),
        (ORDER, ["--of", "50"], ["'68.2' (row 3)", "--of 50"]),
        (RETURNS, ["--by", "votes"], ["column 'county'", "--where 'party=BLUE'"]),
        (RETURNS, ["--by", "votes", "--where", "party=RED"], ["'RED'", "'BLUE', 'GOLD'"]),
        (RETURNS, ["--where", "party=BLUE"], ["--by", "'votes', 'total'"]),
        (ORDER, ["--missing", "rat=9"], ["names no column"]),
        (ORDER.replace("Ash,", "Ash County,1.5\nAsh city,"), [], ["Nearest to 'Ash': 'Ash County', 'Ash city'"]),
        (ORDER.replace("Birch", "Burch"), [], ["Nearest to 'Birch': 'Burch'"]),
        (lines("home,work,rate", "{},{},{}", NAMES, NAMES[::-1], RATES), [], ["'home', 'work'", "--order-group"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and value else "",
)
def test_what_stands_in_the_way_is_named(order, flags, phrases):
    assert_refused(read(*flags, order=order), *phrases)


@pytest.mark.parametrize(
    ("cell", "flags"),
    [(":", []), ("*", []), ("(X)", []), ("Suppressed", []), ("-999", ["--missing", "rate=-999"])],
)
def test_a_suppressed_rate_makes_its_group_unmatched(cell, flags):
    reading = read("--drop-unmatched", *flags, order=rated(cell, *RATES[1:]))
    assert_order(reading, places=[1, 3, 2])
    assert "with 30 rows" in reading.text


def test_rows_of_other_groups_cannot_stop_the_command():
    assert_order(read("--drop-unmatched", order=ORDER + "Yew,see the note\nOak,-999\nOak,3\n"))


def test_a_column_that_counts_the_rows_is_not_taken_for_numbered_groups():
    assert_refused(read(data=people(WARDS), order="No.,Ward\n1,3\n2,1\n3,4\n4,2\n"), "--order-group")
    by_name = lines("Rank,Name,rate", "{},{},{}", WARDS, NAMES, RATES)
    assert_refused(read("--by", "rate", data=people(WARDS), order=by_name), "No group is on both sides")


def test_two_numbered_keys_are_told_apart_by_their_names():
    data = people(list("1122"), ward=np.resize(list("1212"), ROWS))
    order = lines("Ward No,County No,rate", "{},{},{}", "1212", "1122", RATES)
    assert_order(read("--group", "county,ward", data=data, order=order), ["1, 1", "1, 2", "2, 1", "2, 2"])


def test_the_order_group_settles_two_columns_that_match():
    order = lines("home,work,rate", "{},{},{}", NAMES[::-1], NAMES, RATES)
    assert_order(read("--order-group", "work", order=order))


@pytest.mark.parametrize("template", ["{},{},{}", '"{} County, {}",x,{}'])
def test_a_key_of_two_columns(template):
    counties, states = ["Ash", "Elm", "Ash", "Elm"], ["North", "North", "South", "South"]
    data = people(counties, state=np.resize(states, ROWS))
    reading = read("--group", "county,state", data=data, order=lines("a,b,rate", template, counties, states, RATES))
    assert_order(reading, ["Ash, North", "Elm, North", "Ash, South", "Elm, South"])
    assert {feature.name for feature in reading.prepared.table.features} == {"marker", "smoker"}
    order = lines("county,state,rate", "{},{},{}", counties, states, RATES)
    assert_refused(read(data=data, order=order), "differ in 'state'", "--group 'county,state'")


def test_an_encoding_meant_for_the_data_is_not_forced_on_the_order():
    names = ["Łódź", *NAMES[1:]]
    data = people(names).to_csv(index=False).encode("cp1250")
    assert_order(read("--encoding", "cp1250", data=data, order=lines("county,rate", "{},{}", names, RATES)), names)


def test_an_order_in_a_workbook_with_a_spanning_header():
    rows = [[None, "Sleep", None, "Renting", None], ["FIPS", "% Short", "CI", "% Renting", "CI"]]
    rows += [[code, 30, 28, rate, 2] for code, rate in zip(CODES, RATES, strict=True)]
    pd.DataFrame(rows).to_excel(path := saved("", "order.xlsx"), header=False, index=False)
    assert_order(read("--by", "% Renting", data=people(CODES), order=path), CODES, BY_RATE)
    assert_refused(read("--by", "CI", data=people(CODES), order=path), "'Sleep CI', 'Renting CI'")


@pytest.mark.parametrize(
    ("ours", "theirs", "pairs"),
    [
        (["Richmond city"], ["Richmond County"], {}),
        (["3901", "03901"], ["3901.0"], {}),
        (["101.01", "102.10", "100"], ["101.1", "102.1", "100.0", "1"], {1: 1, 2: 2}),
        (["-1", "2"], ["1", "02"], {1: 1}),
        (["Baltimore", "Baltimore city"], ["Baltimore city", "Baltimore County"], {0: 1, 1: 0}),
        (["Dona Ana", "St Marys", "Nome"], ["Doña Ana", "Saint Mary's", "Nome Census Area"], {0: 0, 1: 1, 2: 2}),
        (["1", "2"], ["Ward 2", "Ward 1"], {0: 1, 1: 0}),
    ],
)
def test_forms_match_only_one_to_one(ours, theirs, pairs):
    assert match_keys(ours, theirs) == pairs


@pytest.mark.parametrize(
    ("header", "total"),
    [
        *[("Percent", 100), ("Obese (%)", 100), ("Rate per 1000", 1000), ("Deaths per 100,000", 100_000)],
        *[("cases_per_100k", 100_000), ("Births/1.000", 1000), ("per 100 people", 100), ("rate", None)],
        *[("Rate 2019/2020", None), ("Rate 2009/10", None), ("paper 100", None), ("per 1,500", None)],
        *[("Rate (95% CI)", None), ("per 100 thousand", None), ("per 10^5", None), ("per 10⁵", None)],
        *[("per 100\u00a0000", 100_000), ("per 100'000", 100_000), ("per 100 K", 100_000), ("per 100 kids", 100)],
    ],
)
def test_a_header_may_name_its_total(header, total):
    assert named_total(header) == total
