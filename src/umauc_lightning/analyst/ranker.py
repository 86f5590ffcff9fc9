"""`UmAUCRanker`: from groups and whatever more is known, to a model and a verdict on it."""

import os
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from umauc_lightning.analyst.answers import arguments as answering
from umauc_lightning.analyst.assembly import assemble_model
from umauc_lightning.analyst.inputs.arguments import (
    as_groups,
    as_sample,
    as_seed,
    require_aligned,
)
from umauc_lightning.analyst.inputs.files import Files
from umauc_lightning.analyst.inputs.preparation import Choices, Prepared, announce, notices, prepare
from umauc_lightning.analyst.learning import METHODS, learn
from umauc_lightning.analyst.report.model_report import render_model_report
from umauc_lightning.analyst.report.summary import summarize
from umauc_lightning.analyst.verdict import contradictions
from umauc_lightning.errors import InputError, require_integer
from umauc_lightning.files import atomic_folder, require_writable, write_json, write_text
from umauc_lightning.model.folder import REPORT, SUMMARY, require_replaceable
from umauc_lightning.stats import order_auc
from umauc_lightning.tables.columns import is_list_of_texts
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.table import as_conventions, as_list
from umauc_lightning.wording import in_arguments, naming_arguments

if TYPE_CHECKING:
    from umauc_lightning.methods.base import Method


