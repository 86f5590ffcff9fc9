"""`umauc fit`: what it says, what it writes and what it refuses."""

import json
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, process, umauc
from umauc_lightning import __version__, load
from umauc_lightning.analyst.example import example_tables

FIT = ["fit", "people.csv", "--group=county", "--order=counties.csv", "--most-positive=highest", "--id=person"]


def write(people=None, counties=None, rows=1_500):
    tables = example_tables(rows)
    for name, change in (("people", people), ("counties", counties)):
        (change(tables[name]) if change else tables[name]).to_csv(f"{name}.csv", index=False)


def summary(folder="model"):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_example_gives_a_model_that_ranks_people(example):
    found, log = summary(example / "model"), (example / "fit.log").read_text()
    by_rate = pd.read_csv(example / "counties.csv").sort_values("rate")["county"]
    assert f"Highest rate: {by_rate.iloc[-1]}" in log
    assert f"Lowest rate: {by_rate.iloc[0]}" in log
    assert (found["verdict"], list(found["left_out"])) == ("signal", [])
    assert 0.5 < found["interval"][0] < found["bag_order_auc"] < found["interval"][1]
    directions = {driver["column"]: driver["direction"] for driver in found["drivers"]}
    assert (directions["age"], directions["last_visit"]) == ("larger values score higher", "no clear effect")
    audited = pd.read_csv(example / "audited.csv")
    assert roc_auc_score(audited["outcome"] == "yes", load(example / "model").decision_function(audited)) > 0.85


def test_groups_that_do_not_differ_get_no_signal_and_a_warning_at_predict():
    write(lambda people: people.assign(county=people["county"].sample(frac=1, random_state=0).to_numpy()))
    assert "no evidence of signal" in umauc(*FIT).text
    assert (summary()["verdict"], summary()["finding"]) == ("no_signal", "not_shown")
    assert "No evidence of signal" in Path("model/report.html").read_text()
    assert "no evidence of signal" in umauc("predict", "model", "people.csv").text


def test_users_text_stays_text_in_a_page_that_needs_no_other_file():
    names = {"Oak": "<script>alert(1)</script>", "Elm": r"$\frac{$", "daily": "<b>daily</b>"}
    write(lambda people: people.replace(names).rename(columns={"age": "<i>age"}), lambda order: order.replace(names))
    assert umauc(*FIT, "--epochs=3").code == 0
    page = Path("model/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;i&gt;age" in page
    assert not any(text in page for text in ("<script", "<b>daily", "<i>age", "http://", "https://", "<link"))


def test_the_same_seed_gives_the_same_model_and_none_is_overwritten_unasked():
    write(rows=400)
    command = [*FIT, "--method=umauc_plus", "--epochs=2"]
    umauc(*command)
    first = Path("model/weights.safetensors").read_bytes()
    assert_refused(umauc(*command, "--seed=1"), "--overwrite")
    assert umauc(*command, "--overwrite").code == 0
    assert Path("model/weights.safetensors").read_bytes() == first
    assert umauc("predict", "model", "people.csv", "--probability").code == 0
    assert pd.read_csv("scores.csv")["probability"].between(0, 1).all()
    Path("model/notes.txt").touch()
    assert_refused(umauc(*command, "--overwrite"), "notes.txt")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (FIT[:4], "--most-positive"),
        ([*FIT, "--method=supervised"], "umauc_plus"),
        ([*FIT, "--exclude=agee"], "Did you mean 'age'"),
        ([*FIT, "--out=people.csv/model"], "Cannot write"),
        ([*FIT, "--order=absent.csv"], "absent.csv"),
        ([*FIT, "--exclude=age,bmi,smoker,exercise,last_visit,clinics_per_10k"], "No column is left"),
        ([*FIT, "--rises=exercise"], "--rises 'exercise=LEVEL'. It has 'daily', 'never', 'weekly'"),
        ([*FIT, "--rises=age", "--falls=age"], "contradict each other"),
    ],
)
def test_bad_arguments_end_with_a_message(arguments, phrase):
    write(rows=200)
    assert_refused(umauc(*arguments), phrase)
    assert not Path("model").exists()


def test_a_table_is_fitted_without_torch_and_its_report_names_what_it_was_made_from(example):
    order = [f"--order={example / 'counties.csv'}", "--of=1"]
    arguments = ["fit", str(example / "people.csv"), "--group=county", *order, "--outcome=Type 2 <diabetes>"]
    script = f"""
import sys
from umauc_lightning.cli.main import app
app({arguments!r}, standalone_mode=False)
print("Imported:", sorted({{"torch", "lightning", "matplotlib", "hydra"}} & set(sys.modules)))
"""
    assert "Imported: []" in process(sys.executable, "-c", script).text
    made = [summary()[key] for key in ("outcome", "files", "version")]
    assert made == ["Type 2 <diabetes>", ["people.csv", "counties.csv"], __version__]
    assert (date.today() - date.fromisoformat(summary()["date"])).days <= 1
    page = Path("model/report.html").read_text()
    assert all(part in page for part in ("Type 2 &lt;diabetes&gt;", "people.csv, counties.csv", summary()["date"]))
    assert str(example) not in page + Path("model/summary.json").read_text()


def test_few_groups_that_differ_in_several_ways_draw_a_caution_everywhere():
    rng = np.random.default_rng(0)
    group, rates = rng.integers(6, size=2_000), np.linspace(0.9, 0.1, 6)
    positive = rng.random(2_000) < rates[group]
    pd.Series(rates, name="rate").rename_axis("county").to_csv("counties.csv")
    for shift, cautions in ((0, 0), (1, 1)):
        rows = {"county": group, "up": rng.normal(1.5 * positive), "other": rng.normal(shift * (group % 2))}
        pd.DataFrame(rows).to_csv("people.csv", index=False)
        printed = umauc(*FIT[:-1], "--overwrite").text
        assert len(summary()["cautions"]) == cautions
    assert "differ in several ways at once" in (caution := summary()["cautions"][0])
    assert f"Caution: {caution}" in printed
    assert caution in Path("model/report.html").read_text()
