"""Declares the actions that turn outputs into predictions, metrics, and differences from an earlier artifact."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from ...contracts import Contract, Noted, NotRequired, Signed
from ..compare.contracts import Comparing, Kinds, OutputErrors, Tally
from ..data.contracts import Classes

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
    """`function` and `options` are a plug-in's."""


class Adapter(_AdapterOptions):
    type: str


class MetricRequest(TypedDict):
    type: str
    """The name of the metric's module in `converters/validate/metrics/`."""
    against: Against
    options: dict[str, Any]


class Adapting(Signed):
    adapter: Adapter


class WithMetrics(Adapting):
    metrics: list[MetricRequest]
    rgb: bool
    classes: NotRequired[Classes | None]


class MetricValue(TypedDict):
    type: str
    name: str
    value: float | None
    source: float | None
    chance: float | None
    """The score of the same predictions if they ignored their samples, or None unless it is against the annotation."""


class Predicting(Adapting):
    top_k: int


class Prediction(TypedDict):
    index: int
    label: str | None
    score: float
    box: list[float] | None
    point: NotRequired[list[float]]


class Predicted(Noted):
    predictions: list[list[Prediction]]


PREDICT = Contract("validate.scoring.predict", Predicting, Predicted, "never shared")


class Scoring(WithMetrics, Comparing):
    pass


class Measurement(Noted):
    outputs: dict[str, OutputErrors]
    rows: list[list[Tally]]
    metrics: list[MetricValue]
    samples: int


SCORE = Contract("validate.scoring.score", Scoring, Measurement)
"""This action also writes detail.json, with the plots and pictures for the HTML report."""


class Moving(Signed):
    adapter: Adapter | None
    """The adapter, or None for a model that makes no predictions that irforge can read."""
    rgb: bool
    kinds: Kinds
    earlier_layouts: dict[str, str | None]
    """The layouts of the earlier artifact's inputs, in their order."""
    by_content: bool
    """Whether the data changed, so that two samples are the same only if their tensors are, and not by name."""


class Distance(TypedDict):
    output: str
    largest: float | None
    """The largest change, or None where a value is NaN or infinite on one side only."""
    rms: float
    earlier_rms: float
    """The root mean square of the earlier values themselves."""
    share: float
    """The mean change as a share of the mean size, in the part that moved most, or the share of labels that differ."""


class Flip(TypedDict):
    sample: str
    kind: Literal["class", "detections", "share"]
    before: list[str]
    after: list[str]
    """The class on each side, or the detections that only that side has."""
    share: float | None
    """The share of the pixels, points or places that differ."""
    truth: str | None
    png: str | None


class Moved(TypedDict):
    samples: int
    distances: list[Distance]
    """The distances of the outputs that have a counterpart of their shape."""
    flipped: int | None
    ties: int
    """The number of flipped samples that were so nearly tied that rounding decides them."""
    broken: int | None
    mended: int | None
    """`broken` counts the flipped samples that were right before, and `mended` those that are right now."""
    flips: list[Flip]
    """Some of the flips, starting with those that were right before."""


MOVE = Contract("validate.scoring.moved", Moving, Moved)
