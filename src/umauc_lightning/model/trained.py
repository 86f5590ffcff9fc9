"""A trained model: scoring, saving and loading. Torch is imported only for one that has a network."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

import numpy as np
import safetensors.numpy
from pydantic import Field
from safetensors import SafetensorError

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_folder, read_versioned_json, validated, write_json
from umauc_lightning.migrations.models import upgrade_model
from umauc_lightning.model.additive import Additive, Layout, Posterior
from umauc_lightning.model.folder import (
    DESCRIPTION,
    MODEL_FORMAT,
    WEIGHTS,
    require_checksums,
    require_replaceable,
    with_checksums,
)
from umauc_lightning.model.learnt_rows import LearntRows
from umauc_lightning.model.people import FEWEST_PEOPLE
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.stats import expit
from umauc_lightning.tables.keys import form_of
from umauc_lightning.tables.text import flat_text, fold, fold_distinct
from umauc_lightning.wording import naming_arguments

if TYPE_CHECKING:
    from umauc_lightning.networks.scorer import Scorer

Numbers = Annotated[list[float], Field(min_length=1)]
_DAMAGE = (OSError, LookupError, ArithmeticError, TypeError, ValueError, AttributeError, RuntimeError, ImportError)


class Encoder(Protocol):
    """Turns raw input into rows, and is saved with the model."""

    def encode(self, x: Any) -> Any: ...

    def example_row(self) -> Any: ...

    def to_json(self) -> dict[str, Any]: ...

    def write_files(self, folder: Path) -> None:
        """Add to a model folder whatever is too large for its JSON."""


@dataclass(frozen=True)
class KnownGroups:
    """The groups of training, with a figure for each wherever it is known.

    Attributes:
        ranks: higher for more positives.
        sizes: each one's sum of weights, or its rows.
        offsets: what each adds to the log odds of its rows, and ``quantiles`` those of the scores with that.
        mean_scores: of each one's rows, without its offset.
        column: the column that named them.
    """

    names: list[str]
    ranks: Numbers | None = None
    rates: Numbers | None = None
    sizes: Numbers | None = None
    offsets: Numbers | None = None
    quantiles: Numbers | None = None
    mean_scores: Numbers | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        figures = (self.ranks, self.rates, self.sizes, self.offsets, self.mean_scores)
        if any(len(values) != len(self.names) for values in figures if values is not None):
            raise ValueError("the groups must have a figure for each name")

    def find(self, names: Any) -> np.ndarray:
        """(N,) names → each one's index, or -1 for an unseen group."""
        codes, keys, _ = fold_distinct(flat_text(names))
        known = self._indices
        return np.array([known[key] if key in known else known.get(form_of(key), -1) for key in keys], int)[codes]

    def offsets_of(self, indices: np.ndarray) -> np.ndarray:
        """An unseen group has none."""
        assert self.offsets is not None
        return np.array([*self.offsets, 0], np.float32)[indices]

    @cached_property
    def _indices(self) -> dict[object, int]:
        """Also by a looser form, where only one group has it: 06037 is still itself as 6037."""
        forms = list(map(form_of, self.names))
        counts = Counter(forms)
        exact: dict[object, int] = {fold(name): index for index, name in enumerate(self.names)}
        return exact | {form: index for index, form in enumerate(forms) if form and counts[form] == 1}


@dataclass(eq=False, kw_only=True)
class Facts:
    """What is known of a model, apart from how it scores.

    Attributes:
        quantiles: of the training rows' scores, evenly spaced from the lowest to the highest.
        estimated_priors: the estimated rate for each rank of the groups, highest first, where the method learns them.
        log_odds: whether known rates or outcomes made the scores log odds.
        verdict, finding, cautions: those of the check that an analyst's model was given.
        label_count: how many true outcomes it learnt from, and ``learnt_rows`` what recognises their rows.
        outcome: its name in reports.
        classes: the ids or names of a multiclass model's. Its scores have a column for each, and its ``quantiles``
            are of each row's highest.
    """

    method: str
    quantiles: Numbers
    estimated_priors: Numbers | None = None
    log_odds: bool = False
    groups: KnownGroups | None = None
    verdict: Literal["signal", "no_signal"] | None = None
    finding: Literal["signal", "not_shown", "poor"] | None = None
    cautions: Sequence[str] = ()
    label_count: int = 0
    learnt_rows: LearntRows | None = None
    outcome: str | None = None
    weight_column: str | None = None
    weights_are_counts: bool = False
    classes: list[int] | list[str] | None = None


