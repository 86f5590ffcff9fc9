"""A method's search space, in Hydra's grammar for sweeps, and the trials that are drawn from it."""

from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from scipy.stats import qmc

from umauc_lightning.errors import InputError


def flattened(space: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Dotted keys → sweeps. A null takes its key out of the search."""
    flat: dict[str, str] = {}
    for key, value in space.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = str(value)
    return flat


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
