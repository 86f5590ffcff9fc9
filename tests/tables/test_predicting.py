"""`predict` scores every person, and replaces nothing but its own scores."""

import gzip
import stat
from pathlib import Path

import pandas as pd
import pytest

from helpers import assert_refused, umauc


@pytest.fixture
def predict(example):
    head = "".join((example / "new.csv").read_text().splitlines(keepends=True)[:6])

    def run(*flags, tail="", change=str):
        Path("new.csv").write_text(change(head) + tail.replace("…", "," * (head.split("\n")[0].count(",") - 1)))
        return umauc("predict", example / "model", "new.csv", "--id", "person", *flags)

    return run


@pytest.mark.parametrize(
    ("tail", "more"),
    [
        ("Cy Wu,…\n", ["Cy Wu"]),
        ("Ana de la Cruz,…\nPage Wu,…\nSource: the office,…\n", ["Ana de la Cruz", "Page Wu"]),
        ("Eva de los santos,…\nFuente Diaz,33…\n", ["Eva de los santos", "Fuente Diaz"]),
        ("Total,210…\nAverage,42…\n", []),
        ("\nDraft Copy\n", []),
        ("Note: ages, in years\n* provisional figures\n", []),
    ],
)
def test_every_person_is_scored_and_no_total_or_note(predict, tail, more):
    result = predict(tail=tail)
    assert result.code == 0, result.text
    assert pd.read_csv("scores.csv", dtype=str)["person"].tolist()[5:] == more


def test_unused_columns_cannot_stop_it(predict):
    def widen(text):
        header, *rows = text.splitlines()
        return "\n".join([f"{header},a,A", *(f"{row},1,{'long ' * 30_000}" for row in rows), ""])

    assert predict("--out", "plain.csv").code == predict(change=widen).code == 0
    assert Path("scores.csv").read_text() == Path("plain.csv").read_text()


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.csv.gz", "s.xlsx", "s.parquet"])
def test_it_replaces_its_own_scores_and_keeps_their_mode(predict, name):
    assert predict("--out", name).code == 0
    Path(name).chmod(0o600)
    assert predict("--out", name).code == 0
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "content", ["county,rate\nAsh,3\n", "person,score,percentile,my note\n1,2,3,call\n", "A letter"]
)
def test_it_replaces_no_other_file_unasked(predict, content):
    Path("scores.csv").write_text(content)
    assert_refused(predict(), "--overwrite")
    assert Path("scores.csv").read_text() == content
    assert predict("--overwrite").code == 0


def test_an_ending_is_kept_to_or_refused(predict):
    assert predict("--out", "s.csv.gz").code == predict().code == 0
    assert gzip.decompress(Path("s.csv.gz").read_bytes()) == Path("scores.csv").read_bytes()
    assert_refused(predict("--out", "s.dta"), ".parquet")
