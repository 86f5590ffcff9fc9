"""Codes for missing, design columns and namesakes, as survey files have them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import preparing
import pytest
from scipy.special import expit

from helpers import assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 1_200
RNG = np.random.default_rng(0)
COUNTY = pd.Series(np.arange(ROWS) % 12, name="county")
AGE = RNG.integers(18, 86, ROWS)


def prepared(groups=COUNTY, **columns):
    return preparing.prepared(pd.DataFrame({"age": AGE} | columns), COUNTY, groups)


def with_codes(values, shares):
    codes = np.repeat(list(shares), [round(share * ROWS) for share in shares.values()])
    return np.r_[codes, values[len(codes) :]]


@pytest.mark.parametrize(
    ("values", "shares"),
    [
        (AGE, {999: 0.05}),
        (AGE, {99: 0.05}),
        (AGE, {999: 0.004}),
        (AGE, {-9: 0.02, -8: 0.02, -1: 0.1, 9999: 0.02}),
        (RNG.normal(50, 13, ROWS).round().clip(18, 96), {99: 0.08}),
        (RNG.integers(1, 31, ROWS), {77: 0.003, 88: 0.6, 99: 0.02}),
        (RNG.integers(1, 6, ROWS), {8: 0.03, 9: 0.03}),
        (RNG.normal(27, 4, ROWS), {0: 0.03, 99.9: 0.03}),
        (RNG.lognormal(10, 0.5, ROWS), {500_000: 0.02, 9_999_998: 0.02, 9_999_999: 0.1}),
        (RNG.normal(50, 20, ROWS).round().clip(18, 80), {}),
        (RNG.integers(100, size=ROWS), {}),
        (RNG.integers(-3, 15, ROWS), {}),
        (RNG.poisson(2, ROWS), {}),
        (RNG.choice([1, 10, 20, 100, 500, 1_000, 5_000, 10_000], ROWS), {}),
    ],
)
def test_far_repeated_values_leave_the_centre_the_scale_and_the_curve_alone(values, shares):
    coded = with_codes(values, shares)
    x, emptied = prepared(x=coded, y=np.where(np.isin(coded, list(shares)), np.nan, coded)).table.features[1:]
    assert x.far_values == sorted(shares)
    assert (x.centre, x.scale, x.knots) == (emptied.centre, emptied.scale, emptied.knots)


def test_a_code_is_scored_as_average_and_a_true_top_value_as_high():
    rng = np.random.default_rng(1)
    county = np.arange(6_000) % 40
    age, wealth = rng.normal(rng.normal(0, 0.5, (2, 40))[:, county])
    chance = expit(-1 + age + wealth)
    table = pd.DataFrame({"age": (50 + 9 * age).round(), "wealth": np.where(wealth > 1.3, 1e6, 100 + 20 * wealth)})
    table.loc[rng.random(len(table)) < 0.08, "age"] = 999
    table.assign(county=county).to_csv("people.csv", index=False)
    pd.Series(chance, name="rate").groupby(county).mean().rename_axis("county").to_csv("order.csv")
    assert "'age' has 999 far from" in umauc("fit", "people.csv", "--group=county", "--order=order.csv", "--of=1").text
    predicted = load("model").predict_proba(table)[:, 1]
    is_coded, is_top = table.age == 999, table.wealth == 1e6
    assert predicted[is_coded].mean() == pytest.approx(chance[is_coded].mean(), abs=0.08)
    assert predicted[is_top].mean() > predicted.mean() + 0.15
    points = json.loads(Path("model/summary.json").read_text())["effects"]["age"]
    assert [point["value"] for point in points if point["is_far"]] == [999]


def test_a_code_lies_in_no_range_of_a_breakdown_and_on_no_side_of_a_direction():
    table = pd.DataFrame({"age": with_codes(AGE, {999: 0.04})})
    known = {"breakdowns": {"age": {"18-64": 0.1, "65+": 0.3}}, "directions": {"age": 1}}
    evidence = preparing.prepared(table, COUNTY, **known).evidence
    np.testing.assert_array_equal(evidence.breakdowns[0].of_row < 0, table.age == 999)
    assert not evidence.directions[0].values[table.age == 999].any()


def test_design_columns_are_left_out_and_weights_of_bodies_are_not():
    def weights(median, spread):
        return RNG.lognormal(np.log(median), spread, ROWS).round(2)

    design = {name: weights(4_000, 0.7) for name in ("WTFA_SA", "WTMEC2YR", "_LLCPWT", "PERWT21F", "repwt_17", "wgt")}
    design |= {name: RNG.integers(1, 15, ROWS) for name in ("STRATUM", "SDMVPSU", "_STSTR", "cluster", "SERIAL")}
    bodies = {name: weights(75, 0.2) for name in ("weight", "BMXWT", "final_weight", "Gewicht", "wt_kg")}
    bodies |= {"birth_weight": weights(3_400, 0.17), "social_stratum": RNG.integers(6, size=ROWS)}
    assert prepared(**design, **bodies).left_out.keys() == design.keys()
    assert not prepared(weight=weights(900, 1), cluster=design["cluster"]).left_out
    assert len(prepared(weight=weights(1, 0.3), psu=design["cluster"]).left_out) == 2


STATE = np.where((COUNTY < 6) | ((COUNTY == 7) & (COUNTY.index < ROWS / 3)), "North", "South")


def test_namesakes_stop_the_command_until_it_is_told_what_they_are():
    pd.DataFrame({"county": COUNTY, "age": AGE, "state": STATE}).to_csv("people.csv", index=False)
    pd.Series(np.linspace(0.1, 0.8, 12), name="rate").rename_axis("county").to_csv("order.csv")
    fit = ["fit", "people.csv", "--group=county", "--order=order.csv", "--of=1", "--epochs=1"]
    assert_refused(umauc(*fit, "--exclude=state"), "'7'", "--group state,county", "--groups-span 'state'")
    assert umauc(*fit, "--groups-span=state").code == 0


def test_namesakes_stop_the_estimator_and_traits_do_not():
    with pytest.raises(InputError, match=r"groups_span=\['Bundesland'\]"):
        UmAUCRanker().fit(pd.DataFrame({"age": AGE, "Bundesland": STATE}), COUNTY, groups=COUNTY)
    assert prepared(groups=None, state=STATE)
    assert prepared(sex=np.where(STATE == "North", "f", "m"), region=RNG.choice(["N", "S"], ROWS))
    assert prepared(state=np.where(COUNTY.index % 5 == 0, "", np.where(COUNTY < 6, "North", "South")))


def test_a_group_of_double_size_is_two_whatever_the_header():
    county = COUNTY.replace(11, 0)
    with pytest.raises(InputError, match="'0' each span several values of 'x'"):
        UmAUCRanker().fit(pd.DataFrame({"age": AGE, "x": COUNTY // 6}), county, groups=county)
