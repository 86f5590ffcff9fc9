"""Any change to a saved model is noticed when it is loaded."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from helpers import ROOT
from umauc_lightning import InputError, load

TEXT = ROOT / "tests/samples/v2/text"
DESCRIPTION, ENCODER = Path("model/model.json"), Path("model/text_encoders/0.safetensors")


@pytest.fixture(autouse=True)
def model(in_scratch_folder):
    load(TEXT / "model").save("model")


@pytest.mark.parametrize("field", ["format_version", "quantiles", "label_count", "heads", "sha256"])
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
