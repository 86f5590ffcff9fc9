"""The subcommands that go with experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from umauc_lightning.errors import InputError

_MOST_LISTED = 20
Sources = Annotated[list[Path], Argument(help="Folders of runs, and runs.csv files.")]


def report(
    sources: Sources,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("report"),
    csv: Annotated[Path | None, Option(help="A lasting runs.csv: its rows are read, and the new runs added.")] = None,
) -> None:
    """Build the paper's tables, learning curves and ROC plots from finished runs."""
    from umauc_lightning.files import require_writable
    from umauc_lightning.reporting.report import write_report
    from umauc_lightning.runs.ledger import collect, read_ledger, write_ledger

    damage: list[str] = []
    if csv is not None and csv.exists():
        read_ledger(csv, damage)
        sources = [csv, *sources]
    if damage:
        raise InputError(f"Rewriting {csv} would lose part of it; mend it first. {damage[0]}")
    rows, notes = collect(sources)
    if not rows:
        raise InputError("\n".join([f"There is no finished run in {', '.join(map(str, sources))}.", *notes]))
    write_report(rows, notes, out)
    if csv is not None:
        require_writable(csv.parent)
        write_ledger(csv, rows)
    print(*notes, f"Reported {len(rows)} runs. Open {out / 'report.html'}", sep="\n")


def status(
    sources: Sources,
    experiment: Annotated[str | None, Option(help="A preset, such as table1: list the runs that it lacks.")] = None,
    only: Annotated[list[str] | None, Option(help="Narrow the preset, as in --only dataset=kmnist.")] = None,
    show_all: Annotated[bool, Option("--all", help="List everything, however long.")] = False,
) -> None:
    """Show finished, running, failed and dead runs, and what a preset still lacks."""
    from umauc_lightning.runs.ledger import collect
    from umauc_lightning.runs.status import runs_by_state

    def show(heading: str, lines: list[str]) -> None:
        shown = lines if show_all else lines[:_MOST_LISTED]
        rest = [f"and {len(lines) - len(shown)} more (--all lists them)"] * (len(shown) < len(lines))
        print(heading, *shown, *rest, sep="\n  ")

    rows, _ = collect(sources)
    for state, lines in runs_by_state([source for source in sources if source.is_dir()]).items():
        show(f"{state}: {len(lines)}", lines)
    if recorded := sum(row.folder is None for row in rows):
        print(f"finished, and known from a runs.csv alone: {recorded}")
    if experiment is not None:
        from umauc_lightning.experiments.presets import lacking

        missing, total = lacking(experiment, only or [], rows)
        show(f"{experiment} lacks {len(missing)} of {total} runs", missing)


def data(
    name: Annotated[str, Argument(help="kmnist, cifar10, cifar100, fashion_mnist, mnist or digits.")],
    data_dir: Annotated[Path | None, Option(help="By default $UMAUC_DATA_DIR, else your cache.")] = None,
    mirror: Annotated[str | None, Option(help="A base URL laid out like the data folder.")] = None,
) -> None:
    """Download and check a data set, for nodes with no network."""
    from umauc_lightning.experiments.configs import CONF_DIR, plain_config

    if name not in (names := sorted(path.stem for path in (CONF_DIR / "dataset").glob("*.yaml"))):
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(names)}.")
    from umauc_lightning.experiments.plan import load_images

    config = plain_config([f"dataset={name}"])
    config |= {"data_dir": data_dir or config["data_dir"], "mirror": mirror or config["mirror"]}
    images = load_images(config)
    print(f"{name} is ready: {len(images.x_train):,} training and {len(images.x_test):,} test images.")
    print(f"Train with data_dir={config['data_dir']}")


def dashboard(
    project: Annotated[str, Option(envvar="WANDB_PROJECT")] = "umauc",
    entity: Annotated[str | None, Option(envvar="WANDB_ENTITY", help="By default, your own.")] = None,
) -> None:
    """Save a ready Weights & Biases workspace for the runs of `logger=wandb`."""
    from umauc_lightning.experiments.dashboard import save_workspace

    print(f"Saved {save_workspace(entity, project)}")
