"""The scikit-learn face."""

import os
import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from umauc_lightning.bags import Bags
from umauc_lightning.core import bag_order_auc
from umauc_lightning.core.identifiability import doubt_about_priors
from umauc_lightning.data.encoders import as_images
from umauc_lightning.errors import InputError
from umauc_lightning.learners.preparation import UNIFORM, NoUsableColumnError, Prepared, prepare_images, prepare_table
from umauc_lightning.model import Model, score_quantiles
from umauc_lightning.readers.ranking import bags_from_standing
from umauc_lightning.readers.table import as_table


class UmAUCRanker(BaseEstimator):
    """Learns to rank rows from nothing but the order of their bags.

    ``X`` is a data frame, a 2-D array, or uint8 images (N×H×W or N×H×W×C). ``y`` is the standing of
    each row's bag: equal within a bag, and higher where the bag has more positives. Only its order counts.

    Args:
        method: ``"auto"``, ``"umauc"`` or ``"umauc_plus"``, which also gives probabilities.
        epochs: the most epochs to train; by default, set from the number of rows.
        screen_columns: leave out, with a warning, columns that are ids or that give the bag away.

    Attributes:
        model_: the trained model, as `umauc_lightning.load` returns it.
        method_: the method that was chosen.
        left_out_: each column that was left out, with the reason.
        estimated_priors_: each bag's share of positives, highest standing first, or None.
    """

    def __init__(
        self, method: str = "auto", *, epochs: int | None = None, screen_columns: bool = True, random_state: Any = None
    ) -> None:
        self.method = method
        self.epochs = epochs
        self.screen_columns = screen_columns
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "UmAUCRanker":
        from umauc_lightning.learners.auto import check_request, choose  # Scoring alone needs no Lightning.

        is_seed = isinstance(self.random_state, Integral)
        seed = int(self.random_state if is_seed else check_random_state(self.random_state).randint(2**31))
        check_request(self.method, seed, self.epochs)
        X = self._validated(X, reset=True)
        bag = _bags(X, y)
        prepared = prepare_images(as_images(X)) if np.ndim(X) > 2 else self._prepare_table(X, bag)
        bags = Bags.of_rows(prepared.features, torch.from_numpy(bag))
        choice = choose(bags, prepared.level_shares, self.method, seed, self.epochs)
        fitted = choice.final(bags)
        self.method_, self.left_out_ = choice.candidate.method_name, prepared.left_out
        self.estimated_priors_ = None if fitted.estimated_priors is None else np.array(fitted.estimated_priors)
        scores, priors = fitted.scorer.score(prepared.features), fitted.estimated_priors
        self.model_ = Model(fitted.scorer, prepared.encoder, self.method_, score_quantiles(scores), priors)
        if priors is not None and (doubt := doubt_about_priors(scores, priors)):
            warnings.warn(doubt, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) scores. Higher means more likely positive."""
        check_is_fitted(self)
        return self.model_.decision_function(self._validated(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The scores again, for tools that call ``predict``. An order of bags gives no threshold."""
        return self.decision_function(X)

    @available_if(lambda self: self.method == "umauc_plus")
    def predict_proba(self, X: Any) -> np.ndarray:
        """(N, 2) probabilities of negative and positive."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._validated(X, reset=False))

    def score(self, X: Any, y: Any) -> float:
        """Bag-order AUC: how often a row of a higher bag outscores one of a lower bag. It is not accuracy."""
        return bag_order_auc(torch.from_numpy(self.decision_function(X)), torch.from_numpy(_bags(X, y)))[0]

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a model folder for `umauc_lightning.load` and the ``umauc`` command."""
        check_is_fitted(self)
        self.model_.save(path, overwrite)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _validated(self, X: Any, reset: bool) -> Any:
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if isinstance(X, pd.DataFrame) and reset:
            return validate_data(self, X, skip_check_array=True)
        names = None if reset else getattr(self, "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and names is not None:
            return X  # Matched by name, so columns may be reordered or extra.
        X = validate_data(self, X, reset=reset, dtype=None, allow_nd=True, ensure_all_finite=False)
        return X if names is None else pd.DataFrame(X, columns=names).infer_objects()

    def _prepare_table(self, X: Any, bag: np.ndarray) -> Prepared:
        table = as_table(X)
        names = list(table.frame.columns)
        try:
            prepared = prepare_table([table], names, bag, include=() if self.screen_columns else names)
        except NoUsableColumnError:  # Better a doubtful model, with its warnings, than a failed pipeline.
            prepared = prepare_table([table], names, bag, include=names)
        dropped = [
            f"The column {name!r} is left out: {reason}. To keep it, pass screen_columns=False."
            for name, reason in prepared.left_out.items()
            if reason != UNIFORM
        ]
        for message in [*dropped, *(prepared.warnings if self.screen_columns else [])]:
            warnings.warn(message, stacklevel=3)
        return prepared


def _bags(X: Any, y: Any) -> np.ndarray:
    if y is None:
        raise InputError("UmAUCRanker requires y to be passed, but the target y is None.")
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and y.dtype.ordered:
        y = pd.Series(y).cat.codes.replace(-1, np.nan)
    y = column_or_1d(y, warn=True)
    check_consistent_length(X, y)
    try:
        standing = y.astype(float)
    except (TypeError, ValueError):
        raise InputError("y must be numbers, higher where the row's bag has more positives; not group names.") from None
    if not np.isfinite(standing).all():
        raise InputError("y contains NaN or infinity; every row needs the standing of its bag.")
    if len(np.unique(standing)) < 2:
        raise InputError(f"y has one value in all {len(y)} sample(s); ranking needs bags of at least two standings.")
    return bags_from_standing(standing)
