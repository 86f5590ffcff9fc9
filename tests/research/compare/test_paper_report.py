import csv
import re
import shutil
import statistics
from pathlib import Path

import pytest

from helpers import ROOT, assert_refused, compile_latex, records, run_folders, train, umauc
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run
from umauc_lightning.research.records.identity import hash_of
from umauc_lightning.research.records.ledger import read_ledger

HEADLINED = ("umauc", "umauc_plus")
HEADER = "dataset,prior,m,imbalance,tau,method,backbone,epochs,seed,test_auc,commit\n"
ROWS = (
    "kmnist,uniform,10,none,,umauc,mlp,150,0,0.94,abc\nkmnist,uniform,10,none,,umauc,mlp,150,1,0.96,abc\n"
    "kmnist,uniform,10,size_reduction,0.2,umauc,mlp,150,0,0.9,abc\n"
)


def cells(number=1):
    return [
        row for row in csv.DictReader(Path(f"report/table{number}.csv").read_text().splitlines()) if row["seeds"] != "0"
    ]


def test_a_report_from_run_folders(swept):
    assert umauc("report", swept, swept, "--out", "report").code == 0
    aucs = [record["test_auc"] for record in records(swept) if not record["oracle"]]
    (ours,) = (cell for cell in cells() if cell["method"] == "umauc")
    assert (ours["seeds"], float(ours["mean_auc"]), float(ours["sd"])) == (
        "2",
        round(statistics.mean(aucs), 4),
        round(statistics.stdev(aucs), 4),
    )
    page = Path("report/report.html").read_text()
    assert "Supervised (oracle)" in page
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/png;base64,"] * 2
    assert "not run" not in page  # The paper has no digits.


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + ROWS).encode(),
        (HEADER + ROWS).replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    ],
    ids=["clean", "european"],
)
def test_cells_stand_beside_the_papers_and_gaps_show(content):
    Path("runs.csv").write_bytes(content)
    assert umauc("report", "runs.csv").code == 0
    table = Path("report/table1.md").read_text()
    assert "0.950 ± 0.014<br>paper 0.938, +0.012" in table
    assert table.count("not run") == 39
    assert "CIFAR" not in table
    assert "0.900<br>paper 0.928, -0.028" in Path("report/table2.md").read_text()


def test_a_short_run_stands_beside_the_papers_figure_until_a_full_one_takes_its_place():
    lines = [
        "cifar10,uniform,10,none,,umauc,resnet32,4,0,0.91,abc",
        "cifar10,biased,10,none,,umauc,resnet32,4,0,0.81,abc",
        "cifar10,biased,10,none,,umauc,resnet32,4,1,0.83,abc",
        "cifar10,uniform,50,none,,umauc,resnet32,4,0,0.71,abc",
        "cifar10,uniform,50,none,,umauc,resnet32,150,0,0.95,abc",
    ]
    Path("runs.csv").write_text(HEADER + "\n".join(lines))
    assert umauc("report", "runs.csv").code == 0
    table = Path("report/table1.md").read_text()
    assert re.findall(r"\| (0[^|]*)<br>paper 0\.\d+, [+-]", table) == [
        *("0.910 (4 epochs, 1 seed)", "0.820 ± 0.014 (4 epochs, 2 seeds)", "0.950")
    ]
    assert "0.910 (4 epochs, 1 seed)" in Path("report/table1.tex").read_text()
    assert [cell["mean_auc"] for cell in cells() if cell["set_apart"] == "True"] == ["0.71"]


@pytest.mark.release
def test_other_settings_or_data_are_never_pooled(npz, images):
    shared = ["backbone=linear", "epochs=1"]
    other_data = f"dataset.file={npz(x_train=images.x_train[::-1])} dataset.name=digits"
    for seed, setting in enumerate(["m=10", "method.lr=0.1", "method.lr=0.2", "prior.a=3", other_data]):
        train(*shared, f"seed={seed}", *setting.split())
    umauc("report", "runs")
    assert sorted(cell["seeds"] for cell in cells()) == ["1", "1", "1", "2"]
    assert [cell["seeds"] for cell in cells() if cell["set_apart"] == "False"] == ["2"]
    assert "method.lr=0.2" in Path("report/other_settings.md").read_text()


@pytest.mark.release
def test_a_setting_from_a_yaml_file_is_set_apart_on_a_users_file_too(npz):
    Path("my_conf/experiment").mkdir(parents=True)
    Path("my_conf/experiment/mine.yaml").write_text("# @package _global_\nswaps: 20")
    train("--config-dir=my_conf", "experiment=mine", "backbone=linear", "epochs=1", f"dataset.file={npz()}")
    umauc("report", "runs")
    assert [cell["variant"] for cell in cells()] == ["swaps=20"]


