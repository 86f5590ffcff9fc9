"""`UmAUCRanker`, the analyst's one pipeline: prepare, choose, check, refit and summarise."""

import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from umauc_lightning.analyst.diagnostics.cautions import of_sizes
from umauc_lightning.analyst.inputs.arguments import (
    as_breakdowns,
    as_groups,
    as_labels,
    as_numbers,
    as_seed,
    require_aligned,
    require_valid_settings,
)
from umauc_lightning.analyst.inputs.images import ImageChoices
from umauc_lightning.analyst.inputs.preparation import EXCLUDED, ColumnChoices, prepare
from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.inputs.sample import Groups, Sample
from umauc_lightning.analyst.inputs.screening import UNIFORM
from umauc_lightning.analyst.report.model_report import render_model_report
from umauc_lightning.core import bag_order_auc
from umauc_lightning.core.identifiability import doubt_about_order, doubt_about_priors
from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_folder, require_writable, write_json, write_text
from umauc_lightning.methods.base import Method
from umauc_lightning.model.folder import REPORT, SUMMARY, require_replaceable
from umauc_lightning.model.images import as_images
from umauc_lightning.model.learnt_rows import LearntRows
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import KnownGroups, Model, score_quantiles
from umauc_lightning.tables.columns import is_list_of_texts
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.table import Conventions, as_conventions, as_list, as_table, require_known_codes
from umauc_lightning.wording import in_arguments, naming_arguments

log = logging.getLogger(__name__)


