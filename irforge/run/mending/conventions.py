"""Finds how a picture model's pixels are normalised, by scoring the usual conventions on labelled data."""

import contextlib
import math
from typing import Any, NamedTuple

import msgspec

from irforge.base import words
from irforge.base.errors import IrforgeError, Skipped
from irforge.converters.contracts import Signature, Tensor
from irforge.rules import normalising
from irforge.rules.products import Remedy
from irforge.run.mending.sketch import Sketch, with_keys
from irforge.run.performing import finished
from irforge.run.recorder import Recorder
from irforge.spec.manifest.metrics import Metric
from irforge.spec.manifest.model import Model
from irforge.validate.data.media import PICTURES

CONVENTIONS = {
    "0 to 255": ([0.0], [1.0]),
    "0 to 1": ([0.0], [255.0]),
    "-1 to 1": ([127.5], [127.5]),
    "ImageNet's": ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
    "Caffe's": ([123.68, 116.78, 103.94], [1.0]),
}
"""The mean and the scale of each, for red, green and blue."""
_RATIO = 0.2
"""The share by which a figure with no bounds must beat another."""


class Scored(NamedTuple):
    convention: str
    order: str
    """It is "RGB" or "BGR", or empty for a grey picture."""
    keys: dict[str, Any]
    score: float
    samples: int

    def __str__(self) -> str:
        return f"{self.convention}{f' in {self.order}' * bool(self.order)} {words.number(self.score)}"


class Searched(NamedTuple):
    remedy: Remedy | None = None
    scores: str = ""
    """What the conventions scored, if they were tried and none is clearly best."""


def _keys(model: Model, signature: Signature, pictures: list[Tensor], convention: str, order: str) -> dict[str, Any]:
    params = model.table.mo_params | ({"reverse_input_channels": True} if order == "RGB" else {})
    for option, values, neutral in zip(("mean_values", "scale_values"), CONVENTIONS[convention], (0, 1), strict=True):
        if values != [neutral]:
            values = values[::-1] if order == "BGR" else values
            params[option] = {tensor["name"]: values for tensor in pictures} if signature["inputs"][1:] else values
    keys: dict[str, Any] = {"mo_params": params} if params != model.table.mo_params else {}
    if convention == "0 to 255":
        keys["inputs"] = normalising.with_range(model, signature, pictures, [0, 255])
    return keys


def _beats(metric: Metric, best: Scored, other: Scored) -> bool:
    """Tell whether a lead is beyond chance: for a share, two standard errors and at least three samples."""
    lead = (best.score - other.score) * (1 if metric.kind.higher_is_better else -1)
    if not metric.kind.share:
        return lead > _RATIO * abs(best.score)
    return lead > max(2 * math.sqrt(abs(best.score * (1 - best.score)) / best.samples), 3 / best.samples)


def _has_pictures(recorder: Recorder, model: Model) -> bool:
    """Tell whether the data is picture files. An array does not say what order its colours have."""
    data, key = model.validate.data, "validate.data"
    files = recorder.tree(recorder.locate(data, key), key, PICTURES) if data else {}
    return any(name.lower().endswith(PICTURES) for name in files)


def _looked_at(recorder: Recorder) -> tuple[Model, Signature | None]:
    model = recorder.task.model
    if model.validate.annotation and any(metric.kind.truth for metric in model.validate.metrics):
        with contextlib.suppress(IrforgeError, Skipped):
            ir = finished(recorder.build, recorder.task, recorder).made.product
            if ir and ir.files and _has_pictures(recorder, model):
                return model, ir.signature
    return model, None


def _scores(sketch: Sketch, model: Model, signature: Signature, metric: Metric) -> list[Scored]:
    pictures, scores = normalising.unstated(model, signature), []
    coloured = all(tensor["shape"][(tensor["layout"] or "").index("C")] == 3 for tensor in pictures)
    stated_order = any(tensor.get("preprocessing") for tensor in pictures) or normalising.turns_to_rgb(model)
    orders = ("BGR", "RGB") if coloured and not stated_order else ("",)
    named = {"metrics": [msgspec.to_builtins(metric) | {"name": "score"}]}
    content = with_keys(sketch.content, [*sketch.path, "validate"], named)
    trial = Sketch(sketch.settings._replace(targets=[]), content, sketch.path)
    for convention in (name for name, (mean, _) in CONVENTIONS.items() if pictures and (coloured or len(mean) == 1)):
        for order in orders:
            keys = _keys(model, signature, pictures, convention, order)
            figures = trial.changed(keys | {"targets": ["CPU"], "precisions": ["FP32"]}).judged()[0].outcome.metrics
            if figures and (score := figures.get("score")) is not None:
                scores.append(Scored(convention, order, keys, score, int(figures["samples"] or 1)))
    return scores


def search(sketch: Sketch) -> Searched:
    model, signature = sketch.ask(_looked_at)
    if not signature:
        return Searched()
    metric = next(metric for metric in model.validate.metrics if metric.kind.truth)
    scores = _scores(sketch, model, signature, metric)
    if len({scored.convention for scored in scores}) < 2:  # The data is normalised already, or cannot be read.
        return Searched()
    best, *others = sorted(scores, key=lambda scored: scored.score, reverse=metric.kind.higher_is_better)
    figures = f"On {words.count(best.samples, 'sample')}, {metric.type} is: {', '.join(map(str, [best, *others[:3]]))}."
    if not all(_beats(metric, best, other) for other in others if other.convention != best.convention):
        return Searched(scores=figures)
    lead = f"Of the usual normalisations, this scores clearly best. {figures}"
    if all(_beats(metric, best, other) for other in others):
        return Searched(Remedy(best.keys, lead))
    as_read = next(scored for scored in scores if scored.convention == best.convention)
    return Searched(Remedy(as_read.keys, f"{lead} The order of colours made no clear difference, so check that."))
