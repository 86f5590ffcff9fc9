"""What the reader of a model's report must see."""

import html
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT
from umauc_lightning.analyst.report.model_report import render_model_report
from umauc_lightning.wording import percent

KNOWS = {"rates": False, "labels": 0, "breakdowns": [], "weights": False}
KNOWS |= {"directions": [], "chosen_labels": False, "counts": False}
NOT_SHOWN = {"verdict": "no_signal", "finding": "not_shown"}
UNCHECKED = NOT_SHOWN | {"test": "none", "held_out_rows": 0, "bag_order_auc": None, "interval": None}


def group(name, rank=1, rate=None, predicted=None):
    held_out = {"held_out_rows": 20, "mean_percentile": 55.0, "standard_error": 4.0, "estimated_prior": None}
    return {"name": name, "rank": rank, "entry": "7", "rows": 100, "rate": rate, "predicted_rate": predicted} | held_out


def columns(error=0.1, **effects):
    """Each column is a mapping from a value to its effect."""
    return {
        "columns": {name: "category" if None in values else "number" for name, values in effects.items()},
        "drivers": [
            {
                "column": name,
                "share": 1 / len(effects),
                "direction": "no single direction",
                "between_groups": 0,
                "is_clear": name != "noise",
            }
            for name in effects
        ],
        "effects": {
            name: [
                {"value": value, "effect": effect, "standard_error": error, "is_far": False}
                for value, effect in values.items()
            ]
            for name, values in effects.items()
        },
    }


def labelled(low, column=0.6):
    def measured(auc):
        return {"auc": auc, "interval": [auc - 0.05, auc + 0.05]}

    aucs = {"model": measured(low + 0.05), "labels_alone": None, "groups_alone": measured(0.55)}
    aucs["best_column"] = {"column": "job"} | measured(column)
    return {"test": "labels", "knows": KNOWS | {"labels": 300}, "with_labels": {"rows": 300, "positives": 90} | aucs}


def report(**changes):
    summary = {
        "verdict": "signal",
        "finding": "signal",
        "test": "groups",
        "reason": "The reason.",
        "level": 0.04,
        "bag_order_auc": 0.61,
        "interval": [0.58, 0.64],
        "held_out_rows": 40,
        "rows": 200,
        "knows": KNOWS,
        "log_odds": False,
        "with_labels": None,
        "advice": [{"text": "The best advice."}, {"text": "More advice."}],
        "method": "umauc",
        "network": "an additive model",
        "epochs": 0,
        "cautions": [],
        "warnings": [],
        "left_out": {"ward": "it gives the group away"},
        "groups": [group("Oak"), group("Elm", 2)],
        "breakdowns": {},
        "texts": {},
        "backbone": None,
        "images": None,
        "seed": 0,
        **dict.fromkeys(["outcome", "files", "date", "version"]),
    }
    return render_model_report(summary | columns(job={None: 0.0, "cook": -1.0, "nurse": 1.0, "": 0.1}) | changes)


def text(page):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S)).split())


def banner(page):
    colour, content = re.search(r'<div class="verdict (\w+)">(.*?)</div>', page, re.S).groups()
    return colour, text(content)


def row(page, label):
    return re.search(rf'<div class="row"><span>{label}</span>.*?</div>', page, re.S)[0]


def place(markup, attribute):
    return float(re.search(rf'{attribute}="([\d.]+)%"', markup)[1])


@pytest.mark.parametrize(
    ("changes", "colour", "words"),
    [
        (labelled(0.7), "green", "Use these scores to rank individuals"),
        (labelled(0.52), "amber", "too weak"),
        (labelled(0.7) | {"cautions": ["The order follows size."]}, "amber", "The order follows size."),
        ({}, "blue", "untested on individuals"),
        ({"test": "rows"}, "amber", "Check these scores before you use them"),
        (labelled(0.7) | {"knows": KNOWS | {"labels": 300, "chosen_labels": True}}, "blue", "not yet audited"),
        (NOT_SHOWN, "amber", "Do not rely on these scores yet No evidence of signal"),
        (labelled(0.4) | {"verdict": "no_signal", "finding": "poor"}, "red", "They are shown to be poor"),
        (UNCHECKED, "amber", "Do not rely on these scores yet No check was possible"),
    ],
)
def test_the_banner_says_whether_to_use_the_scores_why_and_what_would_help(changes, colour, words):
    shown_colour, shown = banner(report(**changes))
    assert shown_colour == colour
    assert all(part in shown for part in (words, "The reason.", "What would help most: The best advice."))


def test_the_report_keeps_the_direction_the_left_out_columns_and_the_assumption():
    shown = text(report())
    assert "from Oak (highest rate) to Elm (lowest)" in shown
    assert "ward : it gives the group away" in shown
    assert "The assumption, and how it can fail" in shown
    assert "Predicted" not in shown
    assert not re.search(r"\b(bag|prior)s?\b", shown)


