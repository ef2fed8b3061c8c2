"""From an artifact's outputs to errors, metrics and predictions."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .core import Contract, Failure, Note, Told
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


class Scoring(Adapting):
    metrics: list[MetricRequest]
    rgb: bool


class Point(TypedDict):
    """An element of an output."""

    size: float
    error: float
    got: float
    expected: float
    step: int
    sample: str
    index: list[int]


class OutputErrors(TypedDict):
    fault: Told | None
    """What no tolerance excuses."""
    fault_step: int | None
    front: list[Point]
    """The elements that are the worst for some atol and rtol."""
    max_abs_error: float | None
    scale: float
    relative_rms: float
    integer: bool


class MetricValue(TypedDict):
    type: str
    name: str
    value: float | None
    source: float | None


class Measurement(TypedDict):
    outputs: dict[str, OutputErrors]
    unordered: list[str]
    metrics: list[MetricValue]
    samples: int


class Predicting(Adapting):
    top_k: int


class Prediction(TypedDict):
    index: int
    label: str | None
    score: float
    box: list[float] | None


class Predicted(TypedDict):
    predictions: list[list[Prediction]]


SCORE = Contract("scoring.score", Scoring, Measurement)
"""Also writes detail.json, with the plots and pictures for the HTML report."""
PREDICT = Contract("scoring.score:predict", Predicting, Predicted)


class OtherShape(Note):
    shape: list[int]
    expected: list[int]
    sample: str


class NotFinite(Note):
    """The values are text, as JSON has no NaN."""

    value: str
    expected: str | None
    sample: str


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
    needs: Literal["classes", "boxes"]


class ClassOutOfRange(Failure):
    index: int
    classes: int


class TruthMisfit(Failure):
    metric: str
    shape: list[int]
    truth: list[int]
