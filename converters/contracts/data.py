"""From users' data to streams of samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .annotations import Annotating, Classes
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
    sample_rate: int | None
    allow_reshape_input: bool
    split: Split | None
    fingerprints: bool
    """Whether to return one for each sample."""
    held_out: list[str]
    """The fingerprints of samples that calibrate, and so are left out."""
    annotation: Annotating | None
    unread: list[str]
    """The data's pictures, sounds and films of kinds that no reader takes."""


class Sampled(Noted):
    samples: int
    usable: int
    """How many the data has, before `samples` or a `split` takes some."""
    left_out: int
    """How many more it was meant to have."""
    fingerprints: list[str]
    ranges: dict[str, list[float]]
    """The lowest and the highest value of each input."""
    reshaped: bool
    classes: Classes | None
    rounded: bool
    """The artifact's integer type loses fractions that the reference gets."""


SAMPLES = Contract("data.samples", Sampling, Sampled)
"""Writes inputs.stream, its first step as first.stream, and any truth.stream and expected.stream."""


class SeededAt(Note):
    tensor: str
    shape: list[int]


class Unannotated(Note):
    count: int
    first: str


class AlsoCalibrate(Note):
    count: int
    first: str


class UnreadKinds(Note):
    count: int
    first: str


class DeepPictures(Note):
    """They have more than 8 bits."""

    count: int
    first: str
    cut: bool


class Resampled(Note):
    count: int
    rate: int
    wanted: int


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


class NoWaveform(BadSample):
    tensor: str
    shape: list[int]


class UnknownDepth(BadSample):
    tensor: str


class MixedRates(BadSample):
    rate: int
    other: str
    other_rate: int


DataFormat = Literal["numpy", "ark", "audio", "picture", "coco", "xml", "voc", "cvat", "pts", "outline"]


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


class AllCalibrate(Failure):
    pass


class NoPictureInput(Failure):
    needed_by: Literal["inputs", "annotation"]


class BadConstant(Failure):
    tensor: str
    shape: list[int]


class ExpectedUnnamed(Failure):
    path: str
    array: str | None
    outputs: list[str]


class ExpectedCount(Failure):
    pass