class UmAUCRanker(BaseEstimator):
    """Learns to rank rows from the order of their groups and whatever more is known, and checks the result.

    `umauc fit` calls it, so the same rows, groups and seed give the same model from both. It works in a ``Pipeline``
    and in a search, where `score` is the measure; shuffle the folds if the rows are sorted by group. So that a search
    does not fail, it fits data that are too small to check, which the command refuses, and says ``no_signal``.

    Example:
        >>> import numpy as np, pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> county = rng.integers(20, size=2000)
        >>> rate = 0.1 + 0.03 * county
        >>> is_ill = rng.random(2000) < rate  # The ranker never sees this.
        >>> people = pd.DataFrame({"age": rng.normal(40 + 15 * is_ill, 10)})
        >>> ranker = UmAUCRanker(rates=True, random_state=0).fit(people, rate, groups=county, directions={"age": 1})
        >>> ranker.summary_["verdict"]
        'signal'
        >>> young, old = ranker.predict_proba(pd.DataFrame({"age": [30, 60]}))[:, 1]
        >>> bool(young < 0.2 < 0.5 < old)
        True

    Args:
        method: ``"auto"`` takes an additive model for a table, unless a network is clearly better. ``"umauc"``,
            ``"umauc_plus"`` (which gives probabilities from an order alone) and any `Method` object train a network.
        rates: ``y`` is the share of positives in each row's group, and not only its rank.
        outcome: its name, for reports.
        epochs: the most epochs to train a network for; by default, set from the number of rows.
        screen_columns: leave out, with a warning, columns that identify people or name their groups.
        exclude: columns to leave out. Here and below, columns are given by name, or by position from 0.
        include: columns to use although screening objects.
        categorical: columns whose numbers are codes.
        numeric: columns of numbers that would be taken for codes, as 003 may be.
        id_column: the column that identifies each row. It is not learnt from, and repeats draw a warning.
        missing: more values that mean missing; ``"age=999"`` holds in one column. The model remembers them.
        decimal: ``"."`` or ``","``, for numbers that are given as text.
        dates: ``"dmy"``, ``"mdy"`` or ``"ymd"``, for dates that are given as text, in scoring too.
        backbone: a frozen pretrained network for images: ``"timm:NAME"`` or ``"torchvision:NAME"``.
        backbone_weights: a file with that network's weights, in place of a download.
        image_size: the side that images are cropped and resized to; by default, the backbone's own.
        text: columns of free text, where they are not recognised.
        text_model: a sentence-transformers model for the text, by its name on the hub or its folder.
        show_examples: put the highest and lowest texts and images in the summary and the report.
        groups_span: columns, such as the state, of which a group may hold several values and still be one group.
        shifted: columns in which the rows to score may differ from training's, for a pipeline or a search that
            cannot pass it to `decision_function`. It needs no new fit.

    Attributes:
        model_: the trained model, as `umauc_lightning.load` returns it.
        summary_: the contents of ``summary.json``: the ``verdict``, which is ``signal`` or ``no_signal``; the
            ``finding``, which tells ``not_shown`` from ``poor``; their ``reason``; ``cautions`` and ``advice``.
        method_: ``"additive"``, or the method that trained the network.
        left_out_: each column that was left out, with the reason.
        estimated_priors_: the estimated rate for each value of ``y``, highest first, or None.
    """

    # Where scikit-learn routes metadata, groups go to the splitter alone until `set_fit_request(groups=True)`.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(
        self,
        method: "str | Method" = "auto",
        *,
        rates: bool = False,
        outcome: str | None = None,
        epochs: int | None = None,
        screen_columns: bool = True,
        random_state: Any = None,
        exclude: Any = None,
        include: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        id_column: str | None = None,
        missing: Any = None,
        decimal: str | None = None,
        dates: str | None = None,
        backbone: str | None = None,
        backbone_weights: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        text: Any = None,
        text_model: str | os.PathLike[str] | None = None,
        show_examples: bool = False,
        groups_span: Any = None,
        shifted: Any = None,
    ) -> None:
        self.method = method
        self.rates = rates
        self.outcome = outcome
        self.epochs = epochs
        self.screen_columns = screen_columns
        self.random_state = random_state
        self.exclude = exclude
        self.include = include
        self.categorical = categorical
        self.numeric = numeric
        self.id_column = id_column
        self.missing = missing
        self.decimal = decimal
        self.dates = dates
        self.backbone = backbone
        self.backbone_weights = backbone_weights
        self.image_size = image_size
        self.text = text
        self.text_model = text_model
        self.show_examples = show_examples
        self.groups_span = groups_span
        self.shifted = shifted

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        labels: Any = None,
        breakdowns: Any = None,
        directions: Any = None,
        weights: Any = None,
    ) -> "UmAUCRanker":
        """Learn a model from all the evidence, and judge it.

        Rows are matched by position. Columns that are left out and sources that disagree raise warnings; the verdict
        and its cautions are in ``summary_``.

        Args:
            X: a data frame, a 2-D array, a list of texts, uint8 images (N×H×W or N×H×W×C) or a list of image files.
                `umauc fit` passes its `Files`, which hold the other arguments too.
            y: (N,) equal within a group, and higher where the group's rate is higher.
                Only its order counts, unless ``rates`` is set.
            groups: (N,) the name of each row's group. By default, each value of ``y`` is a group.
            labels: (N,) true outcomes: 1, 0, or NaN where unknown. They may be of the rows that `choose_rows` gave.
            breakdowns: published rates by the levels or ranges of columns: ``{"age": {"18-44": 0.1, "45+": 0.3}}``.
            directions: where the outcome's rate is known to rise or fall: ``{"income": -1, "smoker": {"yes": 1}}``.
            weights: (N,) survey weights; or in a table with a row for each group and subgroup, its number of people.
        """
        with nullcontext() if isinstance(X, Files) else naming_arguments():
            self._check_settings()
            seed = as_seed(self.random_state)
            data = self._prepare(
                X, y, groups=groups, labels=labels, breakdowns=breakdowns, directions=directions, weights=weights
            )
            learnt = learn(
                data.features,
                data.layout,
                data.evidence,
                self.method,
                seed,
                self.epochs,
                are_embedded=data.images is not None,
            )
        summary = summarize(data, learnt, self.outcome, seed, self.show_examples)
        self.model_ = assemble_model(data, learnt, summary)
        self.summary_: dict[str, Any] | None = summary
        self.method_, self.left_out_ = learnt.method, data.left_out
        self.estimated_priors_ = None if learnt.estimated_priors is None else np.array(learnt.estimated_priors)
        for message in () if isinstance(X, Files) else contradictions(data, learnt):
            warnings.warn(message, stacklevel=2)
        return self

    def decision_function(self, X: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N,) scores. Higher means more likely positive.

        After a fit with ``rates=True``, the names of the rows' ``groups`` let their known rates count too.
        A row of an unseen group is scored without one.

        A column that is unlike training, as after a change of unit, raises `InputError`. What settles that can be
        ``stated``: ``shifted=["age"]`` if the people do differ, or the ``missing``, ``dates`` and ``decimal`` of ``X``.
        """
        check_is_fitted(self)
        return self.model_.decision_function(self._validated(X, reset=False), groups, **self._with_settings(stated))

    def predict(self, X: Any, **stated: Any) -> np.ndarray:
        """The scores again, for tools that call ``predict``. An order of groups gives no threshold."""
        return self.decision_function(X, **stated)

    def _gives_probabilities(self) -> bool:
        if self.rates or self.method == "umauc_plus" or (hasattr(self, "model_") and self.model_.gives_probabilities):
            return True
        raise AttributeError("An order only ranks. Fit with rates=True, labels, breakdowns or method='umauc_plus'.")

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, groups: Any = None, **stated: Any) -> np.ndarray:
        """(N, 2) probabilities of negative and positive. The arguments are as for `decision_function`."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._validated(X, reset=False), groups, **self._with_settings(stated))

    def score(self, X: Any, y: Any, **stated: Any) -> float:
        """Group-order AUC: how often a row of a higher group outscores one of a lower group. It is not accuracy."""
        return order_auc(self.decision_function(X, **stated), as_groups(X, y).bag_of_row).value

    def estimate(
        self,
        X: Any,
        by: Any = None,
        groups: Any = None,
        *,
        weights: Any = None,
        within_groups: bool = False,
        **stated: Any,
    ) -> pd.DataFrame:
        """Each subgroup's ``rate``, its 90% interval from ``low`` to ``high``, and its number of ``people``.

        ``least`` and ``most`` are the bounds that the known rates force. They are 0 and 1 unless ``X`` holds the rows
        of the fit. Unlike `umauc estimate`, this hides no small cell.

        Args:
            by: a column's name, as for `umauc estimate --by`; several, to cross; or (N,) each row's subgroup.
            groups: (N,) the name of each row's group, which may be one whose rate the fit lacked.
            weights: (N,) survey weights or counts, as in `fit`.
            within_groups: give a row for each group and subgroup.
            stated: as for `decision_function`.
        """
        check_is_fitted(self)
        require_aligned(X, by=by, groups=groups, weights=weights)
        X, stated = self._validated(X, reset=False), self._with_settings(stated)
        with naming_arguments():
            return answering.estimate(self.model_, X, by, groups, weights, within_groups, stated)

    def choose_rows(self, X: Any, size: int, groups: Any = None, **stated: Any) -> np.ndarray:
        """The positions of the rows whose outcomes would teach the most, best first, for the ``labels`` of a new `fit`.

        They are no random sample, so they cannot measure the model. Rows that it knows it has learnt are passed over.
        """
        check_is_fitted(self)
        require_aligned(X, groups=groups)
        X, stated = self._validated(X, reset=False), self._with_settings(stated)
        with naming_arguments():
            return answering.choose(self.model_, X, size, groups, as_seed(self.random_state), stated)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page that says whether the score can be trusted, as one HTML file."""
        check_is_fitted(self)
        if self.summary_ is None:
            raise InputError("This estimator was fitted by a release that made no summary. Fit it again for a report.")
        require_writable(Path(path).resolve().parent)
        write_text(Path(path), render_model_report(self.summary_))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the folder that `umauc fit` writes, whole or not at all."""
        check_is_fitted(self)
        with naming_arguments():
            require_replaceable(Path(path), overwrite)
        with atomic_folder(Path(path)) as folder:
            self.model_.write_files(folder)
            if self.summary_ is not None:
                write_json(folder / SUMMARY, self.summary_)
                self.report(folder / REPORT)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _check_settings(self) -> None:
        if not isinstance(self.rates, bool | np.bool_):
            raise InputError("rates must be True or False. The rates themselves are y.")
        if not isinstance(self.outcome, str | None):
            raise InputError("outcome must be its name, for reports. True outcomes go to fit, as labels.")
        if self.epochs is not None:
            require_integer("epochs", self.epochs, 1)
        if self.method not in METHODS:
            from umauc_lightning.analyst.neural.networks import require_method

            require_method(self.method, self.rates)

    def _prepare(self, X: Any, y: Any, **given: Any) -> Prepared:
        """It says what it made of the input before learning starts: in the log for files, and otherwise in warnings."""
        choices = Choices.of(self)
        if isinstance(X, Files):
            data = prepare(X.read(), choices)
            pa.default_memory_pool().release_unused()  # It would keep the memory that the cells took.
            announce(data)
            return data
        if is_list_of_texts(X):
            choices = replace(choices, text=[*as_list(self.text), 0])
        conventions = as_conventions(self.decimal, self.dates, self.missing)
        sample = as_sample(self._validated(X, reset=True), y, self.rates, self.id_column, conventions, **given)
        require_aligned(X, y=y, groups=given["groups"], labels=given["labels"], weights=given["weights"])
        data = prepare(sample, choices, strict=False)
        for message in notices(data, self.screen_columns):
            warnings.warn(in_arguments(message), stacklevel=3)
        return data

    def _validated(self, X: Any, reset: bool) -> Any:
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if isinstance(X, str | os.PathLike):
            raise InputError("X must hold samples. Put a single text or image file in a list.")
        if ImagePaths.among(X) or (not reset and getattr(self.model_.encoder, "resizes", False)):
            return X
        if is_list_of_texts(X):
            if not reset:
                return X
            X = pd.DataFrame({getattr(X, "name", None) or "text": list(X)})
        if isinstance(X, pd.DataFrame) and reset:
            return validate_data(self, X, skip_check_array=True)
        names = None if reset else getattr(self, "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and names is not None:
            return X  # Matched by name, so columns may be reordered or extra.
        X = validate_data(self, X, reset=reset, dtype=None, allow_nd=True, ensure_all_finite=False)
        return X if names is None else pd.DataFrame(X, columns=names).infer_objects()

    def _with_settings(self, stated: dict[str, Any]) -> dict[str, Any]:
        return {"shifted": self.shifted, "missing": self.missing, "dates": self.dates} | stated
