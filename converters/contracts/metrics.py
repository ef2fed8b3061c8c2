"""From an artifact's outputs to predictions, and from those to metrics."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .annotations import Classes, TruthForm
from .core import Contract, Failure, Noted
from .tensors import Signed

Against = Literal["annotation", "reference", "either"]


class _AdapterOptions(TypedDict, total=False):
    output: str | None
    confidence_threshold: float
    label_offset: int
    nms_threshold: float
    keep_top_k: int
    boxes_out: str | None
    scores_out: str | None
    background: bool
    version: int | None
    classes: int | None
    anchors: list[float]
    anchor_masks: list[list[int]]
    outputs: list[str]
    raw_output: bool
    layout: str | None
    threshold: float | None
    units: str | None
    order: str
    values_per_point: int | None
    cell_offset: float
    function: str
    options: dict[str, Any]
    """These two are a plug-in's."""


class Adapter(_AdapterOptions):
    type: str


class MetricRequest(TypedDict):
    type: str
    """Its module in `converters/metrics/`."""
    against: Against
    options: dict[str, Any]


class Adapting(Signed):
    adapter: Adapter


class _Annotated(TypedDict, total=False):
    classes: Classes | None


class WithMetrics(Adapting, _Annotated):
    metrics: list[MetricRequest]
    rgb: bool


class MetricValue(TypedDict):
    type: str
    name: str
    value: float | None
    source: float | None
    chance: float | None
    """What the same predictions would score if they ignored their samples. None unless it is against the annotation."""


class Predicting(Adapting):
    top_k: int


class _Placed(TypedDict, total=False):
    point: list[float]


class Prediction(_Placed):
    index: int
    label: str | None
    score: float
    box: list[float] | None


class Predicted(Noted):
    predictions: list[list[Prediction]]


PREDICT = Contract("scoring.predict", Predicting, Predicted)


class WhichOutput(Failure):
    names: list[str]


class AdapterMisfit(Failure):
    adapter: str
    shapes: dict[str, list[int]]


class SsdRows(Failure):
    shape: list[int]


class WrongPredictions(Failure):
    metric: str
    needs: str
    given: str


class WrongAnnotation(Failure):
    metric: str
    needs: TruthForm


class ClassOutOfRange(Failure):
    index: int
    classes: int
    labels: int | None


class ClassCount(Failure):
    implied: int
    classes: int


class MaskOutOfRange(Failure):
    index: int
    classes: int


class PointCount(Failure):
    of: Literal["annotation", "sigmas", "normalize"]
    given: int
    needed: int


class TruthMisfit(Failure):
    metric: str
    shape: list[int]
    truth: list[int]
