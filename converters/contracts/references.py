"""Running a source in its own framework, and looking inside an IR."""

from __future__ import annotations

from typing import TypedDict

from .converting import SourceModel
from .core import Contract, Failure, Noted, Nothing
from .scoring import Parts
from .tensors import Signed


class Reference(SourceModel, Signed):
    pass


class Tracing(Reference):
    tolerance: float


class Divergence(TypedDict):
    layer: str | None
    """The first that diverges."""
    error: float | None
    """As a share of its range; None where that has no meaning, as for a NaN."""


class Traced(Divergence):
    compared: int
    """0 if some differ, although none can be blamed."""


class LayerRecording(Signed):
    step: int
    framework: str


class Rounding(Signed):
    step: int
    output: str
    parts: Parts | None
    element: list[int] | None
    """Only its part of the output is looked at."""


class Sensitive(TypedDict):
    layer: str
    share: float
    """Of the squared error that the layers give, each rounded by itself."""
    multiplies: bool
    """It has more than a bias, so `precise` applies to it."""


class Rounded(TypedDict):
    explains: bool
    """The IR under test is no further from FP32 than rounding takes it, so it has no other fault."""
    error: float
    """The largest that rounding all weights gives."""
    layers: list[Sensitive]
    """The most sensitive first."""


class LayerOverflow(TypedDict):
    layer: str
    peak: float
    inside: bool
    """It is the accelerator's sum before the final scale, and the layer's own result fits."""
    sample: str


class Scanned(TypedDict):
    overflows: list[LayerOverflow]


REFERENCE = Contract("references", Reference, Noted)
"""Writes expected.stream. Each framework's module serves it, and `TRACE` if it can show its layers."""
TRACE = Contract("references:trace", Tracing, Traced)
RECORD_LAYERS = Contract("ir.layers", LayerRecording, Nothing)
ROUND_WEIGHTS = Contract("comparing.sensitivity", Rounding, Rounded)
"""Takes the FP32 IR, and the one under test in tested/."""
SCAN_FOR_OVERFLOW = Contract("ir.overflow", Signed, Scanned)


class NoSuchTensor(Failure):
    name: str


class KaldiCannotCut(Failure):
    pass
