"""Epoch time and memory against rows and against bags, beside the full pairwise form."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.contenders import full_pairwise_epoch
from umauc_lightning.pages.style import new_figure, save_figure
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import load_data, plan_run

ROWS = (6_000, 15_000, 30_000, 60_000)
BAGS = (2, 10, 50, 1_000, 10_000)
ROWS_FOR_BAGS = 30_000
OURS, PAIRWISE = "Um-AUC (min-max)", "all pairs (eq. 10)"


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    cells = dict.fromkeys([(rows, 10) for rows in ROWS] + [(ROWS_FOR_BAGS, m) for m in BAGS])
    with tempfile.TemporaryDirectory() as folder:
        files = _subsets(Path(folder))
        contenders = {}
        for rows, m in cells:
            overrides = ["dataset=kmnist", f"dataset.file={files[rows]}", f"m={m}", *options.overrides]
            contenders[_name(OURS, rows, m)] = partial(harness.our_epoch_seconds, overrides)
            pairwise = full_pairwise_epoch(plan_run(plain_config(overrides)), options.device)
            contenders[_name(PAIRWISE, rows, m)] = partial(_seconds_once, pairwise)
        contenders[_name(OURS, ROWS[0], 10)]()  # Load the libraries before timing.
        samples = harness.interleave(contenders, options.rounds)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            megabytes = {rows: pool.apply(_megabytes_beyond_start, (files[rows],)) for rows in (ROWS[0], ROWS[-1])}
    seconds = {name: harness.spread(values) for name, values in samples.items()}
    ratios = {
        f"epoch time at ten times the rows, {form}": harness.ratio(
            samples, _name(form, ROWS[-1], 10), _name(form, ROWS[0], 10)
        )
        for form in (OURS, PAIRWISE)
    }
    ratios["memory at ten times the rows"] = harness.spread([megabytes[ROWS[-1]] / megabytes[ROWS[0]]])
    harness.print_spreads(seconds | ratios)
    harness.save("scaling", options, {"seconds": seconds, "megabytes_beyond_start": megabytes, "ratios": ratios})
    _plot(seconds, options.out / f"scaling-{options.device}.png")


def _name(form: str, rows: int, m: int) -> str:
    return f"{form}, rows={rows}, m={m}"


def _seconds_once(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    harness.synchronize()
    return time.perf_counter() - start


def _subsets(folder: Path) -> dict[int, Path]:
    images = load_data(plain_config(["dataset=kmnist"]))
    test = {"x_test": images.x_test[:500], "y_test": images.y_test[:500]}
    for rows in ROWS:
        np.savez(folder / f"{rows}.npz", x_train=images.x_train[:rows], y_train=images.y_train[:rows], **test)
    return {rows: folder / f"{rows}.npz" for rows in ROWS}


def _megabytes_beyond_start(file: Path) -> float:
    """Peak resident memory of a one-epoch run, less that with every library loaded. Linux only."""
    import umauc_lightning.training.fit  # noqa: F401

    def peak() -> float:
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    start = peak()
    harness.our_epoch_seconds(["dataset=kmnist", f"dataset.file={file}"])
    return peak() - start


def _plot(seconds: dict[str, dict[str, float]], path: Path) -> None:
    figure, (by_rows, by_bags) = new_figure(columns=2)
    panels = [
        (by_rows, "rows (m = 10)", {rows: (rows, 10) for rows in ROWS}),
        (by_bags, f"bags, m ({ROWS_FOR_BAGS:,} rows)", {m: (ROWS_FOR_BAGS, m) for m in BAGS}),
    ]
    for axes, label, cells in panels:
        for form in (OURS, PAIRWISE):
            points = [seconds[_name(form, *cell)] for cell in cells.values()]
            axes.plot(list(cells), [point["median"] for point in points], marker="o", label=form)
            axes.fill_between(list(cells), *([point[end] for point in points] for end in ("low", "high")), alpha=0.2)
        axes.set(xlabel=label, ylabel="seconds an epoch", ylim=(0, None))
    by_bags.set_xscale("log")
    by_rows.legend()
    save_figure(figure, path)


if __name__ == "__main__":
    main()
