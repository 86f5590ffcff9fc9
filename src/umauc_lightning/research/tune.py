"""Fair tuning: the same number of trials for every method, a named rule to choose by, and then fresh seeds."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError
from scipy.stats import qmc
from tabulate import tabulate

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.folder import first_problem
from umauc_lightning.research.records.identity import dotted, override_key
from umauc_lightning.research.sweep import AFTER_FAILURES, Cell, Sweep, failures_among

# Each rule's figure in a trial's record, and its name.
_RULES = {
    "label_free": ("held_out_bag_order_auc", "Held-out bag-order AUC"),
    "validation_labels": ("validation_auc", "Validation AUC (an oracle's)"),
}
_ONE_SPLIT = "dataset.split_seed=0"
_SET_BY_TUNING = ("seed", "score_on", "output_dir", "selection.share")


class _Settings(BaseModel, extra="forbid", strict=True):
    rule: Literal["label_free", "validation_labels"]
    trials: PositiveInt
    seeds: list[NonNegativeInt] = Field(min_length=1)
    held_out: float = Field(gt=0, le=0.5)


@dataclass(frozen=True)
class Study:
    """One cell of the sweep, less its seed.

    Attributes:
        cells: the sweep's own, one for each fresh seed.
        trials: the settings to try → their runs, one for each of the tuning seeds.
    """

    name: str
    rule: str
    cells: Sequence[Cell]
    trials: Mapping[Cell, Sequence[Cell]]

    def final_runs(self, chosen: Cell) -> list[Cell]:
        return [(*cell, *chosen, f"tuned.rule={self.rule}", f"tuned.trials={len(self.trials)}") for cell in self.cells]


def tune(sweep: Sweep, cells: Sequence[Cell]) -> None:
    """Exits with 1 if a study is left without its result, after all the others have theirs."""
    by_study = defaultdict(list)
    for cell in cells:
        by_study[tuple(override for override in cell if override_key(override) != "seed")].append(cell)
    shared = set.intersection(*map(set, by_study))
    studies = [_study(sweep, base, own, shared) for base, own in by_study.items()]
    print(f"Tuning: {', '.join(study.name for study in studies)}.", flush=True)
    trial_runs = [run for study in studies for runs in study.trials.values() for run in runs]
    sweep.launch([run for run in trial_runs if not sweep.record(run).get("diverged")])
    problems, choices = [], []
    for study in studies:
        try:
            choices.append((study, *_choose(sweep, study)))
        except InputError as error:
            problems.append(f"{study.name}: {error}")
    jobs = sweep.launch([run for study, chosen, *_ in choices for run in study.final_runs(chosen)]) if choices else []
    if choices:
        _print_outcomes(sweep, choices)
    if problems := problems + failures_among(jobs):
        print("\nThese have no result yet:", *problems, sep="\n  ", file=sys.stderr)
        print(AFTER_FAILURES, file=sys.stderr)
        raise SystemExit(1)


def _study(sweep: Sweep, base: Cell, cells: Sequence[Cell], shared: set[str]) -> Study:
    config = sweep.job_config(cells[0])
    settings, method = _settings(config, [sweep.job_config(cell)["seed"] for cell in cells]), config["method"]["name"]
    if not config.get("search"):
        raise InputError(
            f"method={method} has no search space. Write one in search/{method}.yaml, beside method/, or run it "
            "without `tune` into the same output_dir."
        )
    if config["dataset"].get("split_seed", 0) is None:  # Or one seed's test rows would be another's training rows.
        base, cells = (*base, _ONE_SPLIT), [(*cell, _ONE_SPLIT) for cell in cells]
    fixed = set(map(override_key, base))
    space = {key: values for key, values in dotted(config["search"]).items() if key not in fixed}
    if reserved := [key for key in space if key in _SET_BY_TUNING]:
        raise InputError(f"search.{reserved[0]} cannot be searched, as tuning sets it.")
    if not space:
        raise InputError(f"The command fixes all of the search space of {method}, so nothing is left to tune.")
    folder = QuotedString(str(Path(str(config["output_dir"]), "trials")), Quote.single).with_quotes()
    apart = ["score_on=validation", f"++selection.share={settings.held_out}", f"output_dir={folder}"]
    kept = [override for override in base if override_key(override) not in _SET_BY_TUNING]
    trials = {
        trial: [(*kept, *trial, *apart, f"seed={seed}") for seed in settings.seeds]
        for trial in draw_trials(space, settings.trials)
    }
    own = [
        override for override in base if override not in (*shared, _ONE_SPLIT) and override_key(override) != "method"
    ]
    return Study(" ".join([str(method), *own]), settings.rule, cells, trials)


def _settings(config: Mapping[str, Any], fresh_seeds: Sequence[int]) -> _Settings:
    try:
        settings = _Settings(**config["tune"])
    except ValidationError as error:
        raise InputError(f"tune.{first_problem(error)}") from None
    if reused := set(settings.seeds) & set(fresh_seeds):
        raise InputError(f"Seed {min(reused)} is among tune.seeds too. The chosen settings must run on fresh ones.")
    if config["score_on"] != "test":
        raise InputError("Tuning scores trials on validation, and its choice on the test set. Leave out score_on.")
    return settings


def _choose(sweep: Sweep, study: Study) -> tuple[Cell, float, int]:
    """The best trial's settings, its figure, and how many trials diverged. The others must all have finished."""
    key, figures = _RULES[study.rule][0], {}
    for trial, runs in study.trials.items():
        records = [sweep.record(run) for run in runs]
        if any(record.get("diverged") for record in records):
            continue
        for run, record in zip(runs, records, strict=True):
            if record.get("status") != "finished":
                cause = record.get("error", "it has not finished").partition("\n")[0]
                raise InputError(
                    f"its trial {' '.join(trial)} has no result: {cause}\n    See {sweep.folder(run).path}."
                )
            if key not in record:
                raise InputError(f"its trials measured no {key}, as too few rows were held out. Raise tune.held_out.")
        figures[trial] = statistics.fmean(record[key] for record in records)
    if not figures:
        raise InputError(f"all its {len(study.trials)} trials diverged. Change its search space.")
    chosen = max(figures, key=figures.__getitem__)
    return chosen, figures[chosen], len(study.trials) - len(figures)


