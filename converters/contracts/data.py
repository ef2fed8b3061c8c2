"""From users' data to streams of samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .core import Contract, Failure, Note, Noted
from .tensors import State, Tensor


class Fed(Tensor):
    """A tensor, with what the manifest's `inputs` say of it."""

    role: str
    value: Any
    given_shape: list[int] | None
    range: list[float] | None
    precision: str | None
    """The manifest's, to which the data is rounded for both sides."""
    taken_as: str | None
    """The artifact's type, if that is a narrow integer. Only the artifact gets the data rounded to it."""


class _StepOptions(TypedDict, total=False):
    size: int
    dst_width: int
    dst_height: int
    interpolation: str
    aspect_ratio_scale: str
    fill: int
    central_fraction: float
    mean: float | list[float]
    std: float | list[float]
    a: float
    b: float


class PreprocessingStep(_StepOptions):
    type: str


class Split(TypedDict):
    """For data that both calibrates and gates."""

    part: Literal["gate", "calibration"]
    count: int


class Sampling(TypedDict):
    inputs: list[Fed]
    outputs: list[Fed]
    states: list[State]
    preprocessing: list[PreprocessingStep]
    samples: int | None
    hop: int | None
    allow_reshape_input: bool
    split: Split | None


class Sampled(Noted):
    samples: int
    left_out: int
    """Samples that were meant to be used and were not. Those that `samples` or a `split` cuts off do not count."""
    reshaped: bool


SAMPLES = Contract("data.samples", Sampling, Sampled)
"""Writes inputs.stream, its first step as first.stream, and any truth.stream and expected.stream."""


class SeededAt(Note):
    tensor: str
    shape: list[int]


class Unannotated(Note):
    samples: int


class BadSample(Failure):
    """The reader of a file fills in its `path`, and the manifest key that led to it, as this passes."""

    if TYPE_CHECKING:

        @property
        def path(self) -> str: ...

        @property
        def key(self) -> str: ...

    else:
        path, key = "in/annotation", "validate.annotation"


class PictureMisfit(BadSample):
    size: list[int]
    """Height, width and channels."""
    tensor: str
    layout: str
    shape: list[int]


class ArrayMisfit(BadSample):
    given: list[int]
    tensor: str
    shape: list[int]


class CropTooLarge(BadSample):
    wanted: list[int]
    size: list[int]


class NormalizationMisfit(BadSample):
    channels: int
    values: int


class ChangingIvectors(BadSample):
    utterance: str


class DynamicWindow(BadSample):
    tensor: str


DataFormat = Literal["numpy", "ark", "wav", "picture", "coco", "voc"]


class UnreadableFile(Failure):
    path: str
    format: DataFormat
    error: str | None
    """What the library that reads it said. None if it only did not recognise the file."""
    lfs_pointer: bool
    key: str | None = None


class NotNumbers(BadSample):
    type: str


class CannotHold(Failure):
    tensor: str
    type: str
    chosen_by: Literal["model", "inputs", "artifact"]
    lowest: float
    highest: float
    clipped: bool
    """Otherwise the data spans too few whole numbers."""
    built_in: bool
    """Whether the IR applies a mean or a scale of its own."""
    steps: list[PreprocessingStep]


class NothingForInput(Failure):
    tensor: str


class UnequalInputs(Failure):
    first: str
    second: str


class NoSamples(Failure):
    pass


class NoPictureInput(Failure):
    pass


class BadConstant(Failure):
    tensor: str
    shape: list[int]


class ExpectedUnnamed(Failure):
    path: str
    array: str | None
    outputs: list[str]


class ExpectedCount(Failure):
    pass


class UnknownVocClass(Failure):
    path: str
    name: str


class AnnotationCount(Failure):
    path: str
    entries: int | None
    """None if it has more than the data."""


class AnnotatedButAbsent(Failure):
    path: str
    first: str
    count: int


class NotUtf8(Failure):
    path: str
    key: str


class NoLabels(Failure):
    path: str


class NoClasses(Failure):
    path: str


class BadLine(Failure):
    path: str
    line: int
    problem: Literal["repeated index", "no index", "unknown class", "two classes"]
    text: str
