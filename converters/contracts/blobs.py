"""Lowering and compiling for MYRIAD, and what is known of a blob."""

from __future__ import annotations

from typing import Literal, TypedDict

from .core import Contract, Failure, Nothing, Told, ToolFailed
from .references import Divergence
from .tensors import Axes, Ports, Side, Signed


class _Cures(TypedDict, total=False):
    rescale: dict[str, float]
    precise: list[str]
    in_order: str
    """Leaves each transposition where the model has it. The text says why, and only sets the key apart."""


class Lowering(_Cures):
    shapes: dict[str, list[int]]
    names: list[str]
    """Of the outputs."""
    axes: Axes


class Lowered(TypedDict):
    shapes: dict[str, list[int]]
    """Of the outputs."""
    padded: list[str]
    """The outputs whose number of rows depends on the data, and which have room for the most."""
    rearranged: bool
    """Whether transpositions were moved."""
    sources: dict[str, str]
    """The source's name for a layer or an output of the IR, where it is another."""


class MyriadCompilation(TypedDict):
    precisions: dict[Side, dict[str, str]]
    interleaved: list[str]
    settings: dict[str, str]


class Work(TypedDict):
    multiply_adds: int
    bytes_moved: int


class StageSummary(Work):
    index: int
    kind: str
    unit: str
    inputs: list[list[int]]
    outputs: list[list[int]]
    runs: int
    layer: str | None
    """The source's, which only a sidecar can tell."""
    ms: float
    """Its part of the estimate."""


class Estimate(TypedDict):
    """Of one inference on a device, in milliseconds."""

    ms: float
    low: float
    high: float
    unlike: list[str]
    """How the blob differs from all that were fitted, so that the range may not hold."""


class CostlyLayer(TypedDict):
    layer: str
    ms: float
    stages: int
    reason: str


class KindSummary(Work):
    kind: str
    unit: str
    stages: int


class BlobSummary(Work):
    version: str
    stages: int
    shaves: int
    cmx_slices: int
    memory: dict[str, int]
    kinds: list[KindSummary]
    estimate: Estimate


class BlobFacts(TypedDict):
    summary: BlobSummary
    tensors: Ports
    problem: Told | None
    """Why no device could run it."""


class NamedBuffer(TypedDict):
    name: str
    axes: str
    shape: list[int]
    strides: list[int]
    place: str
    offset: int
    after: int
    """The stage after which it is whole."""


class BlobNames(TypedDict):
    layers: list[list[str]]
    """For each stage, the layer that it comes from, and then that of any stage beside it."""
    tensors: list[NamedBuffer]


class MyriadCompiled(BlobFacts):
    names: BlobNames


class Locating(Signed):
    step: int
    outputs: list[str]
    tensors: Ports
    axes: Axes
    names: BlobNames


Cause = Literal["conversion", "lowering", "weights", "compiler", "arithmetic"]


class Located(Divergence):
    cause: Cause


class SourceLayers(TypedDict):
    names: dict[str, str]
    """The source's name for a layer or an output of the IR, where it is another."""
    clipped: list[str]
    """The layers whose weights did not fit the IR's FP16."""


LOWER = Contract("targets.myriad.lowering.lower", Lowering, Lowered)
MYRIAD_COMPILE = Contract("targets.myriad.compile", MyriadCompilation, MyriadCompiled)
LOCATE = Contract("targets.myriad.locate", Locating, Located)
SOURCE_LAYERS = Contract("targets.myriad.locate:source_layers", Nothing, SourceLayers)


class ShapesRefused(ToolFailed):
    shapes: dict[str, list[int]]


class MyriadCompilerFailed(ToolFailed):
    settings: list[str]


class NoEquivalent(Failure):
    layers: dict[str, list[str]]
    """By operation."""


class InterpolatingPooling(Failure):
    layer: str


class OutputIsInput(Failure):
    name: str
    others: list[str]
    """The input's other names."""


class NoLayerWithWeights(Failure):
    name: str
    near: list[str]


class NoLayerToRescale(Failure):
    name: str
    near: list[str]


class BadBlob(Failure):
    pass


class NotABlob(BadBlob):
    pass


class BlobCutShort(BadBlob):
    size: int
    declared: int | None


class BlobVersion(BadBlob):
    major: int
    minor: int


class NotCovered(Failure):
    """The emulator lacks a kind of stage, or a mode of one."""

    what: str


class BlobDamaged(BadBlob):
    detail: str
    """Where the reader stopped."""


class BlobTooLarge(BadBlob):
    needed: int
    limit: int
    areas: dict[str, int]


class TooManyShaves(BadBlob):
    shaves: int
    slices: int
    most_shaves: int
    most_slices: int
