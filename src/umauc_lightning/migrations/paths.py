"""Python paths that earlier releases stored in pickles and in the hashes of runs, and where each lives now."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = "umauc_lightning."
# Stored path → today's, both within the package.
MOVED = {
    "core.minmax.MinMaxAUCLoss": "core.losses.MinMaxAUCLoss",
    "data.array_encoder.ArrayEncoder": "migrations.pickles.Array",
    "data.augmentation.RandomAffine": "training.augmentation.RandomAffine",
    "data.encoders.ImageEncoder": "migrations.pickles.Images",
    "data.features.Feature": "migrations.pickles.Record",
    "data.known_groups.KnownGroups": "migrations.pickles.Record",
    "data.sentence_encoder.SentenceEncoder": "model.text.SentenceEncoder",
    "data.table_encoder.TableEncoder": "migrations.pickles.Table",
    "data.word_encoder.WordEncoder": "model.text.WordEncoder",
    "data.word_encoder._beginning": "model.text.beginning",
    "estimator.UmAUCRanker": "migrations.estimators.Ranker",
    "experiments.tables.from_file": "research.adapter.tables.from_file",
    "experiments.tables.natural": "research.adapter.tables.natural",
    "methods.analyst.AnalystLearner": "research.adapter.learners.AnalystLearner",
    "model.Model": "migrations.pickles.Model",
    "networks.additive.AdditiveNetwork": "migrations.pickles.AdditiveNetwork",
}
_TODAY = {_PACKAGE + old: _PACKAGE + new for old, new in MOVED.items()}
_STORED = {new: old for old, new in _TODAY.items()}


def stable_id(path: Any) -> Any:
    """The name under which a ``_target_`` is hashed, so that a move renames no run."""
    return _STORED.get(path, path) if isinstance(path, str) else path


def todays_path(stored: str) -> str:
    return _TODAY.get(stored, stored)


def moved_attribute(module: str, name: str) -> Any:
    if (path := _TODAY.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, name = path.rpartition(".")
    return getattr(import_module(home), name)


class _FormerModules:
    """`pickle.load` imports the module that a class was in. This stands in for those that are gone."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_former = name.startswith(_PACKAGE) and any(old.startswith(f"{name}.") for old in _TODAY)
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: moved_attribute(module.__name__, name)


def let_old_pickles_import() -> None:
    sys.meta_path.append(_FormerModules())
