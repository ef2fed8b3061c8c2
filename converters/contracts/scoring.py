"""From an artifact's outputs to their errors against the reference."""

from __future__ import annotations

from typing import TypedDict

from .core import Contract, Note, Told
from .metrics import MetricValue, WithMetrics


class Scoring(WithMetrics):
    pass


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


class Measurement(TypedDict):
    outputs: dict[str, OutputErrors]
    unordered: list[str]
    metrics: list[MetricValue]
    samples: int


SCORE = Contract("scoring.score", Scoring, Measurement)
"""Also writes detail.json, with the plots and pictures for the HTML report."""


class OtherShape(Note):
    shape: list[int]
    expected: list[int]
    sample: str


class NotFinite(Note):
    """The values are text, as JSON has no NaN."""

    value: str
    expected: str | None
    sample: str
