"""Free text, alone and beside other columns."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker, load
from umauc_lightning.model.folder import with_checksums
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.table import as_table

ANGRY, CALM = ["broken", "rude", "refund"], ["thanks", "lovely", "helpful"]
FILLER = ["the", "parcel", "came", "on", "monday", "and", "my", "order", "was", "in", "a", "box", "from", "shop"]
FIT = ["fit", "rows.csv", "--group=branch", "--order=order.csv", "--of=1"]


def complaints(seed, count=600):
    rng = np.random.default_rng(seed)
    branch = rng.integers(12, size=count)
    angry = rng.random(count) < (rate := 0.1 + branch / 14)
    words = [[*rng.choice(FILLER, 6), rng.choice(ANGRY if one else CALM)] for one in angry]
    rows = {"branch": branch, "said": [" ".join(rng.permutation(one)) for one in words]}
    return pd.DataFrame(rows | {"wait": rng.normal(angry, 1).round(2), "angry": angry, "rate": rate})


ROWS, NEW = complaints(0), complaints(1, 200)


def write_files(rows):
    rows.to_csv("rows.csv", index=False)
    ROWS.groupby("branch").rate.first().to_csv("order.csv")
    NEW.to_csv("new.csv", index=False)


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    """A tiny BERT with random weights, as sentence-transformers saves one."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("text")
    vocabulary = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLER, *ANGRY, *CALM])
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder / "bert")
    BertTokenizer(vocab={word: index for index, word in enumerate(vocabulary)}).save_pretrained(folder / "bert")
    SentenceTransformer(str(folder / "bert")).save(str(folder / "tiny"), create_model_card=False)
    return folder / "tiny"


def test_text_beside_a_number_from_fit_to_predict():
    rows = ROWS[["branch", "said", "wait"]].copy()
    rows.loc[0, "said"] = "<script>alert(1)</script> " + " ".join(ANGRY * 3)
    rows.loc[1:3, "said"] = ["", "N/A", None]
    write_files(rows)
    result = umauc(*FIT, "--show-examples")
    assert "Text: 'said'" in result.text
    assert "there is a signal" in result.text
    assert umauc("predict", "model", "new.csv").code == 0
    assert roc_auc_score(NEW.angry, pd.read_csv("scores.csv").score) > 0.95
    summary = json.loads(Path("model/summary.json").read_text())
    words = [one["word"] for one in summary["texts"]["said"]["words"]]
    assert (set(words[:3]), set(words[-3:])) == (set(ANGRY), set(CALM))
    assert all(set(text.split()) & set(CALM) for text in summary["texts"]["said"]["examples"]["lowest"])
    assert [driver["column"] for driver in summary["drivers"]] == ["said", "wait"]
    assert not any(
        "'said'" in advice["text"] for advice in summary["advice"]
    )  # No office publishes rates by free text.
    page = Path("model/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page
    assert_refused(umauc("export", "model"), "free text")
    assert umauc(*FIT, "--overwrite", "--method=umauc_plus", "--epochs=2").code == 0
    Path("model/text_encoders/0.safetensors").write_bytes(b"cut")
    assert_refused(umauc("predict", "model", "new.csv"), "damaged")


def test_a_list_of_texts_with_a_few_labels():
    labels = ROWS.angry.where(ROWS.index < 60)
    ranker = UmAUCRanker(epochs=1, random_state=0).fit(list(ROWS.said), ROWS.rate, labels=labels)
    scores = ranker.decision_function(list(NEW.said))
    assert roc_auc_score(NEW.angry, scores) > 0.95
    assert ranker.summary_["with_labels"]["model"]["auc"] > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ranker)).decision_function(NEW.said), scores)
    ranker.save("model")
    np.testing.assert_array_equal(load("model").decision_function(list(NEW.said)), scores)
    assert ranker.decision_function(["brokn, and so RUDE"]) > ranker.decision_function(["never seen words"])


