"""An order that would give wrong rates as it stands stops the fit, and its ordinary look-alike does not."""

import numpy as np
import pandas as pd
import pytest
from offices import NAMES, ORDER, RATES, ROWS, assert_order, lines, people, read

from helpers import assert_refused

OTHER, SMALL, RANKS = RATES[::-1], [rate / 100 for rate in RATES], [3, 1, 4, 2]
SORTED = ["Birch", "Elm", "Ash", "Cedar"], sorted(RATES, reverse=True)
TOTALS = [900, 9_000, 250, 3_000]
FIRST, LOWEST = "--most-positive=first", "--most-positive=lowest"


def table(header, template, *columns):
    return lines(header, template, NAMES, *columns)


def beside(header, flags="--by=obese"):
    return table(header, "{},{},{},{}", OTHER, *SORTED), flags


LEFT_LABEL = table("sex,county,rate", "Total,{},{}", RATES).replace("Total,Birch,", "Men,Birch,9.5\nTotal,,")
ABRIDGED = table("county,rate", "{}: Men,{}\nWomen,{}", OTHER, RATES)
WRONG = {
    "counts beside totals": (
        table("county,x,adults", "{},{},{}", [85, 790, 27, 330], TOTALS),
        "--of=1000 --by=x",
        "counts",
    ),
    "shares": (table("county,diabetes", "{},{}", SMALL), "--of=100", "--of 1."),
    "a unit in a footnote": (ORDER + "Note: rates are per 1,000 adults.\n", "--of=100", "--of 1000"),
    "a lone block with no labels": (ORDER.replace("Birch,", "Birch,9.5\n,"), "", "more than once"),
    "a lone block within a state": (
        table("state,county,rate", "N,{},{}", RATES).replace("Birch,", "Birch,9.5\nN,,"),
        "",
        "more than once",
    ),
    "a label left of the name": (LEFT_LABEL, "", "--where 'sex=Total'"),
    "a name on the first of two labels": (ABRIDGED, "--drop-unmatched", "--where 'county 2="),
    "the same with no colon": (ABRIDGED.replace(":", ""), "--drop-unmatched", "No group is on both sides"),
    "two tables": (*beside("county,smoking,area,obese"), "--order-group"),
    "two tables, the named key second": (*beside("area,obese,county,smoking"), "--order-group"),
    "ranks": (table("county,Health rank", "{},{}", RANKS), "", "--most-positive lowest"),
    "ranks from the lowest rate": (
        table("county,rank,rate", "{},{},{}", [2, 4, 1, 3], RATES),
        f"{LOWEST} --by=rank",
        "--most-positive highest",
    ),
    "groups across the top": (pd.DataFrame([RATES], ["rate"], NAMES).to_csv(), "", "across"),
    "groups as the header": (pd.DataFrame([RATES], ["rate"], NAMES).to_csv(index_label="county"), "", "across"),
    "a list with unsorted ranks": (table("county,rank", "{},{}", RANKS), FIRST, "not sorted"),
    "an unsorted list": (table("county,diabetes", "{},{}", RATES), FIRST, "not sorted"),
    "a list sorted the other way": (lines("county,rate", "{},{}%", *SORTED), "--most-positive=last", "not sorted"),
}


@pytest.mark.parametrize("name", WRONG)
def test_an_order_that_would_be_misread_stops(name):
    order, flags, phrase = WRONG[name]
    assert_refused(read(*flags.split(), order=order), phrase)


REGIONS = table("state,county,rate", "{2},{0},{1}", RATES, "NNSS")
RIGHT = {
    "whole rates beside totals": (
        table("county,x,adults", "{},{},{}", [31, 68, 12, 55], [9000, 900, 3000, 250]),
        "--of=1000 --by=x",
    ),
    "small percentages, by a footnote": (table("county,x", "{},{}", SMALL) + "Note: in percent.\n", "--of=100"),
    "whole rates under an accent": (table("county,Participación", "{},{}", [31, 68, 12, 55]), "--of=100"),
    "a footnote with no unit": (ORDER + "Note: errors are under 30 percent.\n", "--of=1000"),
    "a total with no name": (ORDER + ",40.1\n", ""),
    "subtotals below": (REGIONS.replace("S,Cedar", "N,,50.5\nS,Cedar") + "S,,33.3\n", ""),
    "subtotals above": (REGIONS.replace("S,Cedar", "S,,33.3\nS,Cedar").replace("N,Ash", "N,,50.5\nN,Ash"), ""),
    "a pivot table": (REGIONS.replace("S,Cedar", "N Total,,50.5\nS,Cedar").replace("N,Birch", ",Birch"), ""),
    "a label left of the name": (LEFT_LABEL, "--where=sex=Total"),
    "a name on the first of two labels": (ABRIDGED, "--where=county_2=Women"),
    "the first of two tables": (table("county,obese,area,x", "{},{},{},{}", RATES, *SORTED), "--by=obese"),
    "the second of two tables": beside("county,smoking,area,obese", "--by=obese --order-group=area"),
    "ranks": (table("county,rank", "{},{}", RANKS), LOWEST),
    "ranks that the rates bear out": (table("county,rank,rate", "{},{},{}", [2, 4, 1, 3], RATES), "--by=rank"),
    "ranks beside last year's": (table("county,rank,before", "{0},{1},{1}", RANKS), f"{LOWEST} --by=rank"),
    "percentile ranks": (table("county,percentile rank", "{},{}", [50, 99, 25, 75]), ""),
    "a sorted list": (lines("No.,county,rate", "{},{},{}", range(1, 5), *SORTED), FIRST),
    "a numbered list": (lines("county,x", "{},{}", SORTED[0], range(1, 5)), FIRST),
    "a list with sizes": (lines("county,population", "{},{}", SORTED[0], TOTALS), FIRST),
    "a list that is meant": (lines("county,x", "{},{}", SORTED[0], RATES), f"{FIRST} --as-is"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_its_look_alike_gives_its_order(name):
    order, flags = RIGHT[name]
    assert_order(read(*flags.split(), order=order))


def test_a_top_three_beside_the_table_does_not_lend_it_its_rates():
    order = table("county,smoking,worst,obese", "{},{},{},{}", OTHER, [*SORTED[0][:3], ""], [68.2, 55.9, 31.4, ""])
    assert_refused(read("--by=obese", "--drop-unmatched", order=order), "--order-group")


def test_a_key_of_two_columns_is_that_of_the_values_own_table():
    counties, states = ["Ash", "Elm", "Ash", "Elm"], ["N", "N", "S", "S"]
    columns = counties[::-1], states[::-1], OTHER, counties, states, RATES
    order = lines("county,state,smoking,county,state,obese", "{},{},{},{},{},{}", *columns)
    data = people(counties, state=np.resize(states, ROWS))
    assert_order(
        read("--group=county,state", "--by=obese", data=data, order=order), ["Ash, N", "Elm, N", "Ash, S", "Elm, S"]
    )


def test_namesakes_stop_under_any_header_unless_it_is_a_trait():
    county = pd.Series(np.repeat(range(12), [40, 10, 25, 14] * 3))
    part = np.where((county < 6) | ((county == 7) & (county.index % 2 == 0)), "Wessex", "Mercia")
    data = pd.DataFrame({"county": county, "age": county.index % 47, "adm": part})
    order = lines("county,rate", "{},{}.5", range(12), range(12))
    assert_refused(read(data=data, order=order), "'7'", "--group adm,county", "--groups-span 'adm'")
    assert read(data=data.replace({"Wessex": "urban", "Mercia": "rural"}), order=order).code == 0