class UmAUCRanker(BaseEstimator):
    """Learns to rank rows from the order of their groups and whatever more is known, and checks the result.

    Columns are given by name, or by position from 0.

    Args:
        method: ``"auto"``; ``"umauc"``; ``"umauc_plus"``, which also gives probabilities; or any `Method` object.
        rates: ``y`` is the share of positives in each row's group, and not only its rank.
        epochs: the most epochs to train a network for; by default, set from the number of rows.
        screen_columns: leave out, with a warning, columns that are ids or that give the group away.
        exclude: columns to leave out.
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
        summary_: the contents of ``summary.json``, with the ``verdict``. None in a pickle from release 0.1.0.
        method_: the method that was chosen.
        left_out_: each column that was left out, with the reason.
        estimated_priors_: the estimated rate for each value of ``y``, highest first, or None.
    """

    # Where scikit-learn routes metadata, groups go to the splitter alone until `set_fit_request(groups=True)`.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        rates: bool = False,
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
        self, X: Any, y: Any, groups: Any = None, *, labels: Any = None, breakdowns: Any = None, weights: Any = None
    ) -> "UmAUCRanker":
        """Choose a model, check it on held-out rows, and train it again on all of them.

        Args:
            X: a data frame, a 2-D array, a list of texts, uint8 images (N×H×W or N×H×W×C) or a list of image files.
            y: (N,) equal within a group, and higher where the group's rate is higher.
                Only its order counts, unless ``rates`` is set.
            groups: (N,) the name of each row's group. By default, each value of ``y`` is a group.
            labels: (N,) true outcomes: 1, 0, or NaN where unknown.
            breakdowns: published rates by the levels or ranges of columns: ``{"age": {"18-44": 0.1, "45+": 0.3}}``.
            weights: (N,) survey weights.
        """
        with naming_arguments():
            sample = self._sample(X, y, groups)
            require_aligned(X, y=y, groups=groups, labels=labels, weights=weights)
            text_columns = [0] if is_list_of_texts(X) else []
            rows = len(sample.groups.of_row)
            sample = replace(
                sample,
                labels=as_labels(labels, rows),
                breakdowns=as_breakdowns(breakdowns, sample.rows[0].frame if isinstance(sample.rows, list) else ()),
                weights=as_numbers("weights", weights, rows),
            )
            # Better a doubtful model, with its warnings, than a failed grid search.
            prepared = self.prepare(sample, text_columns, lenient=True)
            for message in [*self._column_warnings(prepared), *prepared.knowledge_warnings, *of_sizes(prepared.groups)]:
                warnings.warn(message, stacklevel=2)
            if doubt := self.fit_prepared(prepared):
                warnings.warn(doubt, stacklevel=2)
        return self

    def prepare(self, sample: Sample, text_columns: Sequence[int] = (), lenient: bool = False) -> Prepared:
        """The first half of `fit`, for `umauc fit` too. Internal."""
        require_valid_settings(self.method, self.rates, self.epochs, self.random_state)
        choices = ColumnChoices(
            exclude=as_list(self.exclude),
            include=as_list(self.include),
            categorical=as_list(self.categorical),
            numeric=as_list(self.numeric),
            text=[*as_list(self.text), *text_columns],
            text_model=None if self.text_model is None else os.fspath(self.text_model),
            include_all=not self.screen_columns,
            lenient=lenient,
            groups_span=as_list(self.groups_span),
        )
        weights = None if self.backbone_weights is None else Path(self.backbone_weights)
        return prepare(sample, choices, ImageChoices(self.backbone, weights, self.image_size))

    def fit_prepared(self, prepared: Prepared, must_check: bool = False) -> str | None:
        """The second half of `fit`, for `umauc fit` too. Internal. Returns any doubt about the estimated rates."""
        # These import Lightning, which takes seconds. Scoring and bad input need not wait for it.
        from umauc_lightning.analyst.checking import check
        from umauc_lightning.analyst.learners.auto import choose
        from umauc_lightning.analyst.learners.base import Settings
        from umauc_lightning.analyst.learners.probabilities import finish
        from umauc_lightning.analyst.learners.splits import split_for_verdict
        from umauc_lightning.analyst.report.summary import summarize

        seed, knowledge = as_seed(self.random_state), prepared.knowledge
        settings = Settings(
            seed=seed,
            epochs=self.epochs,
            level_shares=prepared.level_shares,
            number_widths=prepared.number_widths,
            vector_widths=prepared.vector_widths,
            group=prepared.groups.of_row,
            weights=prepared.weights,
        )
        bags = prepared.bags()
        training, held_out = split_for_verdict(bags, seed) or (bags, None)
        if held_out is None and must_check:
            raise InputError(
                "The groups are too small to hold rows out for checking: at least two need five rows or so."
            )
        choice = choose(training, self.method, settings, knowledge)
        fitted = choice.trial.fitted
        if held_out is not None:
            log.info("Training %s again, on all the rows.", choice.learner.name)
            fitted = choice.learner.refit(bags, choice.trial)
        final, rates, doubt = finish(fitted, bags, choice.learner, knowledge), fitted.estimated_priors, None
        scores = torch.from_numpy(final.scores).float()
        if rates is not None and not knowledge.gives_probabilities:
            first_group = np.unique(prepared.groups.bag_of_group, return_index=True)[1]
            names = [repr(prepared.groups.names[group]) for group in first_group]
            doubt = doubt_about_order(scores, bags.bag, names, "rates") or doubt_about_priors(scores, rates, "rates")
        log.info("Checking the model.")
        checked = check(prepared, bags, held_out, choice, final)
        summary = summarize(prepared, choice, fitted, final, held_out, checked, doubt, self.show_examples)
        self.summary_: dict[str, Any] | None = summary
        self.method_, self.left_out_ = choice.learner.method_name, prepared.left_out
        self.estimated_priors_ = None if rates is None else np.array(rates)
        self.model_ = Model(
            network=prepared.embedding.attach(final.scorer) if prepared.embedding else final.scorer,
            encoder=prepared.encoder,
            method=self.method_,
            quantiles=score_quantiles(scores, blurred=isinstance(prepared.encoder, TableEncoder)),
            estimated_priors=rates,
            log_odds=knowledge.gives_probabilities,
            groups=None if final.offsets is None else _known_groups(prepared.groups, final.offsets, scores),
            verdict=summary["verdict"],
            cautions=summary["cautions"],
            label_count=summary["knows"]["labels"],
            learnt_rows=_learnt_rows(prepared),
        )
        return doubt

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
        scores = torch.from_numpy(self.decision_function(X, **stated))
        return bag_order_auc(scores, torch.from_numpy(as_groups(X, y).bag_of_row))[0]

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

    def _sample(self, X: Any, y: Any, names: Any) -> Sample:
        conventions = as_conventions(self.decimal, self.dates, self.missing)
        X = self._validated(X, reset=True)
        groups = as_groups(X, y, names, are_rates=self.rates)
        if np.ndim(X) == 2:
            table = replace(as_table(X), conventions=conventions)
            require_known_codes(conventions, [table])
            return Sample(rows=[table], groups=groups, id_column=self.id_column)
        if self.id_column is not None or conventions != Conventions():
            raise InputError("id_column, missing, decimal and dates are for tables, and X holds images.")
        return Sample(rows=ImagePaths.among(X) or as_images(X), groups=groups)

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

    def _column_warnings(self, prepared: Prepared) -> list[str]:
        if not self.screen_columns:
            return []
        left_out = [
            f"The column {name!r} is left out: {in_arguments(reason)}. "
            f"To keep it, pass include=[{name!r}] or screen_columns=False."
            for name, reason in prepared.left_out.items()
            if reason not in (UNIFORM, EXCLUDED)
        ]
        return left_out + list(map(in_arguments, prepared.column_warnings))


def _learnt_rows(prepared: Prepared) -> LearntRows | None:
    if prepared.knowledge.labels is None:
        return None
    is_labelled = np.isfinite(prepared.knowledge.labels)
    if isinstance(prepared.encoder, TableEncoder):
        return LearntRows.of_table(
            prepared.features.numpy(), prepared.encoder.leading_inputs(), is_labelled, prepared.ids
        )
    assert prepared.images is not None
    return LearntRows.of_images(prepared.images, is_labelled)


def _known_groups(groups: Groups, offsets: np.ndarray, scores: torch.Tensor) -> KnownGroups:
    quantiles = score_quantiles(scores + torch.from_numpy(offsets[groups.of_row]).float())
    return KnownGroups(list(groups.names), offsets=offsets.tolist(), quantiles=quantiles)
