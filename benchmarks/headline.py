"""The README's plot, from results/runs.csv. Nothing is trained or timed."""

import statistics
from pathlib import Path

from umauc_lightning.pages.style import COLOURS, new_figure, save_figure
from umauc_lightning.research.records.ledger import read_ledger
from umauc_lightning.research.results.paper import Place, paper_figures

RESULTS = Path("results")
CELLS = [(m, prior) for m in (10, 50) for prior in ("uniform", "biased", "concentrated", "biased_concentrated")]


def main() -> None:
    rows = read_ledger(RESULTS / "runs.csv", [])
    rows = [row for row in rows if (row.key.dataset, row.key.backbone, row.key.imbalance) == ("kmnist", "mlp", "none")]
    figure, (axes,) = new_figure(size=(7.5, 4.1))
    places = range(len(CELLS))
    paper = [paper_figures()[Place("kmnist", m, prior, "none", None, "umauc")][0] for m, prior in CELLS]
    axes.plot(paper, places, "x", color=COLOURS[6], label="Um-AUC, the paper")
    for method, label, marker, colour in (
        ("umauc", "Um-AUC, ours", "s", 0),
        ("umauc_plus", "umauc_plus, augmented", "o", 1),
    ):
        runs = [row for row in rows if row.key.method == method and not row.variant]
        means = [statistics.mean(row.auc for row in runs if (row.key.m, row.key.prior) == cell) for cell in CELLS]
        axes.plot(means, places, marker, color=COLOURS[colour], label=label)
    ceiling = statistics.mean(row.auc for row in rows if row.oracle and "augment=affine" in row.variant)
    axes.axvline(ceiling, linestyle="--", color=COLOURS[2], label="true labels, augmented")
    axes.set_yticks(places, [f"{prior.replace('_', ' ')}, m = {m}" for m, prior in CELLS])
    axes.set(xlabel="test AUC, mean of three seeds", xlim=(0.84, 1), title="KMNIST with the paper's MLP")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    save_figure(figure, RESULTS / "headline.png")


if __name__ == "__main__":
    main()
