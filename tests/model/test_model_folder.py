"""A saved or pickled model comes back whole, and any change to it is noticed."""

import json
import pickle
import pickletools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, assert_refused, umauc
from umauc_lightning import InputError, load

TEXT = ROOT / "tests/samples/v2/text"
DESCRIPTION, ENCODER = Path("model/model.json"), Path("model/text_encoders/0.safetensors")


@pytest.fixture(autouse=True)
def model(in_scratch_folder):
    load(TEXT / "model").save("model")


@pytest.mark.parametrize("field", ["quantiles", "label_count", "vector_widths", "sha256"])
def test_a_changed_digit_is_noticed(field):
    def lower(found):
        return found[1] + str((int(found[2]) - 1) % 10)

    DESCRIPTION.write_text(re.sub(rf'("{field}":\D*)(\d)', lower, DESCRIPTION.read_text(), count=1))
    with pytest.raises(InputError, match=r"model\.json does not match its checksum"):
        load("model")


@pytest.mark.parametrize(
    "change",
    [
        lambda: ENCODER.write_bytes(ENCODER.read_bytes()[:-2] + b"\1\2"),
        ENCODER.unlink,
        ENCODER.with_name("config.json").touch,
    ],
)
def test_a_changed_text_encoder_is_noticed(change):
    change()
    with pytest.raises(InputError, match=r"text_encoders/.* does not match its checksum"):
        load("model")


def test_line_ends_and_a_file_managers_litter_are_no_change():
    DESCRIPTION.write_text(json.dumps(json.loads(DESCRIPTION.read_text()), indent=1), newline="\r\n")
    ENCODER.with_name(".DS_Store").touch()
    scores = load("model").decision_function(pd.read_csv(TEXT / "rows.csv"))
    assert scores == pytest.approx(pd.read_csv(TEXT / "scores.csv")["score"], abs=1e-4)


@pytest.mark.parametrize(
    ("file", "damage", "phrase"),
    [
        ("weights.safetensors", lambda content: content[:-4] + b"\1\2\3\4", "checksum"),
        ("model.json", lambda content: content[:100], "damaged"),
        ("model.json", lambda content: content.replace(b'"format_version": 3', b'"format_version": 2'), "damaged"),
        ("model.json", lambda content: content.replace(b'"format_version": ', b'"format_version": 9'), "newer"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_message(file, damage, phrase):
    Path("model", file).write_bytes(damage(Path("model", file).read_bytes()))
    assert_refused(umauc("predict", "model", TEXT / "rows.csv"), phrase)


def test_a_pickle_names_one_function_and_keeps_the_posterior_and_the_groups(example):
    model, new = load(example / "model"), pd.read_csv(example / "new.csv")
    content = pickle.dumps(model)
    names = [text for _, text, _ in pickletools.genops(content) if isinstance(text, str)]
    assert names == ["umauc_lightning.model.trained", "load_bytes", "model.json", "weights.safetensors"]
    copy = pickle.loads(content)
    np.testing.assert_array_equal(copy.decision_function(new), model.decision_function(new))
    np.testing.assert_array_equal(copy.posterior.factor, model.posterior.factor)
    assert copy.groups == model.groups
    assert copy.groups.find([model.groups.names[2].upper(), "Nowhere"]).tolist() == [2, -1]
