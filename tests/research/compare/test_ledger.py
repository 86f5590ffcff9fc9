import csv
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import ROOT, assert_refused, run_folders, umauc
from umauc_lightning.research.compare import report

SAMPLES = ROOT / "tests/samples/v1"
HEADER = "dataset,prior,m,imbalance,tau,method,backbone,epochs,seed,test_auc,commit"
ANNOTATED = (
    f"{HEADER},notes\n"
    "digits,uniform,10,none,,umauc,mlp,6,0,0.99,abc,my note\n"
    "digits,uniform,10,none,,umauc,mlp,six,1,0.98,abc,a typing error\n"
)


def table(path, *seeds):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join([HEADER, *(f"digits,uniform,10,none,,umauc,mlp,6,{seed},0.9,a" for seed in seeds)]))
    return Path(path)


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.mark.parametrize("given_as", ["res/runs.csv", "res/../res/runs.csv", "link.csv"])
def test_an_input_in_the_out_folder_is_left_as_it_is(given_as):
    source = table("res/runs.csv")
    source.write_text(ANNOTATED)
    Path("link.csv").symlink_to(source)
    result = umauc("report", given_as, "--out", "res")
    assert (result.code, source.read_text()) == (0, ANNOTATED)
    assert "Skipped line 3" in result.text
    assert "| 0.990 " in Path("res/table1.md").read_text()


@pytest.mark.parametrize("arguments", [["report/table1.csv"], ["a.csv", "--csv", "report/table1.csv"]])
def test_an_input_with_the_name_of_a_page_is_refused(arguments):
    table("a.csv", 1)
    before = table("report/table1.csv", 0).read_text()
    assert_refused(umauc("report", *arguments), "would replace its input")
    assert Path("report/table1.csv").read_text() == before


def test_runs_that_leave_a_report_gather_beside_it(no_pages):
    for seed in (0, 1, 0, 2):
        assert umauc("report", table("a.csv", seed)).code == 0
    assert (column("report/runs.csv", "seed"), column("report/runs.previous.csv", "seed")) == (["2"], ["0", "1"])
    assert "Reported 3 runs" in umauc("report", "report/runs.csv", "report/runs.previous.csv").text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ANNOTATED, "'notes'"),
        (f"{HEADER}\ndigits,uniform,10,none,,umauc,mlp,6,0,0.9,abc,a note under no heading\n", "unnamed"),
        (f"{HEADER}\ndigits,uniform,10,none,,umauc,mlp,6,0,high,abc\n", "line 2"),
        (f"{HEADER},format_version\ndigits,uniform,10,none,,umauc,mlp,6,0,0.9,abc,2\n", "newer release"),
    ],
)
def test_a_ledger_that_could_not_be_written_back_whole_is_left_as_it_is(content, cause):
    Path("kept.csv").write_text(content)
    assert_refused(umauc("report", table("a.csv", 1), "--csv", "kept.csv"), cause)
    assert Path("kept.csv").read_text() == content


def test_a_ledger_gains_runs_once_and_keeps_those_that_were_typed_in(no_pages, swept):
    row = "kmnist,uniform,10,none,,umauc,mlp,150,0,0.123456789,abc"
    Path("kept.csv").write_text(f"{HEADER},variant\n{row},\n{row},swaps=3\n")
    for _ in range(2):
        assert "Reported 6 runs" in umauc("report", swept, "--csv", "kept.csv").text
    assert column("kept.csv", "test_auc")[-2:] == ["0.123456789"] * 2


def test_a_repeated_run_replaces_its_row_and_the_old_one_is_kept(no_pages):
    (auc,) = column(SAMPLES / "runs.csv", "test_auc")
    Path("kept.csv").write_text((SAMPLES / "runs.csv").read_text().replace(auc, "0.5"))
    shutil.copytree(SAMPLES / "runs", "runs")
    assert "and skipped 0.500000" in umauc("report", "runs", "--csv", "kept.csv").text
    assert (column("kept.csv", "test_auc"), column("kept.previous.csv", "test_auc")) == ([auc], ["0.5"])


def test_a_row_keeps_a_figure_that_its_folder_has_lost(no_pages):
    shutil.copytree(SAMPLES / "runs", "runs")
    umauc("report", "runs", "--csv", "kept.csv")
    before = Path("kept.csv").read_text()
    (run_folders()[0] / "metrics.csv").unlink()
    assert umauc("report", "runs", "--csv", "kept.csv").code == 0
    assert Path("kept.csv").read_text() == before
    assert not Path("kept.previous.csv").exists()


def test_the_ledger_may_be_the_reports_own_or_a_link(no_pages):
    umauc("report", table("a.csv", 0), "--csv", "report/runs.csv")
    Path("link.csv").symlink_to("report/runs.csv")
    umauc("report", table("a.csv", 1), "--csv", "link.csv")
    assert (column("report/runs.csv", "seed"), Path("link.csv").is_symlink()) == (["0", "1"], True)


def test_two_reports_at_once_lose_no_rows(no_pages, monkeypatch):
    both_have_read, collect = threading.Barrier(2, timeout=0.3), report.collect

    def collect_and_wait(sources, notes):
        found = collect(sources, notes)
        with suppress(threading.BrokenBarrierError):
            both_have_read.wait()
        return found

    def add(seed):
        report.report([table(f"{seed}.csv", seed)], Path(f"out{seed}"), Path("kept.csv"), [])

    monkeypatch.setattr(report, "collect", collect_and_wait)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, [0, 1]))
    assert column("kept.csv", "seed") == ["0", "1"]


def test_a_foreign_file_in_the_way_stops_the_report_before_it_writes():
    table("report/runs.csv").write_text("date,distance\nMonday,5\n")
    assert_refused(umauc("report", table("a.csv", 0)), "in the way")
    assert [path.name for path in Path("report").glob("[!.]*")] == ["runs.csv"]
