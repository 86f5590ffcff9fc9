"""Saving, loading and scoring a trained model, without Lightning."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from umauc_lightning.core.stores import Store
from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_folder, read_versioned_json, remove_partial_files, write_json
from umauc_lightning.model.array_encoder import ArrayEncoder
from umauc_lightning.model.checksums import has_checksums, require_checksums, with_checksums
from umauc_lightning.model.encoders import TEXT_ENCODERS, Encoder, ImageEncoder, encoder_from_json, example_row
from umauc_lightning.model.known_groups import KnownGroups
from umauc_lightning.model.learnt_rows import LearntRows
from umauc_lightning.model.people import FEWEST_PEOPLE
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.devices import default_device, on_device
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.wording import naming_arguments

MODEL_FORMAT = 3
SUMMARY_FORMAT = 2
VERDICTS = ("signal", "no_signal")
DESCRIPTION, WEIGHTS, SUMMARY, REPORT = "model.json", "weights.safetensors", "summary.json", "report.html"
_OWN_FILES = {DESCRIPTION, WEIGHTS, SUMMARY, REPORT, TEXT_ENCODERS, ".DS_Store", "Thumbs.db"}


@dataclass(eq=False)
class Model:
    """A trained network with the preparation of its input.

    Attributes:
        estimated_priors: the estimated rate for each rank of the groups, highest first, where the method learns them.
        quantiles: of the training rows' scores, evenly spaced from the lowest to the highest.
        log_odds: whether known rates or outcomes made the scores log odds.
        known_groups: what the groups' known rates add to the scores of their rows.
        label_count: how many true outcomes it learnt from, and ``learnt_rows`` what recognises their rows.
        verdict, cautions: those of the check that an analyst's model was given.
    """

    scorer: Scorer
    encoder: Encoder
    method: str
    quantiles: list[float]
    estimated_priors: list[float] | None = None
    log_odds: bool = False
    known_groups: KnownGroups | None = None
    verdict: str | None = None
    cautions: Sequence[str] = ()
    label_count: int = 0
    learnt_rows: LearntRows | None = None

    @property
    def gives_probabilities(self) -> bool:
        return self.log_odds or self.estimated_priors is not None

    def decision_function(self, x: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N,) scores for raw input, as in training. Higher means more likely positive.

        With the (N,) names of the rows' ``groups``, their known rates count too. An unseen group is scored without one.

        A table's column that is unlike training raises `InputError`. What settles that can be ``stated``:
        ``shifted=["age"]`` if the people do differ, or ``missing``, ``dates`` and ``decimal`` as for `UmAUCRanker`.
        """
        if groups is not None and self.known_groups is None:
            raise InputError("This model knows no group's rate, so groups cannot count. Fit it with rates=True.")
        with naming_arguments():
            scores = self.score_rows(self.encode(x, **stated))
        if groups is None or self.known_groups is None:
            return scores
        if np.shape(groups) not in ((len(scores),), (len(scores), 1)):
            raise InputError(f"groups must hold a name for each of the {len(scores):,} rows; got {np.shape(groups)}.")
        offsets, is_known = self.known_groups.look_up(groups)
        if not is_known.any():
            warnings.warn("None of these groups was seen in training, so no known rate counts.", stacklevel=2)
        return scores + offsets

    def encode(self, x: Any, **stated: Any) -> torch.Tensor | Store:
        """Internal. Image files are read only as they are needed."""
        stated = {name: value for name, value in stated.items() if value is not None}
        if stated and isinstance(self.encoder, ImageEncoder | ArrayEncoder):
            raise InputError(f"{min(stated)}= is for models of tables.")
        return self.encoder.store(x) if isinstance(self.encoder, ImageEncoder) else self.encoder.encode(x, **stated)

    def score_rows(self, rows: torch.Tensor | Store) -> np.ndarray:
        """Internal. Of encoded rows. A network of images visits the GPU, where there is one."""
        with on_device(self.scorer, default_device() if self.scorer.takes_images else self.scorer.heads.weight.device):
            return self.scorer.score(rows).numpy()

    def predict_proba(self, x: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N, 2) probabilities of negative and positive, in a population mixed like the training rows."""
        if not self.gives_probabilities:
            raise InputError(
                f"The method {self.method} only ranks. For probabilities, fit with rates=True, labels or "
                "method='umauc_plus'."
            )
        positive = torch.from_numpy(self.decision_function(x, groups, **stated)).double().sigmoid().numpy()
        return np.stack([1 - positive, positive], axis=1)

    def percentile(self, scores: np.ndarray, with_groups: bool = False) -> np.ndarray:
        """Where scores stand among the training rows', from 0 to 100; ``with_groups`` if they were made with those."""
        return percentile(scores, self.known_groups.quantiles if with_groups and self.known_groups else self.quantiles)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all."""
        with naming_arguments():
            require_replaceable(Path(path), overwrite)
        with atomic_folder(Path(path)) as folder:
            self.write_files(folder)

    def write_files(self, folder: Path) -> None:
        weights = safetensors.torch.save({name: value.contiguous() for name, value in self.scorer.state_dict().items()})
        (folder / WEIGHTS).write_bytes(weights)
        self.encoder.write_files(folder)
        description = {
            "format_version": MODEL_FORMAT,
            "method": self.method,
            "backbone": self.scorer.architecture.to_json(),
            "row_shape": self.scorer.row_shape,
            "heads": self.scorer.heads.out_features,
            "input": self.encoder.to_json(),
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "estimated_priors": self.estimated_priors,
            "quantiles": self.quantiles,
            "log_odds": self.log_odds,
            "known_groups": None if self.known_groups is None else self.known_groups.to_json(),
            "verdict": self.verdict,
            "cautions": list(self.cautions),
            "label_count": self.label_count,
            "learnt_rows": None if self.learnt_rows is None else self.learnt_rows.to_json(),
        }
        write_json(folder / DESCRIPTION, with_checksums(description, folder / TEXT_ENCODERS))


def score_quantiles(scores: torch.Tensor, blurred: bool = True) -> list[float]:
    """If ``blurred``, of the means of neighbouring scores: a model of one column turns a score back into a value."""
    ordered, levels = np.sort(scores.numpy()).astype(float), np.linspace(0, 1, 1001)
    if not blurred:
        return np.quantile(ordered, levels).tolist()
    block = np.arange(len(ordered)) * max(len(ordered) // FEWEST_PEOPLE, 4) // len(ordered)
    blocks = np.unique(block, return_inverse=True)[1]
    places, means = (np.bincount(blocks, of) / np.bincount(blocks) for of in (np.linspace(0, 1, len(block)), ordered))
    return np.interp(levels, places, means).tolist()


def percentile(scores: np.ndarray, quantiles: list[float]) -> np.ndarray:
    """From 0 to 100. Equal quantiles share the mean of their levels."""
    knots, which = np.unique(quantiles, return_inverse=True)
    levels = np.bincount(which, np.linspace(0, 100, len(which))) / np.bincount(which)
    return np.interp(scores, knots, levels, left=0, right=100)


def require_replaceable(path: Path, overwrite: bool) -> None:
    """Only an empty folder is replaced unasked, and never one with files that are not a model's."""
    remove_partial_files(path.resolve().parent, path.resolve().name)  # A kill may have left the old model there.
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file; name a folder for the model.")
    remove_partial_files(path)
    names = {entry.name for entry in path.iterdir()}
    if foreign := sorted(names - _OWN_FILES):
        raise InputError(f"{path} holds other files, such as {foreign[0]!r}. Move them, or name a new folder.")
    if names and not overwrite:
        raise InputError(f"{path} already holds a model. Name another, or pass --overwrite.")


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model folder. It holds JSON and safetensors, and no code from it is run."""
    folder = Path(path)
    if not (folder / DESCRIPTION).is_file():
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / DESCRIPTION).is_file() else ""
        raise InputError(f"{folder} is not a model folder: it has no {DESCRIPTION}.{hint}")
    description = read_versioned_json(folder / DESCRIPTION, MODEL_FORMAT)
    try:
        if description["format_version"] >= 3 or has_checksums(description):
            require_checksums(description, DESCRIPTION, folder / TEXT_ENCODERS)
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its checksum")
        with torch.random.fork_rng(devices=[]):
            architecture = Architecture.from_json(description["backbone"])
            scorer = Scorer(architecture, tuple(description["row_shape"]), description["heads"])
        scorer.load_state_dict(safetensors.torch.load(weights))
        encoder = encoder_from_json(description["input"], folder)
        _require_match(encoder, scorer)
        if description.get("verdict") not in (None, *VERDICTS):
            raise ValueError(f"its verdict is {description['verdict']!r}")
        has_rates, learnt_rows = description["estimated_priors"] is not None, description.get("learnt_rows")
        return Model(
            scorer=scorer.eval(),
            encoder=encoder,
            method=description["method"],
            quantiles=_numbers(description, "quantiles"),
            estimated_priors=_numbers(description, "estimated_priors") if has_rates else None,
            log_odds=bool(description.get("log_odds")),
            known_groups=_known_groups(description.get("known_groups")),
            verdict=description.get("verdict"),
            cautions=[str(caution) for caution in description.get("cautions", ())],
            label_count=int(description.get("label_count", 0)),
            learnt_rows=None if learnt_rows is None else LearntRows.from_json(learnt_rows),
        )
    except InputError:
        raise
    except (
        OSError,
        LookupError,
        ArithmeticError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        ImportError,
        SafetensorError,
    ) as error:
        cause = f"{DESCRIPTION} lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(f"The model in {folder} is damaged: {cause}.") from error


def _known_groups(content: dict[str, Any] | None) -> KnownGroups | None:
    if content is None:
        return None
    offsets = dict(zip(map(str, content["names"]), _numbers(content, "offsets"), strict=True))
    return KnownGroups(offsets=offsets, quantiles=_numbers(content, "quantiles"))


def _numbers(description: dict[str, Any], key: str) -> list[float]:
    values = description[key]
    if not (isinstance(values, list) and values and all(isinstance(value, int | float) for value in values)):
        raise ValueError(f"its {key} must be a list of numbers")
    if not np.isfinite(values).all():
        raise ValueError(f"its {key} must be finite")
    return [float(value) for value in values]


def _require_match(encoder: Encoder, scorer: Scorer) -> None:
    """Score one row, so that an edited description with no checksum fails here, and not in the middle of a file."""
    row = example_row(encoder)
    if row.shape[1:] != scorer.row_shape or not scorer.score(row).isfinite().all():
        raise ValueError("its input does not fit its network")