def test_text_that_says_nothing_gets_no_signal_and_text_that_names_the_group_a_warning():
    shuffled = ROWS.said.sample(frac=1, random_state=0).to_numpy()
    assert UmAUCRanker(epochs=1, random_state=0).fit(shuffled, ROWS.rate).summary_["verdict"] == "no_signal"
    places = [
        "Aldwick",
        "Bude",
        "Corfe",
        "Dunmow",
        "Egham",
        "Frome",
        "Goole",
        "Hythe",
        "Ilkley",
        "Jarrow",
        "Kew",
        "Looe",
    ]
    signed = ROWS.said + [f" at {places[one]}, {places[one]}shire" for one in ROWS.branch]
    with pytest.warns(UserWarning, match="worded very differently"):
        UmAUCRanker(epochs=1, random_state=0).fit(signed, ROWS.rate)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ROWS.said, "text"),
        ("comment", [f"too slow{index}" for index in range(50)], "text"),
        ("x", ["这个包裹送到的时候已经坏了" + chr(0x4E00 + index) for index in range(50)], "text"),
        ("review_date", [f"Jan {1 + day % 28:02}, 20{10 + day % 9} 03:04 PM" for day in range(50)], "date"),
        ("x", [f"Mary Ann Smith{index}" for index in range(50)], "category"),
        ("home address", [f"Flat {index}, Rose Court, High Street, Leeds" for index in range(50)], "category"),
        ("x", ["I agree with this very strongly", "I do not agree with this at all"] * 50, "category"),
    ],
)
def test_which_columns_are_taken_for_text(name, cells, kind):
    assert read_columns([as_table(pd.DataFrame({name: cells}))], [name])[0][0].kind == kind


def test_short_text_is_named_by_a_flag_and_misuse_is_refused(monkeypatch):
    short = [" ".join([*text.split()[:2], f"n{index}"]) for index, text in enumerate(ROWS.said)]
    write_files(ROWS[["branch"]].assign(said=short))
    assert_refused(umauc(*FIT), "pass --text 'said'")
    assert "Text: 'said'" in umauc(*FIT, "--text=said", "--epochs=1").text
    shutil.rmtree("model")
    assert_refused(umauc(*FIT, "--text=said", "--categorical=said"), "both --categorical and --text")
    assert_refused(umauc(*FIT, "--include=said", "--text-model=any"), "no column of free text")
    with pytest.raises(InputError, match="is free text"):
        UmAUCRanker().fit(ROWS[["said"]], ROWS.rate, breakdowns={"said": {"a": 0.1, "b": 0.2}})
    monkeypatch.setattr("umauc_lightning.model.text.version", lambda name: "5.1.0")
    assert_refused(umauc(*FIT, "--text=said", "--text-model=any"), "pip install 'sentence-transformers>=6'")


@pytest.mark.release
def test_a_text_model_is_saved_within_the_model_and_its_code_is_never_run(text_model):
    shutil.copytree(text_model, "tiny")
    write_files(ROWS[["branch", "said"]].assign(again=ROWS.said))
    NEW.assign(again=NEW.said).to_csv("new.csv")
    result = umauc(*FIT, "--text-model=tiny", "--epochs=1")
    assert result.code == 0, result.text
    shutil.rmtree("tiny")
    assert [path.name for path in Path("model/text_encoders").iterdir()] == ["0"]
    assert "read by tiny" in Path("model/report.html").read_text()
    assert umauc("predict", "model", "new.csv").code == 0
    assert roc_auc_score(NEW.angry, pd.read_csv("scores.csv").score) > 0.85

    saved = Path("model/text_encoders/0")
    (saved / "planted.py").write_text("open('ran', 'w').close()\nclass Pooling: pass\n")
    modules = json.loads((saved / "modules.json").read_text())
    (saved / "modules.json").write_text(json.dumps([modules[0], modules[1] | {"type": "planted.Pooling"}]))
    assert_refused(umauc("predict", "model", "new.csv"), "modules.json does not match its checksum")
    description = json.loads(Path("model/model.json").read_text())
    del description["sha256"]
    Path("model/model.json").write_text(json.dumps(with_checksums(description, Path("model"))))
    assert_refused(umauc("predict", "model", "new.csv"), "damaged", "planted.Pooling")
    assert not Path("ran").exists()
    assert "planted" not in sys.modules
    shutil.rmtree(saved)
    assert_refused(umauc("predict", "model", "new.csv"), "damaged", "text_encoders/0")
    Path("empty").mkdir()
    assert_refused(umauc(*FIT, "--text-model=empty", "--overwrite"), "Could not get the text model empty")


def test_a_single_column_of_comments_keeps_its_punctuation_and_its_last_line():
    UmAUCRanker(epochs=1, random_state=0).fit(ROWS[["said"]], ROWS.rate).save("model")
    comments = ["lovely staff", "rude; broken; never again", "服务很差", "Note: the box was broken."]
    pd.DataFrame({"said": comments}).to_csv("new.csv", index=False)
    result = umauc("predict", "model", "new.csv", "--keep=said")
    assert list(pd.read_csv("scores.csv").said) == comments
    assert "1 of 4 rows share no word" in result.text


def test_short_phrases_draw_a_hint():
    short = ROWS.said.str.split().str[:3].map(sorted).str.join(" ")
    with pytest.raises(InputError, match=r"(?s)No column is left.*free text.* text=\['said'\]"):
        UmAUCRanker(epochs=1, random_state=0).fit(short.to_frame(), ROWS.rate)
