"""`UmAUCRanker` with its arguments, and `umauc fit` as its caller."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_val_score

from helpers import assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker
from umauc_lightning.analyst.example import example_tables

pytestmark = pytest.mark.filterwarnings("ignore:The column", "ignore:The estimated")
ORDER = ["--order=order.csv", "--most-positive=highest"]
TABLES = example_tables(600)
RATES = TABLES["counties"].set_index("county")["rate"].round(1)  # With ties.
PEOPLE = TABLES["people"].drop(columns="county")
COUNTY = TABLES["people"]["county"]
RATE = COUNTY.map(RATES).rename("rate")


def assert_same_folders(ranker):
    ranker.save("python")
    names = ["model.json", "report.html", "summary.json", "weights.safetensors"]
    assert sorted(path.name for path in Path("python").iterdir()) == names
    assert ranker.summary_ == json.loads(Path("model/summary.json").read_text()) | {"files": []}
    for name in ("model.json", "weights.safetensors"):
        assert Path("python", name).read_bytes() == Path("model", name).read_bytes(), name


@pytest.mark.parametrize("method", ["auto", "umauc_plus"])
def test_a_table_gives_the_folder_that_the_command_writes(method):
    people = PEOPLE.assign(ward=PEOPLE["age"] % 3, bmi=PEOPLE["bmi"].fillna(-99), constant=1)
    people.assign(county=COUNTY).to_csv("people.csv", index=False)
    RATES.map("{:g}".format).to_csv("order.csv")
    flags = ["--exclude=smoker,last_visit", "--include=clinics_per_10k", "--categorical=ward", "--missing=-99"]
    flags += ["--group=county", "--id=person", f"--method={method}", "--epochs=2", "--seed=3"]
    assert umauc("fit", "people.csv", *ORDER, *flags).code == 0
    columns = {"exclude": ["smoker", "last_visit"], "include": "clinics_per_10k", "categorical": ["ward"]}
    ranker = UmAUCRanker(method, epochs=2, random_state=3, id_column="person", missing=-99, decimal=".", **columns)
    assert_same_folders(ranker.fit(people, RATE, groups=COUNTY))
    assert set(ranker.left_out_) == {"smoker", "last_visit", "constant"}
    assert ranker.summary_["columns"]["ward"] == "category"
    ranker.report("pages/report.html")
    assert Path("pages/report.html").read_bytes() == Path("python/report.html").read_bytes()


@pytest.mark.release
def test_a_pretrained_backbone_gives_the_folder_that_the_command_writes():
    import timm
    import torch

    torch.save(timm.create_model("test_resnet").state_dict(), "weights.pt")
    photos = np.random.default_rng(0).integers(256, size=(60, 16, 16, 3), dtype=np.uint8)
    names = pd.Series(["a", "b"] * 30)
    np.savez("photos.npz", x=photos, group=list(names))
    Path("order.csv").write_text("group,rate\na,0.7\nb,0.2\n")
    flags = ["--backbone=timm:test_resnet", "--weights=weights.pt", "--epochs=1", "--image-size=24"]
    assert umauc("fit", "photos.npz", *ORDER, *flags).code == 0
    ranker = UmAUCRanker(
        epochs=1, random_state=0, backbone="timm:test_resnet", backbone_weights="weights.pt", image_size=24
    )
    assert_same_folders(ranker.fit(photos, names.map({"a": 0.7, "b": 0.2}).rename("rate"), groups=names))


def test_tied_groups_keep_their_names_and_sizes_and_are_screened_apart():
    figure = COUNTY.map(dict(zip(RATES.index, np.random.default_rng(0).normal(size=len(RATES)), strict=True)))
    people, two_ranks = PEOPLE[["age"]].assign(figure=figure), RATE > 0.3
    ranker = UmAUCRanker("umauc", epochs=1, random_state=0)
    assert not ranker.fit(people, two_ranks).left_out_
    assert list(ranker.fit(people, two_ranks, groups=COUNTY).left_out_) == ["figure"]
    groups = pd.DataFrame(ranker.summary_["groups"]).set_index("name")
    assert groups["rows"].to_dict() == COUNTY.value_counts().to_dict()
    assert groups["rank"].to_dict() == (2 - (RATES > 0.3)).to_dict()


def test_tiny_data_is_fitted_and_called_unchecked():
    y = np.arange(12) // 6
    x = np.random.default_rng(0).normal(y, 0.1)[:, None]
    ranker = UmAUCRanker(epochs=2, random_state=0).fit(x, y)
    assert (ranker.summary_["verdict"], ranker.summary_["p_value"]) == ("no_signal", None)
    assert "No check was possible" in ranker.summary_["warnings"][0]
    ranker.save("model")
    assert "<h2>No check was possible" in Path("model/report.html").read_text()


def test_the_command_refuses_groups_that_cannot_be_checked():
    PEOPLE[:60].to_csv("people.csv", index=False)
    pd.DataFrame({"person": PEOPLE["person"][:60], "rate": range(60)}).to_csv("order.csv", index=False)
    assert_refused(umauc("fit", "people.csv", "--group=person", *ORDER, "--epochs=1"), "too small")
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("groups", "phrase"),
    [
        (COUNTY[1:], "each of the 600 rows; got shape \\(599,\\)"),
        ("county", "got 'county'"),
        (COUNTY.replace(RATES.idxmax(), RATES.idxmin()), f"several values in '{RATES.idxmin()}'"),
        (COUNTY.mask(COUNTY.index == 7), "no name for 1 of the rows; the first is at position 7"),
        ([None, " ", *COUNTY[2:]], "no name for 2 of"),
    ],
)
def test_bad_groups_are_explained(groups, phrase):
    with pytest.raises(InputError, match=phrase):
        UmAUCRanker().fit(PEOPLE, RATE, groups=groups)


@pytest.mark.parametrize(
    ("settings", "x", "phrase"),
    [
        ({}, PEOPLE.assign(age=["old", *PEOPLE["age"][1:]]), "missing=[VALUE] if it means missing, or categorical=['"),
        ({}, PEOPLE.assign(last_visit="01/02/2025"), "dates='dmy', dates='mdy'"),
        ({"exclude": "agee"}, PEOPLE, "Did you mean 'age'"),
        ({"exclude": [9]}, PEOPLE, "none is at position 9"),
        ({"dates": "ydm"}, PEOPLE, "dates must be"),
        ({"random_state": -1}, PEOPLE, "random_state must be"),
        ({"backbone_weights": "weights.pt"}, PEOPLE, "backbone_weights= needs backbone="),
        ({"backbone": "timm:test_resnet"}, PEOPLE, "backbone= and image_size= are for images"),
        ({"exclude": [0]}, np.zeros((600, 4, 4), np.uint8), "no columns for exclude="),
        ({"method": "dllp"}, PEOPLE, "method must be auto"),
        ({"outcome": RATE}, PEOPLE, "outcome must be its name"),
        ({"missing": -99}, np.zeros((600, 4, 4), np.uint8), "are for tables"),
    ],
)
def test_errors_name_arguments_and_not_flags(settings, x, phrase):
    with pytest.raises(InputError) as error:
        UmAUCRanker(**settings).fit(x, RATE)
    assert phrase in str(error.value)
    assert "--" not in str(error.value)


def test_an_arrays_columns_go_by_position_and_text_by_the_stated_notation():
    ranker = UmAUCRanker(exclude=0)
    assert list(ranker.fit(PEOPLE[["age", "bmi"]].to_numpy(), RATE).left_out_) == ["column_1"]
    written = PEOPLE[["age"]].assign(x=[f"1,{n % 50:03d}" for n in range(600)], day=["01/02/2025", "01/03/2025"] * 300)
    day, x = ranker.set_params(decimal=",", dates="dmy").fit(written, RATE).model_.encoder.features
    assert (np.ptp(day.knots), x.knots[0]) == (28, 1)


def test_routed_groups_still_go_to_the_splitter_alone():
    with config_context(enable_metadata_routing=True):
        ranker = UmAUCRanker(random_state=0)
        scores = cross_val_score(ranker, PEOPLE[["age"]], RATE, cv=GroupKFold(2), params={"groups": COUNTY})
    assert np.isfinite(scores).all()
