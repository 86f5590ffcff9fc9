"""A table that is laid out for the eye gives its true rates, or the command names the flag that settles it."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
from offices import BY_RATE, CODES, NAMES, ORDER, RATES, assert_order, lines, people, read, saved

from helpers import assert_refused

OTHER = RATES[::-1]
SMALL = [rate / 100 for rate in RATES]
PER_MILLE = [314, 682, 125, 559]


def table(header, template, *columns):
    return lines(header, template, NAMES, *columns)


def assert_rates(reading, rates=RATES, out_of=100):
    assert reading.code == 0, reading.text
    groups = reading.prepared.groups
    assert dict(zip(groups.names, groups.rates * out_of, strict=True)) == pytest.approx(
        dict(zip(NAMES, rates, strict=True))
    )


def book(name="order.xlsx", **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    workbook.save(name)
    return Path(name)


def rows_of(rates, names=NAMES):
    return [("county", "rate"), *zip(names, rates, strict=True)]


BY_SEX = table("Area,Men,,,Women,,\n,Number,%,CI,Number,%,CI", "{},7,{},1,9,{},2", OTHER, RATES)
BY_YEAR = table("Area,Men,,Women,\n,2030,2031,2030,2031", "{0},{1},{1},{1},{2}", OTHER, RATES)
BLOCKS = table("county,sex,rate", "{},Men,{}\n,Women,1.5\n,Total,{}", OTHER, RATES)
ONE_BLOCK = table("county,sex,rate", "{},Total,{}", RATES).replace("Ash,Total", "Ash,Men,99.5\n,Total")
LAID_OUT = {
    "merged headers": (BY_SEX, ["--by", "Women %"]),
    "years under merged headers": (BY_YEAR, ["--by", "women 2031"]),
    "ages under a merged header": (table("Area,Rate,\n,18-24,65+", "{},{},{}", OTHER, RATES), ["--by", "65+"]),
    "three header rows": (
        table(",2031,,,\n,Men,,Women,\nArea,n,%,n,%", "{},5,{},5,{}", OTHER, RATES),
        ["--by", "2031 Women %"],
    ),
    "a row for the stub's name": (
        table("Sex,Men,,Women,\nYear,2030,2031,2030,2031\nPlace,,,,", "{0},{1},{1},{1},{2}", OTHER, RATES),
        ["--by", "Women 2031"],
    ),
    "a header that each page repeats": (
        BY_YEAR.replace("Cedar", "Area,Men,,Women,\n,2030,2031,2030,2031\nCedar"),
        ["--by", "Women 2031"],
    ),
    "a unit in the header": (
        table("Area,2031\n,Share (%)\n,All adults", "{},{} [1.0-99.0]", RATES),
        ["--by", "2031"],
    ),
    "a margin in percent": (table("county,rate", "{},{} (±2%)", RATES), []),
    "blocks": (BLOCKS, ["--where", "sex=Total"]),
    "blocks with ditto marks": (BLOCKS.replace("\n,", "\n〃,"), ["--where", "sex=Total"]),
    "blocks of years": (table("county,year,rate", "{},2030,{}\n,2031,{}", OTHER, RATES), ["--where", "year=2031"]),
    "blocks of groups": (
        "sex,county,rate\nMen" + table("", ",{},{}", OTHER)[1:] + "All" + table("", ",{},{}", RATES)[1:],
        ["--where", "sex=All"],
    ),
    "counts and percentages in turn": (
        table("county,what,value", "{},Adults,950\n,Share,{}%", RATES),
        ["--where", "what=Share", "--by", "value"],
    ),
    "subtotals and headings": (ORDER.replace("Cedar", "North total,50.1\nSouth,\nCedar"), []),
    "a subtotal with no county": (table("state,county,rate", "N,{},{}", RATES) + "N,,45.5\n", []),
    "sizes and intervals beside the rate": (table("county,obese,n,lower,upper", "{},{},90,1.5,99.5", RATES), []),
    "a size before the rate": (table("county,population,obese", "{},{},{}", PER_MILLE, RATES), []),
    "another kind of column beside the rate": (table("county,rate,income", "{},{},{}", RATES, PER_MILLE), []),
}


@pytest.mark.parametrize("name", LAID_OUT)
def test_a_table_for_the_eye_gives_its_rates(name):
    order, flags = LAID_OUT[name]
    assert_rates(read("--of", "100", *flags, order=order))


IN_DOUBT = {
    "a merged header": (BY_SEX, "--of=100 --by=Women", ["'Women Number', 'Women %'"]),
    "a lower header": (BY_SEX, "--of=100 --by=%", ["'Men %', 'Women %'"]),
    "subgroups side by side": (table("county,men,women", "{},{},{}", OTHER, RATES), "", ["--by", "'men', 'women'"]),
    "blocks": (BLOCKS, "--drop-unmatched", ["'Men', 'Women', 'Total'", "--where 'sex=Total'."]),
    "one block": (ONE_BLOCK, "--drop-unmatched", ["--where 'sex=Total'."]),
    "one block of ages": (ONE_BLOCK.replace("Men", "18-24").replace("Total", "18-64"), "", ["--where 'sex=18-64'."]),
    "an empty rate in a block": (BLOCKS.replace("31.4", ""), "--where=sex=Total", ["no rate or rank for 'Ash"]),
    "percent in a lower header": (table("Area,2031\n,%", "{},{}", SMALL), "--of=1", ["out of 100", "--of 100"]),
    "a unit in the title": (table("Deaths per 100,000\n\nArea,2031,n", "{},{},9", RATES), "--of=1000", ["--of 100000"]),
    "a column of units": (table("Area,UOM,VALUE", "{},Per mille,{}", RATES), "--of=100", ["--of 1000"]),
    "a unit in the cells": (table("Area,rate", "{},{}‰", RATES), "--of=100", ["--of 1000"]),
    "percent signs": (table("Area,rate", "{},{}%", RATES), "--of=1000", ["--of 100"]),
    "proportions": (table("Area,proportion", "{},{}", SMALL), "--of=100", ["--of 1."]),
    "rates over totals": (table("Area,percent,n", "{},{},900", RATES), "--of=n", ["no counts", "--of NUMBER"]),
    "counts": (table("Area,cases", "{},{}", PER_MILLE), "--of=1000", ["look like counts", "--of COLUMN"]),
    "counts under a rate's header": (
        table("Area,Prevalence,\n,Number,%", "{},{},{}", [9, 8, 7, 6], RATES),
        "--of=100 --by=Number",
        ["look like counts"],
    ),
    "a number of people": (table("Area,No. with asthma", "{},{}", PER_MILLE), "--of=1000", ["look like counts"]),
    "a unit of counts": (table("Area,UOM,VALUE", "{},Number,{}", PER_MILLE), "--of=1000", ["look like counts"]),
    "large whole numbers": (table("Area,asthma", "{},{}", PER_MILLE), "", ["look like counts", "--as-is"]),
    "a count with its share": (table("Area,n (%)", "{},{} ({})", [9, 8, 7, 6], RATES), "", ["'9 (31.4)'"]),
    "a dash": (ORDER.replace("12.5", "–"), "--drop-unmatched", ["'–' (row 4)", "--zero '-'", "--missing '-'"]),
}


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_table_that_reads_two_ways_stops(name):
    order, flags, phrases = IN_DOUBT[name]
    assert_refused(read(*flags.split(), order=order), *phrases)


def test_a_unit_in_the_header_leaves_small_percentages_small():
    order = table("Area,2031\n,Share (%)\n,All adults", "{},{} [0.01-0.99]", SMALL)
    assert_rates(read("--by", "2031", "--of", "100", order=order), SMALL)


def test_counts_pass_where_they_are_out_of_the_number_given():
    assert_rates(read("--of", "30", order=table("Area,cases", "{},{}", [9, 20, 3, 16])), [9, 20, 3, 16], 30)
    per_mille = table("Area,cases\n,per 1000", "{},{}", PER_MILLE)
    assert_rates(read("--of", "1000", order=per_mille), PER_MILLE, 1000)


def test_a_dash_is_what_the_user_says():
    order = ORDER.replace("12.5", "—")
    assert_rates(read("--of", "100", "--zero", "-", order=order), [31.4, 68.2, 0, 55.9])
    assert_order(read("--missing", "-", "--drop-unmatched", order=order), places=[1, 3, 0])


def test_a_bound_counts_as_the_middle_of_what_it_leaves_open():
    order = table("school,passed", "{},{}", ["45-49", "GE50", "LT50", "60-64"])
    assert_rates(read("--of", "100", order=order), [47, 75, 25, 62])
    assert_order(read(order=order))
    assert_rates(read("--of", "1000", order=table("a,b", "{},{}", [40, ">90", "<10", 70])), [40, 90, 5, 70], 1000)


def test_a_check_digit_is_passed_over_and_a_subdivision_is_not():
    checked = [code + digit for code, digit in zip(CODES, "7305", strict=True)]
    assert_order(read(data=people(CODES), order=lines("code,rate", "{},{}", checked, RATES)), CODES)
    assert_order(read(data=people(checked), order=lines("code,rate", "{},{}", CODES, RATES)), checked)
    parts = lines("code,rate", "{},{}", [*checked, "039018"], [*RATES, 5.5])
    assert_refused(read("--drop-unmatched", data=people(CODES), order=parts), "No group is on both sides")


def test_the_advice_for_subtotals_with_the_numbers_of_groups_loses_no_group():
    order = "No,Part of,rate\n1,1,31.4\n2,1,68.2\n3,1,12.5\n1,99,49.8\n4,2,55.9\n2,99,55.9\n"
    data = people(list("1234"))
    assert_refused(read("--by", "rate", data=data, order=order), "--where 'Part of=1' --where 'Part of=2'.")


def test_a_state_that_is_named_once_is_part_of_each_key():
    data = people(["Ash", "Elm", "Ash", "Elm"], state=np.resize(["North", "North", "South", "South"], 120))
    order = lines("state,county,rate", "{},{},{}", ["North", "", "South", ""], ["Ash", "Elm"] * 2, RATES)
    names = ["Ash, North", "Elm, North", "Ash, South", "Elm, South"]
    assert_order(read("--group", "county,state", data=data, order=order), names, BY_RATE)


def test_a_county_does_not_take_the_rate_of_its_namesake_in_another_state():
    data = people(state=np.resize(["North", "North", "North", "South"], 120))
    order = table("state,county,rate", "North,{},{}", RATES)
    assert_refused(read(data=data, order=order), "'Elm' have another 'state'", "--group 'county,state'")
    assert_order(read(data=data, order=order.replace("North,Elm", "S.,Elm")))


def test_of_two_sheets_that_could_serve_the_user_names_one():
    order = book(Men=rows_of(OTHER), All=rows_of(RATES))
    assert_refused(read(order=order), "'Men', 'All'", "--order-sheet")
    assert_rates(read("--of", "100", "--order-sheet", "all", order=order))
    assert_rates(read("--of", "100", "--sheet", "All", order=order))
    assert_refused(read("--order-sheet", "All"), "order.csv is no workbook")
    assert_refused(read("--sheet", "All"), "no workbook")


def test_the_only_sheet_with_the_groups_is_found_wherever_they_stand_on_it():
    far_down = rows_of([*[1.5] * 80, *RATES], [*map("Yew {}".format, range(80)), *NAMES])
    order = book(Notes=[["Ash was merged"]], Regions=rows_of([1.5, 2.5], ["North", "South"]), Counties=far_down)
    assert_rates(read("--of", "100", "--by", "rate", "--drop-unmatched", order=order))


def test_people_and_their_rates_may_share_a_workbook_but_two_years_of_people_need_a_flag():
    everyone = [list(people()), *people().itertuples(index=False)]
    codebook = [("name", "meaning"), ("county", "Where one lives"), ("marker", "In 2031")]
    both = book("both.xlsx", Codebook=codebook, Rates=rows_of(RATES), People=everyone)
    assert_rates(read("--of", "100", data=both, order=both))
    assert_refused(read(data=book("years.xlsx", Old=everyone, New=everyone)), "'Old', 'New'", "--sheet")


def test_each_cell_of_an_order_is_a_percentage_if_it_is_shown_as_one():
    rows = [("county", "what", "value")]
    rows += [row for name, rate in zip(NAMES, SMALL, strict=True) for row in ((name, "Share", rate), (None, "All", 90))]
    workbook = openpyxl.load_workbook(order := book(Sheet=rows))
    for cell in workbook.active["C"][1::2]:
        cell.number_format = "0.0%"
    workbook.save(order)
    assert_rates(read("--of", "100", "--where", "what=Share", order=order))


def test_each_file_has_its_own_encoding():
    names = ["青波市", "白樫町", "若竹村", "雪原市"]
    order = saved(lines("市区町村,割合", "{},{}", names, RATES).encode("cp932"), "order.csv")
    assert_refused(read(data=people(names), order=order), "--order-encoding")
    assert_order(read("--encoding", "cp932", data=people(names), order=order), names)
    data = people(names).to_csv(index=False).encode("euc_jp")
    assert_order(read("--encoding", "euc_jp", "--order-encoding", "cp932", data=data, order=order), names)
