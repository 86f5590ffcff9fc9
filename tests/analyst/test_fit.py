import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from helpers import ROOT, assert_refused, umauc
from umauc_lightning import InputError, load
from umauc_lightning.analyst.diagnostics.verdict import auc_with_interval, judge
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
    assert (found["verdict"], list(found["left_out"])) == ("signal", ["clinics_per_10k"])
    assert 0.5 < found["interval"][0] < found["bag_order_auc"] < found["interval"][1]
    assert found["drivers"][-1]["column"] == "last_visit"  # The one column that is noise.
    audited = pd.read_csv(example / "audited.csv")
    assert roc_auc_score(audited["outcome"] == "yes", load(example / "model").decision_function(audited)) > 0.85


def test_groups_that_do_not_differ_get_no_signal_and_a_warning_at_predict():
    write(lambda people: people.assign(county=people["county"].sample(frac=1, random_state=0).to_numpy()))
    assert "no evidence of signal" in umauc(*FIT).text
    assert summary()["verdict"] == "no_signal"
    assert "No evidence of signal" in Path("model/report.html").read_text()
    assert "should not be used" in umauc("predict", "model", "people.csv").text


def test_the_test_and_the_interval_hold_their_levels():
    generator, bag = torch.Generator().manual_seed(0), torch.arange(200) % 2
    p_values = [judge(torch.randn(200, generator=generator), bag, seed).p_value for seed in range(30)]
    assert 0.35 < np.mean(p_values) < 0.65
    truth = float(torch.special.ndtr(torch.tensor(0.5**0.5)))
    intervals = [auc_with_interval(torch.randn(200, generator=generator) - bag, bag)[1] for _ in range(300)]
    assert 0.92 < np.mean([low < truth < high for low, high in intervals]) < 0.98


def test_users_text_stays_text_in_a_page_that_needs_no_other_file():
    names = {"Oak": "<script>alert(1)</script>", "Elm": r"$\frac{$", "daily": "<b>daily</b>"}
    write(lambda people: people.replace(names).rename(columns={"age": "<i>age"}), lambda order: order.replace(names))
    assert umauc(*FIT, "--epochs=3").code == 0
    page = Path("model/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;i&gt;age" in page
    assert not any(text in page for text in ("<script", "<b>daily", "<i>age", "http://", "https://", "<link"))


def test_the_same_seed_gives_the_same_model_and_none_is_overwritten_unasked():
    write()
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
        ([*FIT, "--exclude=age,bmi,smoker,exercise,last_visit"], "No column is left"),
    ],
)
def test_bad_arguments_end_with_a_message(arguments, phrase):
    write(rows=200)
    assert_refused(umauc(*arguments), phrase)
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("file", "damage", "phrase"),
    [
        ("weights.safetensors", lambda content: content[:-4] + b"\1\2\3\4", "checksum"),
        ("model.json", lambda content: content[:100], "damaged"),
        ("model.json", lambda content: content.replace(b'"quantiles"', b'"q"'), "checksum"),
        ("model.json", lambda content: content.replace(b'"format_version": ', b'"format_version": 9'), "newer"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_message(example, file, damage, phrase):
    shutil.copytree(example / "model", "model")
    Path("model", file).write_bytes(damage(Path("model", file).read_bytes()))
    assert_refused(umauc("predict", "model", example / "new.csv"), phrase)


def places(content):
    """Every (container, key) of a JSON value, but of a list only the first and the last."""
    keys = list(content) if isinstance(content, dict) else sorted({0, len(content) - 1}) if content else []
    for key in keys:
        yield content, key
        if isinstance(content[key], dict | list):
            yield from places(content[key])


def test_any_hand_edit_of_a_model_with_no_checksum_gives_a_message_or_a_working_model():
    stored = ROOT / "tests/samples/v2/models"
    shutil.copytree(stored / "table", "model")
    description, new = json.loads(Path("model/model.json").read_text()), pd.read_csv(stored / "rows.csv")[:2]
    refusals = 0
    for container, key in list(places(description)):
        original = container[key]
        for junk in (None, "text", []):
            container[key] = junk
            Path("model/model.json").write_text(json.dumps(description))
            try:
                model = load("model")
                assert np.isfinite(model.percentile(model.decision_function(new))).all(), (key, junk)
            except InputError:
                refusals += 1
        container[key] = original
    assert refusals > 50


@pytest.mark.parametrize("text", ["[]", "{", '{"format_version": 1}', '{"format_version": 1, "verdict": []}'])
def test_a_hand_edited_summary_draws_a_warning_and_does_not_stop_scoring(example, text):
    shutil.copytree(example / "model", "model")
    Path("model/summary.json").write_text(text)
    result = umauc("predict", "model", example / "new.csv")
    assert result.code == 0
    assert "verdict is unknown" in result.text
