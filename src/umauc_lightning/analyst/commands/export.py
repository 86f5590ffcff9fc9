"""`umauc export`: a model as ONNX."""

import json
import logging
import math
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, require_writable, write_json
from umauc_lightning.model.additive import FREQUENCIES
from umauc_lightning.model.features import CLIP
from umauc_lightning.model.folder import MODEL_FORMAT
from umauc_lightning.model.images import ImageEncoder
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import Model, load

_TOLERANCE = 1e-3
_TABLE_RULES = (
    "The input 'rows' is float32, N×{}. Each feature fills the positions in its 'inputs'. A number, or a date as "
    f"days since 1970-01-01, gives clip((x − centre)/scale, ±{CLIP:g}) and interp(x, knots, ranks), both 0 where x is "
    "missing, and if 'has_missing' a third: 1 where x is missing. Each of its 'far_values' adds one more, which is 1 "
    "where x is that value; the first two are then 0. A category, trimmed, in lower case and with no final "
    "full stop, with true and false as yes and no and with missing as '', gives 1 + its index in 'levels', or else 0. "
    "12% is 12 where 'unit' is 'plain', and otherwise 0.12. The spellings in 'missing' are missing too, each "
    "COLUMN=VALUE in its own column. "
    "In Python, load(model).encoder.encode(table) does all this, and stops at a column unlike training's."
)
_IMAGE_RULES = (
    "The input 'rows' is uint8, N×{}×{}×{} (height, width, channels), from 0 to 255. The graph standardises it."
)
_ARRAY_RULES = (
    "The input 'rows' is float32, N×'shape', with any channels last. With a 'centre', it is (x − centre)/scale."
)


class _Graph(nn.Module):
    """`Model.score_rows` in torch, for the exporter to trace."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.additive = model.network, model.additive

    def forward(self, rows: Tensor) -> Tensor:
        if self.network is not None:
            scores = self.network(rows)
            if self.additive is None:
                return scores
            rows = torch.cat([scores[:, None], rows], 1) if len(self.additive.coefficients) > 1 else scores[:, None]
        assert self.additive is not None
        layout, coefficients = self.additive.layout, torch.tensor(self.additive.coefficients.tolist())
        inputs = layout.smooth_count - len(FREQUENCIES) * len(layout.curved)
        terms = []  # ONNX runtimes stumble over operations on no columns.
        if inputs:
            terms.append(rows[:, :inputs] * coefficients[:inputs])
        if len(layout.curved):
            angles = math.pi * (rows[:, layout.curved.tolist()] / math.sqrt(12) + 0.5)
            waves = torch.cos(angles[:, :, None] * torch.tensor(FREQUENCIES, dtype=torch.float32)).flatten(1)
            terms.append(waves * coefficients[inputs : layout.smooth_count])
        if layout.level_counts:
            firsts = np.cumsum([layout.smooth_count, *layout.level_counts[:-1]]).tolist()
            terms.append(coefficients[rows[:, inputs:].long() + torch.tensor(firsts)])
        return torch.cat(terms, 1).sum(1) + self.additive.intercept


def export_onnx(model_path: Path, out: Path) -> tuple[str, Path, float]:
    """Returns the preprocessing in words, the file that gives its numbers, and how far onnxruntime's scores differ."""
    if absent := [name for name in ("onnx", "onnxscript", "onnxruntime") if find_spec(name) is None]:
        raise InputError(f"Exporting needs more packages: pip install {' '.join(absent)}")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out must end in .onnx; got {out}.")
    import onnxruntime

    model = load(model_path)
    model.require_one_outcome("umauc export")
    if isinstance(model.encoder, TableEncoder) and model.encoder.widths("text"):
        raise InputError("A model of free text cannot be exported, as ONNX would lack its encoder. Use umauc predict.")
    rules, preprocessing = _preprocessing(model)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Graph(model).eval(),
            (_sample_rows(model, 4),),
            input_names=["rows"],
            output_names=["score"],
            dynamic_shapes=({0: torch.export.Dim("N")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["preprocessing"] = json.dumps(preprocessing)
    content = program.model_proto.SerializeToString()
    rows = _sample_rows(model, 33)
    (theirs,) = onnxruntime.InferenceSession(content).run(None, {"rows": rows.numpy()})
    ours = model.score_rows(rows.numpy())
    if not np.allclose(theirs, ours, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise InputError("onnxruntime's scores differ from the model's, so nothing was written.")
    require_writable(out.resolve().parent)
    with atomic_file(out) as partial:
        partial.write_bytes(content)
    write_json(details := out.with_suffix(".preprocessing.json"), preprocessing)
    return rules, details, float(np.abs(theirs - ours).max())


def _preprocessing(model: Model) -> tuple[str, dict]:
    content, rules = model.encoder.to_json(), _IMAGE_RULES if isinstance(model.encoder, ImageEncoder) else _ARRAY_RULES
    if isinstance(model.encoder, TableEncoder):
        rules = _TABLE_RULES
        del content["profiles"]
        for feature, span in zip(content["features"], model.encoder.spans(), strict=True):
            feature["inputs"] = list(range(span.start, span.stop))
    rules = rules.format(*model.encoder.example_row().shape[1:])
    if model.log_odds:
        rules += " The score is the log odds."
    if model.groups is not None and model.groups.offsets is not None:
        rules += " For a row of a group in 'group_offsets', add that to the score."
        content["group_offsets"] = dict(zip(model.groups.names, model.groups.offsets, strict=True))
    return rules, {"format_version": MODEL_FORMAT, "rules": rules, **content}


def _sample_rows(model: Model, count: int) -> Tensor:
    generator, shape = torch.Generator().manual_seed(count), (count, *model.encoder.example_row().shape[1:])
    if isinstance(model.encoder, ImageEncoder):
        return torch.randint(256, shape, dtype=torch.uint8, generator=generator)
    rows = torch.randn(shape, generator=generator)
    if not isinstance(model.encoder, TableEncoder):
        return rows
    for feature, span in zip(model.encoder.features, model.encoder.spans(), strict=True):
        if feature.kind == "category":
            rows[:, span] = torch.randint(len(feature.levels) + 1, (count, 1), generator=generator)
    return rows