def test_each_level_is_drawn_at_its_effect_within_its_interval():
    page = report()
    assert "may be reversed in individuals" in page
    assert "nurse +1.00 cook −1.00 missing +0.10 any other value 0" in text(page)
    nurse, zero = row(page, "nurse"), place(row(page, "any other value"), "cx")
    unit = place(nurse, "cx") - zero
    assert unit > 0
    assert place(nurse, 'interval" x1') == pytest.approx(zero + (1 - 0.1645) * unit, abs=0.2)
    assert "hollow" not in nurse
    assert "hollow" in row(page, "missing")


def test_a_number_is_a_curve_that_rises_with_its_effect():
    page = report(**columns(age={float(age): age / 50 - 1 for age in range(20, 81, 5)} | {"": 0.5}))
    heights = [float(point.split(",")[1]) for point in re.search(r'<polyline points="(.*?)"', page)[1].split()]
    assert len(heights) == 13
    assert (np.diff(heights) < 0).all()  # A page measures height downwards.
    assert "<polygon" in page
    assert "20 35 50 65 80 missing +0.50" in text(page)


def test_an_unclear_effect_is_folded_away_with_no_share_or_direction():
    drivers, rest = text(report(**columns(age={20.0: -1, 80.0: 1}, noise={0.0: -0.1, 1.0: 0.1}))).split(
        "Columns with no"
    )
    assert "age 50% of the score. Read as a number: no single direction" in drivers
    assert "noise" not in drivers
    assert "noise Read as a number: no clear effect" in rest


def test_close_numbers_keep_their_own_labels():
    shown = text(report(**columns(year={2019.0: 0.0, 2020.0: 1.0}, depth={1000.1: 0.0, 1000.2: 1.0})))
    assert "2019 0 2020 +1.00" in shown
    assert "1000.1 0 1000.2 +1.00" in shown


def test_a_network_is_given_no_intervals_and_images_no_columns():
    page = report(**columns(error=None, job={None: 0.0, "cook": 0.0}))
    assert "uncertainty is unknown" in page
    assert "interval" not in row(page, "cook")
    shown = text(report(**columns(), left_out={}))
    assert "200 images" in shown
    assert "column" not in shown


def test_predicted_rates_stand_beside_the_known():
    page = report(
        knows=KNOWS | {"rates": True, "breakdowns": ["sex"]},
        log_odds=True,
        groups=[group("Oak", 1, 0.5, 0.46), group("Elm", 2, 0.1, 0.12)],
        breakdowns={"sex": [{"level": "f", "rate": 0.2, "predicted_rate": 0.3}]},
    )
    assert "Oak: known 50%, predicted 46%" in page
    assert "3 percentage points apart on average; one rate for all groups would be 20 off" in text(page)
    assert place(row(page, "f"), "cx") / place(row(page, "f"), 'target" x1') == pytest.approx(1.5, abs=0.01)


def test_a_column_that_beats_the_model_is_pointed_out():
    assert "better than the model does: The best column, job" in text(report(**labelled(0.62, column=0.8)))
    assert "better than the model does" not in report(**labelled(0.62))


def test_a_huge_model_gives_a_page_of_bounded_size_with_whole_columns():
    levels = {None: 0.0} | {f"level{number}": number / 250 for number in range(250)}
    page = report(
        **columns(**{f"column{number}": levels for number in range(200)}),
        knows=KNOWS | {"rates": True},
        log_odds=True,
        groups=[group(f"group{number}", number + 1, 0.3, 0.3) for number in range(5_000)],
        left_out={f"id{number}": "it is an id" for number in range(500)},
    )
    assert len(page) < 1_000_000
    assert page.count(">level0<") == page.count(">level125<") == page.count(">level249<") == 7
    assert all(part in page for part in ("193 more of the columns", "4,960 more", "460 more", "the 400 largest"))


def test_users_text_stays_text():
    name = '"><script>'
    page = report(
        **columns(**{name: {None: 0.0, name: 1.0}, name + "2": dict.fromkeys(range(10), 0.0)}),
        groups=[group(name), group("Elm", 2)],
        breakdowns={name: [{"level": name, "rate": 0.2, "predicted_rate": 0.3}]},
        outcome=name,
        files=[name],
    )
    assert name in text(page)
    assert not any(part in page for part in ("<script", "src=", "href=", "url("))


def test_rates_near_the_ends_are_not_rounded_to_them():
    assert [percent(share) for share in (0, 0.0004, 0.052, 0.5, 0.998, 1)] == [
        "0%",
        "0.04%",
        "5.2%",
        "50%",
        ">99%",
        "100%",
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_the_summary_in_a_pickle_of_the_last_release_is_still_drawn():
    ranker = pickle.loads((ROOT / "tests/samples/v2/pickles/labels.pickle").read_bytes())
    ranker.report("report.html")
    shown = text(Path("report.html").read_text())
    assert ranker.summary_["reason"] in shown
    assert all(column in shown for column in ranker.summary_["effects"])
