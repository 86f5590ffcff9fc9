"""`umauc compare`."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from helpers import ROOT, assert_refused, compile_latex, records, train, umauc
from umauc_lightning.research.compare import command
from umauc_lightning.research.compare.figures import rate_of_the_bound
from umauc_lightning.research.compare.paired import holm, paired_test

HEADER = "dataset,prior,m,imbalance,tau,method,backbone,epochs,seed,test_auc,commit,variant"
LUCK = np.array([-0.1, 0.0, 0.1])  # Of each seed's bags, and far larger than any difference between methods.
AUCS = {
    ("umauc", 10): 0.80 + LUCK,
    ("mine", 10): np.array([0.809, 0.810, 0.812]) + LUCK,
    ("supervised", 10): 0.89 + LUCK,
    ("umauc", 50): 0.70 + LUCK,
    ("mine", 50): np.array([0.71, 0.68, 0.70]) + LUCK,
}


@pytest.fixture
def ledger():
    def write(*more):
        lines = [
            f"kmnist,uniform,{m},none,,{method},mlp,{20 if method == 'mine' else 150},{seed},{auc:.4f},abc,"
            for (method, m), aucs in AUCS.items()
            for seed, auc in enumerate(aucs)
        ]
        Path("runs.csv").write_text("\n".join([HEADER, *lines, *more]))

    write()
    return write


@pytest.fixture
def figures(monkeypatch):
    drawn, save = [], command.save_figure
    monkeypatch.setattr(command, "save_figure", lambda figure, path: drawn.append(figure) or save(figure, path))
    return drawn


def compared(*arguments):
    result = umauc("compare", *arguments)
    assert result.code == 0, result.text
    return list(csv.DictReader(Path("comparison/comparison.csv").read_text().splitlines()))


def shown():
    """The cells of both tables, row by row."""
    lines = Path("comparison/comparison.md").read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]


def test_the_best_is_bold_the_tests_are_paired_and_the_oracle_stands_apart(ledger):
    cells = compared("runs.csv", "--rows=m", "--columns=method", "--name=mine=Ours & <co>")
    assert shown()[:3] == [
        ["m", "Um-AUC<sup>a</sup>", r"Ours \& \<co\><sup>b</sup>", "Supervised (oracle)<sup>c</sup>"],
        ["10", "0.800 ± 0.100<sup>†</sup>", "**0.810 ± 0.102**", "0.890 ± 0.100"],
        ["50", "**0.700 ± 0.100**", "0.697 ± 0.096", "–"],
    ]
    (behind,) = (cell for cell in cells if (cell["m"], cell["method"]) == ("10", "umauc"))
    assert float(behind["p_against_best"]) == pytest.approx(stats.ttest_rel(AUCS["umauc", 10], AUCS["mine", 10]).pvalue)
    overall = stats.ttest_rel(*((AUCS[method, 10] + AUCS[method, 50]) / 2 for method in ("mine", "umauc")))
    interval = "{:+.4f} to {:+.4f}".format(*overall.confidence_interval()).replace("-", "−")
    assert shown()[4][1:] == ["+0.0035", interval, "4 of 6", f"{overall.pvalue:.2g}"]
    latex, page = (Path(f"comparison/comparison.{kind}").read_text() for kind in ("tex", "html"))
    assert "{lcc|c}" in latex
    assert r"\label{tab:differences}" in latex
    assert r"\textsuperscript{b}Ours \& $<$co$>$: epochs=20." in latex
    assert "Ours &amp; &lt;co&gt;" in page
    compile_latex(latex)


def differing_by(*scenes):
    return paired_test((dict(enumerate(scene)), dict.fromkeys(range(3), 0)) for scene in scenes)


def test_more_cells_of_the_same_seeds_add_no_certainty():
    one = [0.56, 0.43, 0.67]
    assert differing_by(*[one] * 8).p == pytest.approx(stats.ttest_1samp(one, 0).pvalue)


def test_cells_count_alike_and_one_with_a_single_seed_allows_no_test():
    uneven = differing_by([0.1, 0.2, 0.3], [0.5, 0.7])
    assert uneven.mean == pytest.approx(0.4)
    without_each_seed = np.array([0.475, 0.35, 0.375])
    margin = stats.t.isf(0.025, 1) * np.sqrt(2 * without_each_seed.var())
    assert uneven.margin == pytest.approx(margin)
    assert np.isnan(differing_by([0.1, 0.2, 0.3], [0.5]).p)


@pytest.mark.release
def test_a_method_keeps_its_colour_among_other_rivals(ledger, figures):
    compared("runs.csv", "--plot=m")
    ledger("kmnist,uniform,10,none,,llp_vat_star,mlp,150,0,0.6,abc,")
    compared("runs.csv", "--plot=m")
    few, more = ({tuple(line.get_ydata()): line.get_color() for line in f.axes[0].lines} for f in figures[::2])
    assert len(set(more.values())) == 4
    um_auc = next(means for means in few if np.allclose(means, [0.8, 0.7]))
    assert few[um_auc] == more[um_auc]
    assert "knows only the order" in Path("comparison/comparison.md").read_text()


def test_methods_may_head_the_rows(ledger):
    compared("runs.csv", "--rows=method", "--against=mine")
    assert shown()[0] == ["method", "m = 10", "m = 50"]
    assert shown()[1] == ["Um-AUC<sup>a</sup>", "0.800 ± 0.100<sup>†</sup>", "**0.700 ± 0.100**"]
    assert shown()[5][:2] == ["Um-AUC", "−0.0035"]


def test_other_settings_get_a_column_and_other_bags_a_row(ledger):
    ledger(
        "kmnist,uniform,10,none,,umauc,mlp,150,0,0.6,abc,method.lr=0.5",
        "kmnist,biased,10,none,,umauc,mlp,150,7,0.5,abc,",
        "kmnist,uniform,10,none,,umauc,mlp,150,0,0.4,abc,swaps=5",
    )
    cells = compared("runs.csv", "--rows=m", "--where=m=10", "--where=method=umauc")
    assert sorted((cell["prior"], cell["swaps"], cell["seeds"]) for cell in cells) == [
        *[("biased", "0", "1"), ("uniform", "0", "1"), ("uniform", "0", "3"), ("uniform", "5", "1")]
    ]
    assert shown()[0] == ["m", "prior", "swaps", "Um-AUC<sup>a</sup>", "Um-AUC<sup>b</sup>"]
    assert "Um-AUC: method.lr=0.5." in Path("comparison/comparison.md").read_text()
    assert_refused(umauc("compare", "runs.csv", "--against=umauc"), "'Um-AUC [a]', 'Um-AUC [b]'")


def test_tuning_is_one_contender_whatever_it_chose_for_each_row(ledger):
    tuned = "kmnist,uniform,{},none,,umauc,mlp,150,0,0.9,abc,method.lr={} tuned.rule=label_free"
    ledger(tuned.format(10, 0.2), tuned.format(50, 0.3))
    compared("runs.csv", "--where=method=umauc")
    assert [len(row) for row in shown()[:3]] == [3] * 3
    assert [row[3] for row in shown()[4:]] == ["2 of 2"]


def test_a_row_of_a_table_imports_nothing(ledger, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    ledger("kmnist,uniform,10,none,,umauc,mlp,150,0,0.6,abc,hydra.searchpath=[pkg://planted]")
    compared("runs.csv")
    assert not Path("ran").exists()


def test_a_plot_has_the_means_and_their_bands(ledger, figures):
    compared("runs.csv", "--plot=m")
    (axes,) = figures[0].axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[10, 0.8], [50, 0.7]])
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(0.8 + 0.1 / np.sqrt(3))
    assert Path("comparison/against-m.png").exists()
    assert b"/Type3" not in (pdf := Path("comparison/against-m.pdf").read_bytes())
    assert pdf.startswith(b"%PDF")


def test_folders_and_their_rows_in_a_table_compare_alike(swept):
    from_folders = compared(swept, "--rows=method.lr")
    text = Path("comparison/comparison.md").read_text()
    assert "method.gamma=0.04" in text
    umauc("report", swept)
    from_table = compared("report/runs.csv", "--rows=method.lr")
    assert Path("comparison/comparison.md").read_text() == text
    assert (
        [cell["method.lr"] for cell in from_table] == [cell["method.lr"] for cell in from_folders] == ["0.003", "0.1"]
    )


def test_a_row_keeps_what_a_yaml_file_set_so_other_bags_are_no_rivals(swept):
    Path("my_conf/experiment").mkdir(parents=True)
    Path("my_conf/experiment/mine.yaml").write_text("# @package _global_\nswaps: 20")
    train("--config-dir=my_conf", "experiment=mine", "backbone=linear", "epochs=2", "method=dllp")
    umauc("report", "runs")
    assert "No run belongs here" in Path("report/table1.md").read_text()
    assert "swaps=20" in Path("report/other_settings.md").read_text()
    cells = compared("report/runs.csv", swept)
    assert [(cell["swaps"], cell["method"]) for cell in cells] == [("0", "umauc"), ("0", "supervised"), ("20", "dllp")]


def test_recorded_runs_are_compared_by_a_key_that_they_never_named():
    header, *lines = (ROOT / "results/runs.csv").read_text().splitlines()
    Path("runs.csv").write_text("\n".join([header, *(line for line in lines if "swaps=5" in line)]))
    (cell,) = compared("runs.csv", "--rows=method.neighbours")
    assert (cell["method.neighbours"], cell["seeds"]) == ("10", "3")


@pytest.mark.release
def test_validation_runs_are_compared_apart_from_test_runs(swept):
    train("backbone=linear", "epochs=1", "score_on=validation")
    assert float(compared("runs")[0]["mean"]) == pytest.approx(records()[0]["validation_auc"])
    assert Path("comparison/comparison.md").read_text().startswith("Validation AUC")
    assert len(compared("runs", swept)) == 2
    assert len(compared("runs", swept, "--metric=validation_auc")) == 1


@pytest.mark.release
def test_the_preset_of_the_theorems_is_plotted_beside_their_rate(figures):
    small = ["dataset.rows=8000", "dataset.test_rows=4000", "n=250,4000", "prior.gap=0.6", "m=2", "seed=0,1"]
    assert train("experiment=theorems", *small).code == 0
    assert records()[0]["bags"]["priors"] == pytest.approx([0.8, 0.2])
    few, many = (float(cell["mean"]) for cell in compared("runs", "--metric=excess_risk", "--plot=n"))
    excess = [one["best_test_auc"] - one["test_auc"] for one in records() if one["config"]["n"] == 250]
    assert few == pytest.approx(np.mean(excess))
    assert few > 3 * many
    np.testing.assert_allclose(figures[0].axes[0].lines[1].get_ydata(), [few, few / 4])


def test_the_rate_is_that_of_theorems_3_and_4():
    assert rate_of_the_bound([100, 400], [0.7, 0.2]) == pytest.approx(np.sqrt(500 / (100 * 400)) / 0.5)
    n, priors, pairs = [5, 9, 5, 2], [0.9, 0.5, 0.4, 0.1], list(itertools.combinations(range(4), 2))
    top = sum(n[i] * n[j] * np.sqrt((n[i] + n[j]) / (n[i] * n[j])) for i, j in pairs)
    bottom = sum(n[i] * n[j] * (priors[i] - priors[j]) for i, j in pairs)
    assert rate_of_the_bound(n, priors) == pytest.approx(top / bottom)


def test_holms_adjustment():
    assert holm([0.04, np.nan, 0.01, 0.03]) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--rows=priro", "Did you mean 'prior'"),
        ("--rows=m --columns=m", "both the rows and the columns"),
        ("--where=m=7", "Their m is '10', '50'"),
        ("--where=m", "KEY=VALUE"),
        ("--name=nobody=X", "'nobody'"),
        ("--against=nobody", "--against must name"),
        ("--metric=loss", "--metric must be"),
        ("--metric=excess_risk", "dataset=gaussians"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(ledger, arguments, cause):
    assert_refused(umauc("compare", "runs.csv", *arguments.split()), cause)
    assert not Path("comparison").exists()


def test_an_input_is_not_replaced(ledger):
    Path("runs.csv").rename("comparison.csv")
    assert_refused(umauc("compare", "comparison.csv", "--out=."), "would replace its input")
    assert Path("comparison.csv").read_text().startswith(HEADER)


def test_a_setting_of_the_bags_is_shown_though_another_heading_tells_its_runs_apart(ledger, figures):
    ledger("kmnist,biased_concentrated,10,size_reduction,0.4,umauc,mlp,150,0,0.5,abc,swaps=2")
    (added,) = (cell for cell in compared("runs.csv", "--plot=m") if cell["mean"] == "0.5")
    assert (added["imbalance.tau"], added["swaps"]) == ("0.4", "2")
    titles = [axes.title.get_window_extent() for axes in figures[0].axes]
    assert titles[0].x1 < titles[1].x0