def _print_outcomes(sweep: Sweep, choices: Sequence[tuple[Study, Cell, float, int]]) -> None:
    lines = []
    for study, chosen, figure, diverged in choices:
        aucs = [auc for run in study.final_runs(chosen) if (auc := sweep.test_auc(run)) is not None]
        spread = f" ± {statistics.stdev(aucs):.4f}" if len(aucs) > 1 else ""
        tested = f"{statistics.fmean(aucs):.4f}{spread} ({len(aucs)})" if aucs else "none yet"
        lines.append([study.name, len(study.trials), diverged, " ".join(chosen), f"{figure:.4f}", tested])
    titles = " or ".join(dict.fromkeys(_RULES[study.rule][1] for study, *_ in choices))
    header = ["Method", "Trials", "Diverged", "Chosen", titles, "Test AUC (seeds)"]
    print("", tabulate(lines, header, disable_numparse=True), sep="\n")
    print(f"\nFor the tables: umauc compare {sweep.config.output_dir}")


def draw_trials(space: Mapping[str, str], count: int) -> list[tuple[str, ...]]:
    """Each trial's overrides, at the points of a scrambled Halton sequence. A larger count only adds trials."""
    sweeps = [_parsed(key, space[key]) for key in sorted(space)]
    points = qmc.Halton(len(sweeps), seed=0).random(count)
    trials = (tuple(map(_override_at, sweeps, point)) for point in points)
    return list(dict.fromkeys(trials))


def _parsed(key: str, text: str) -> Override:
    try:
        sweep = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException:
        sweep = None
    if sweep is None or not sweep.is_sweep_override():
        raise InputError(
            f"search.{key} must be choice(…), range(…), interval(…) or tag(log, interval(…)); got {text!r}."
        )
    ends: Any = sweep.value()
    if sweep.is_interval_sweep() and "log" in ends.tags and min(ends.start, ends.end) <= 0:
        raise InputError(f"search.{key} is on a log scale, so its ends must be above 0; got {text!r}.")
    return sweep


def _override_at(sweep: Override, share: float) -> str:
    """``share`` is from 0 to 1."""
    if not sweep.is_interval_sweep():
        choices = list(sweep.sweep_string_iterator())
        return f"{sweep.key_or_group}={choices[int(share * len(choices))]}"
    ends: Any = sweep.value()
    start, end = ends.start, ends.end
    value = start * (end / start) ** share if "log" in ends.tags else start + (end - start) * share
    return f"{sweep.key_or_group}={round(value) if isinstance(start, int) else format(value, '.3g')}"