def test_each_of_the_papers_tables_is_one_table_that_compiles():
    lines = [
        "kmnist,uniform,10,none,,llp_vat,mlp,150,0,0.97,abc",
        "kmnist,uniform,10,none,,umauc_plus,mlp,20,0,0.98,abc",
        "kmnist,uniform,10,none,,supervised,mlp,150,0,0.99,abc",
        "kmnist,uniform,10,none,,umauc,mlp,3,0,0.61,abc",
        "cifar10,uniform,10,none,,50%_off & {more},small_cnn,8,0,0.62,abc",
    ]
    Path("runs.csv").write_text(HEADER + ROWS + "\n".join(lines))
    assert umauc("report", "runs.csv").code == 0
    first, second, apart = (Path(f"report/{name}.tex").read_text() for name in ("table1", "table2", "other_settings"))
    assert [text.count(r"\begin{tabular}") for text in (first, second, apart)] == [1, 1, 1]
    assert r"LLP-VAT{*} & LLP-VAT & U$^m$-SSC{*} & U$^m$-SSC & U$^m$-AUC & umauc\_plus & Supervised (oracle)" in first
    assert r"K-MNIST (m = 10) & $\mathcal{D}_u$ & not run & 0.970 & not run" in first
    assert re.findall(r"textbf{(.*?)}", first) == ["0.980"]
    assert r"umauc\_plus on K-MNIST: mlp, 20 epochs" in first
    assert r"Dataset & m & $\tau$ = 0.8 & $\tau$ = 0.6 & $\tau$ = 0.4 & $\tau$ = 0.2 & Random" in second
    assert [(auc in first, auc in apart) for auc in ("0.610", "0.620")] == [(False, True)] * 2
    compile_latex(first + second + apart)


@pytest.mark.parametrize(
    "damage", ["{", "[]", '{"format_version": 99}', '{"format_version": 1, "status": "finished", "config": {}}']
)
def test_a_damaged_record_is_named_and_skipped(no_pages, swept, damage):
    shutil.copytree(swept, "runs")
    (run_folders()[0] / "result.json").write_text(damage)
    result = umauc("report", "runs")
    assert (result.code, "Reported 3 runs" in result.text) == (0, True)
    assert run_folders()[0].name in result.text
    assert "damaged: 1" in umauc("status", "runs").text


def test_nothing_to_report_is_an_error():
    assert_refused(umauc("report", "."), "no finished run")
    assert_refused(umauc("report", "absent"), "does not exist")


@pytest.mark.release
def test_the_docs_show_the_recorded_runs():
    assert umauc("report", ROOT / "results/runs.csv").code == 0
    page = (ROOT / "docs/results.md").read_text()
    ours = [cell for cell in cells(1) if cell["dataset"] == "kmnist" and cell["set_apart"] == "False"]
    rows = re.findall(r"(?m)^\| (\d+) \| (\w+) \| (.*) \|$", page)
    assert len(rows) == 8
    for m, prior, shown in rows:
        row = {cell["method"]: cell for cell in ours if (cell["m"], cell["prior"]) == (m, prior)}
        figures = ["{:.4f}±{:.4f}".format(*map(float, (row[one]["mean_auc"], row[one]["sd"]))) for one in HEADLINED]
        assert shown.split(" | ") == [f"{float(row['umauc']['paper_auc']):.3f}", *figures]
    for method in HEADLINED:
        mean = f"**{statistics.mean(float(cell['mean_auc']) for cell in ours if cell['method'] == method):.3f}**"
        assert mean in page
        assert mean in (ROOT / "README.md").read_text()
    unequal = [cell for cell in cells(2) if cell["method"] == "umauc" and cell["imbalance"] != "none"]
    assert f"averages {statistics.mean(float(cell['mean_auc']) for cell in unequal):.3f} against" in page


@pytest.mark.release
def test_the_ledger_keeps_the_best_epoch_and_the_error_of_the_priors():
    overrides = ["method=umauc_plus", "backbone=linear", "epochs=3", "m=4", "swaps=2"]
    train(*overrides)
    umauc("report", "runs", "--csv", "kept.csv")
    truths = plan_run(plain_config(overrides)).simulation.true_priors
    aucs = [
        float(row["test_auc"]) for row in csv.DictReader((run_folders()[0] / "metrics.csv").read_text().splitlines())
    ]
    expected = max(aucs), abs(truths - records()[0]["estimated_priors"]).mean()
    shutil.rmtree("runs")
    umauc("report", "kept.csv")
    (row,) = csv.DictReader(Path("report/runs.csv").read_text().splitlines())
    assert (float(row["best_epoch_auc"]), float(row["prior_error"])) == pytest.approx(expected, abs=1e-6)


def test_each_recorded_config_is_that_of_its_rows_hash():
    rows = read_ledger(ROOT / "results/runs.csv", [])
    assert [hash_of(row["config"]) for row in rows] == [row["settings"] for row in rows]
