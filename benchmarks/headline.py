"""The README's plot, from results/runs.csv. Nothing is trained or timed."""

from pathlib import Path

import pandas as pd

from umauc_lightning.pages.style import COLOURS, new_figure, save_figure
from umauc_lightning.research.compare.report import paper_figures
from umauc_lightning.research.records.ledger import read_ledger

RESULTS = Path("results")
CELLS = [(m, prior) for m in (10, 50) for prior in ("uniform", "biased", "concentrated", "biased_concentrated")]


def main() -> None:
    table1 = "dataset == 'kmnist' and imbalance == 'none'"
    runs = pd.DataFrame(read_ledger(RESULTS / "runs.csv", [])).query(f"{table1} and backbone == 'mlp'")
    figure, (axes,) = new_figure(size=(7.5, 4.1))
    places = range(len(CELLS))
    paper = paper_figures().query(f"{table1} and method == 'umauc'").astype({"m": int}).set_index(["m", "prior"])
    axes.plot(paper.paper_auc[CELLS], places, "x", color=COLOURS[6], label="Um-AUC, the paper")
    for method, label, marker, colour in (
        ("umauc", "Um-AUC, ours", "s", 0),
        ("umauc_plus", "umauc_plus, augmented", "o", 1),
    ):
        means = runs[(runs.method == method) & (runs.variant == "")].groupby(["m", "prior"]).test_auc.mean()[CELLS]
        axes.plot(means, places, marker, color=COLOURS[colour], label=label)
    ceiling = runs.test_auc[runs.oracle & runs.variant.str.contains("augment=affine")].mean()
    axes.axvline(ceiling, linestyle="--", color=COLOURS[2], label="true labels, augmented")
    axes.set_yticks(places, [f"{prior.replace('_', ' ')}, m = {m}" for m, prior in CELLS])
    axes.set(xlabel="test AUC, mean of three seeds", xlim=(0.84, 1), title="KMNIST with the paper's MLP")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    save_figure(figure, RESULTS / "headline.png")


if __name__ == "__main__":
    main()