@dataclass(eq=False, kw_only=True, repr=False)
class Model(Facts):
    """Raw input passes through the ``encoder``, then a ``network``, an ``additive`` model, or both.

    Attributes:
        posterior: the doubt about the additive model, where that is known.
    """

    encoder: Encoder
    network: "Scorer | None" = None
    additive: Additive | None = None
    posterior: Posterior | None = None

    def __repr__(self) -> str:
        return f"Model(method={self.method!r}, verdict={self.verdict!r})"

    @property
    def gives_probabilities(self) -> bool:
        return self.log_odds or self.estimated_priors is not None

    @property
    def knows_rates(self) -> bool:
        return self.groups is not None and self.groups.offsets is not None

    def decision_function(self, x: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N,) scores for raw input, as in training. Higher means more likely positive. With ``classes``, (N, C).

        With the (N,) names of the rows' ``groups``, their known rates count too. An unseen group is scored without one.

        A table's column that is unlike training raises `InputError`. What settles that can be ``stated``:
        ``shifted=["age"]`` if the people do differ, or ``missing``, ``dates`` and ``decimal`` as for `UmAUCRanker`.
        """
        if groups is not None and not self.knows_rates:
            raise InputError("This model knows no group's rate, so groups cannot count. Fit it with rates=True.")
        with naming_arguments():
            scores = self.score_rows(self.encode(x, **stated))
        if groups is None or self.groups is None:
            return scores
        if np.shape(groups) not in ((len(scores),), (len(scores), 1)):
            raise InputError(f"groups must hold a name for each of the {len(scores):,} rows; got {np.shape(groups)}.")
        if ((indices := self.groups.find(groups)) < 0).all():
            warnings.warn("None of these groups was seen in training, so no known rate counts.", stacklevel=2)
        return scores + self.groups.offsets_of(indices)

    def predict_proba(self, x: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N, 2) probabilities of negative and positive, or (N, C), in a population mixed like the training rows."""
        if not self.gives_probabilities:
            raise InputError(
                f"The method {self.method} only ranks. For probabilities, fit with rates=True, labels or "
                "method='umauc_plus'."
            )
        positive = expit(self.decision_function(x, groups, **stated))
        return positive if self.classes else np.stack([1 - positive, positive], axis=1)

    def predict(self, x: Any, **stated: Any) -> np.ndarray:
        """(N,) the likeliest of a multiclass model's ``classes``."""
        if self.classes is None:
            raise InputError("This model has no classes to choose among. Use decision_function or predict_proba.")
        return np.array(self.classes)[self.decision_function(x, **stated).argmax(1)]

    def require_one_outcome(self, command: str) -> None:
        """Internal."""
        if self.classes:
            raise InputError(f"{command} is for a model of one outcome, and this one has {len(self.classes)} classes.")

    def percentile(self, scores: np.ndarray, with_groups: bool = False) -> np.ndarray:
        """Where scores stand among the training rows', from 0 to 100; ``with_groups`` if they were made with those."""
        return percentile(scores, (with_groups and self.groups and self.groups.quantiles) or self.quantiles)

    def encode(self, x: Any, **stated: Any) -> Any:
        """Internal. Image files are read only as they are needed."""
        stated = {name: value for name, value in stated.items() if value is not None}
        if stated and not isinstance(self.encoder, TableEncoder):
            raise InputError(f"{min(stated)}= is for models of tables.")
        return getattr(self.encoder, "store", self.encoder.encode)(x, **stated)

    def inputs(self, rows: Any) -> np.ndarray:
        """Internal. Encoded rows as the additive model takes them: the network's score, then any columns of its own."""
        if self.network is None:
            return rows
        scores, part = self._network_scores(rows), self.additive or self.posterior
        return part.layout.after_network(scores, rows) if part else scores[:, None]

    def score_rows(self, rows: Any) -> np.ndarray:
        """Internal. Of encoded rows."""
        scores = self._network_scores(rows) if self.additive is None else self.additive.score(self.inputs(rows))
        return scores.astype(np.float32)

    def _network_scores(self, rows: Any) -> np.ndarray:
        from umauc_lightning.model.network import network_scores

        assert self.network is not None
        return network_scores(self.network, rows)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all."""
        with naming_arguments():
            require_replaceable(Path(path), overwrite)
        with atomic_folder(Path(path)) as folder:
            self.write_files(folder)

    def write_files(self, folder: Path) -> None:
        facts = Facts(**{field.name: getattr(self, field.name) for field in fields(Facts)})
        description = {"format_version": MODEL_FORMAT, "facts": asdict(facts), "input": self.encoder.to_json()}
        weights: dict[str, Any] = {}
        if self.network is not None:
            from umauc_lightning.model.network import describe_network

            description["network"], weights = describe_network(self.network)
        if part := self.additive or self.posterior:
            description["layout"] = asdict(part.layout)
            weights |= _arrays_of("additive", self.additive) | _arrays_of("posterior", self.posterior)
        arrays = {name: np.asarray(value, order="C") for name, value in weights.items()}
        (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays))
        self.encoder.write_files(folder)
        write_json(folder / DESCRIPTION, with_checksums(description, folder))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the folder's bytes, so that it names no other class, and is upgraded as a folder is."""
        with TemporaryDirectory() as name:
            self.write_files(folder := Path(name))
            paths = filter(Path.is_file, sorted(folder.rglob("*")))
            return load_bytes, ({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths},)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model folder. It holds JSON and safetensors, and no code from it is run."""
    folder = Path(path)
    if not (folder / DESCRIPTION).is_file():
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / DESCRIPTION).is_file() else ""
        raise InputError(f"{folder} is not a model folder: it has no {DESCRIPTION}.{hint}")
    description = read_versioned_json(folder / DESCRIPTION, MODEL_FORMAT)
    try:
        if description["format_version"] == MODEL_FORMAT:
            require_checksums(description, folder)
        weights = safetensors.numpy.load((folder / WEIGHTS).read_bytes())
        model = _build(*upgrade_model(description, weights, folder), folder)
        # So that a description which does not hold together fails here, and not in the middle of a file.
        if not np.isfinite(model.score_rows(model.encoder.example_row())).all():
            raise ValueError("its scores are not finite")
        return model
    except InputError:
        raise
    except (*_DAMAGE, SafetensorError) as error:
        cause = f"{DESCRIPTION} lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(f"The model in {folder} is damaged: {cause}.") from error


def load_bytes(files: Mapping[str, bytes]) -> Model:
    """Of a model folder's files, by their paths in it. Pickles name this function."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return load(folder)


