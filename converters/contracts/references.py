"""Running a source in its own framework, and looking inside an IR."""

from __future__ import annotations

from typing import TypedDict

from .converting import SourceModel
from .core import Contract, Failure, Nothing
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


class LayerRecording(Signed):
    step: int
    framework: str


class LayerOverflow(TypedDict):
    layer: str
    peak: float
    inside: bool
    """It is the accelerator's sum before the final scale, and the layer's own result fits."""
    sample: str


class Scanned(TypedDict):
    overflows: list[LayerOverflow]


REFERENCE = Contract("references", Reference, Nothing)
"""Writes expected.stream. Each framework's module serves it, and `TRACE` if it can show its layers."""
TRACE = Contract("references:trace", Tracing, Traced)
IR_REFERENCE = Contract("references.ir", Signed, Nothing)
RECORD_LAYERS = Contract("ir.layers", LayerRecording, Nothing)
SCAN_FOR_OVERFLOW = Contract("ir.overflow", Signed, Scanned)


class NoSuchTensor(Failure):
    name: str


class KaldiCannotCut(Failure):
    pass
