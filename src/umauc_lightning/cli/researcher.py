"""The subcommands that go with experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from umauc_lightning.errors import InputError

_MOST_LISTED = 20
Sources = Annotated[list[Path], Argument(help="Folders of runs, and runs.csv files.")]

_DOWNLOADS = ("cifar10", "cifar100", "digits", "fashion_mnist", "kmnist", "mnist")


def report(
    sources: Sources,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("report"),
    csv: Annotated[Path | None, Option(help="A runs.csv to keep: its rows are read, and new runs added.")] = None,
) -> None:
    """Compare finished runs as the paper does, beside its figures, with learning curves and ROC plots."""
    from umauc_lightning.research.compare.report import report

    notes: list[str] = []
    count = report(sources, out, csv, notes)
    print(*notes, f"Reported {count} runs. Open {out / 'report.html'}", sep="\n")


def compare(
    sources: Sources,
    rows: Annotated[list[str] | None, Option(help="Config keys, as in m,prior. Others that vary are added.")] = None,
    columns: Annotated[list[str] | None, Option(help="Config keys; by default, method.")] = None,
    plot: Annotated[list[str] | None, Option(help="A key to plot against. Repeatable.")] = None,
    where: Annotated[list[str] | None, Option(help="Keep some runs, as in m=10,50. Repeatable.")] = None,
    name: Annotated[list[str] | None, Option(help="A display name, as in mine='Our method'. Repeatable.")] = None,
    against: Annotated[str | None, Option(help="The method to take differences from; by default, umauc.")] = None,
    metric: Annotated[str | None, Option(help="test_auc, test_accuracy, excess_risk, or any that runs log.")] = None,
    best: Annotated[str | None, Option(help="For a logged metric: highest or lowest.")] = None,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("comparison"),
    wandb: Annotated[str | None, Option(help="A Weights & Biases project, or ENTITY/PROJECT, to log it to.")] = None,
) -> None:
    """Compare finished runs in one table, by any config keys, with paired tests and plots."""
    from umauc_lightning.research.compare.command import compare

    notes: list[str] = []
    lists = {"rows": rows or [], "columns": columns or [], "plot": plot or [], "where": where or [], "name": name or []}
    text, plots = compare(sources, out, notes, **lists, metric=metric, best=best, against=against)
    print(text, "", *notes, f"Open {out / 'comparison.html'}. The LaTeX is in comparison.tex.", sep="\n")
    if wandb is not None:
        from umauc_lightning.research.tracking.weights_and_biases import log_comparison

        log_comparison(out, plots, wandb)


def status(
    sources: Sources,
    experiment: Annotated[str | None, Option(help="A preset, such as table1: list the runs that it lacks.")] = None,
    only: Annotated[list[str] | None, Option(help="Narrow the preset, as in --only dataset=kmnist.")] = None,
    show_all: Annotated[bool, Option("--all", help="List everything, however long.")] = False,
) -> None:
    """Show finished, running, failed and stopped runs, and what a preset still lacks."""
    from umauc_lightning.research.records.results import collect
    from umauc_lightning.research.status import lacking, runs_by_state

    results = collect(sources, [])
    for state, lines in runs_by_state([source for source in sources if source.is_dir()]).items():
        _print_list(f"{state}: {len(lines)}", lines, show_all)
    if recorded := sum("folder" not in result for result in results):
        print(f"finished, and known from a runs.csv alone: {recorded}")
    if experiment is not None:
        missing, total = lacking(experiment, only or [], results)
        _print_list(f"{experiment} lacks {len(missing)} of {total} runs", missing, show_all)


def _print_list(heading: str, lines: list[str], show_all: bool) -> None:
    if len(lines) > _MOST_LISTED and not show_all:
        lines = [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED} more (--all lists them)"]
    print(heading, *lines, sep="\n  ")


def data(
    name: Annotated[str, Argument(help="kmnist, cifar10, cifar100, fashion_mnist, mnist or digits.")],
    data_dir: Annotated[Path | None, Option(help="By default $UMAUC_DATA_DIR, else your cache.")] = None,
    mirror: Annotated[str | None, Option(help="A base URL laid out like the data folder.")] = None,
) -> None:
    """Download and check a data set, for nodes with no network."""
    from umauc_lightning.research.configs import plain_config

    if name not in _DOWNLOADS:
        raise InputError(f"There is no data set {name!r} to download. Choose from {', '.join(_DOWNLOADS)}.")
    from umauc_lightning.research.plan import load_data

    config = plain_config([f"dataset={name}"])
    config |= {"data_dir": data_dir or config["data_dir"], "mirror": mirror or config["mirror"]}
    samples = load_data(config).draw(seed=0)
    print(f"{name} is ready: {len(samples.x_train):,} training and {len(samples.x_test):,} test images.")
    print(f"Train with data_dir={config['data_dir']}")


def dashboard(
    project: Annotated[str, Option(envvar="WANDB_PROJECT")] = "umauc",
    entity: Annotated[str | None, Option(envvar="WANDB_ENTITY", help="By default, your own.")] = None,
) -> None:
    """Save a ready Weights & Biases workspace for the runs of `logger=wandb`."""
    from umauc_lightning.research.tracking.weights_and_biases import save_workspace

    print(f"Saved {save_workspace(entity, project)}")