def _build(description: dict[str, Any], weights: dict[str, np.ndarray], folder: Path) -> Model:
    model = Model(**vars(validated(Facts, description["facts"])), encoder=_encoder(description["input"], folder))
    if "layout" in description:
        layout = validated(Layout, description["layout"])
        if additive := _take_arrays("additive", weights):
            model.additive = Additive(layout, **additive)
        if posterior := _take_arrays("posterior", weights):
            model.posterior = Posterior(layout, **posterior)
    if "network" in description or model.additive is None:
        from umauc_lightning.model.network import build_network

        model.network = build_network(description["network"], weights)
    return model


def _encoder(description: dict[str, Any], folder: Path) -> Encoder:
    if description["kind"] == "table":
        return TableEncoder.from_json(description, folder)
    from umauc_lightning.model.arrays import ArrayEncoder
    from umauc_lightning.model.images import ImageEncoder

    settings = {name: value for name, value in description.items() if name != "kind"}
    return validated({"images": ImageEncoder, "array": ArrayEncoder}[description["kind"]], settings)


def _arrays_of(prefix: str, part: Additive | Posterior | None) -> dict[str, Any]:
    names = [field.name for field in fields(part) if field.name != "layout"] if part else []
    return {f"{prefix}.{name}": getattr(part, name) for name in names}


def _take_arrays(prefix: str, weights: dict[str, np.ndarray]) -> dict[str, Any]:
    arrays = {name.partition(".")[2]: weights.pop(name) for name in list(weights) if name.startswith(f"{prefix}.")}
    return {name: value if value.ndim else value.item() for name, value in arrays.items()}


def score_quantiles(scores: np.ndarray, blurred: bool = True) -> list[float]:
    """If ``blurred``, of the means of neighbouring scores: a model of one column turns a score back into a value."""
    ordered, levels = np.sort(np.asarray(scores)).astype(float), np.linspace(0, 1, 1001)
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
