"""From users' data and annotations to streams of samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ...contracts import Contract, Noted, OldFailure, OldNote, State, Tensor

TruthForm = Literal["classes", "boxes", "masks", "keypoints", "arrays"]


class Annotating(TypedDict):
    """The files are in in/annotation, and all of one kind. A file that names their classes is in/names."""

    wanted: TruthForm | None
    """What the metrics need."""
    within: str
    """Where the data lies below the annotation's folder, if it does."""
    folders: list[str]
    """Where folders stand for classes: the files in them, which are not read."""
    output: str | None
    """The one that arrays are the truth for."""


class Classes(TypedDict):
    """Of the whole annotation, however few samples are used."""

    highest: int
    implied: int | None
    """How many the model must have, where only their order numbers them."""
    named: int | None
    """How many the labels have places for."""


class AbsentSamples(OldNote):
    count: int
    first: str


class WithoutObjects(OldNote):
    count: int
    first: str


class OtherSizes(OldNote):
    count: int
    first: str


class ShapesLeftOut(OldNote):
    count: int
    kinds: list[str]


class NumberedInOrder(OldNote):
    names: list[str]
    """The first few."""


class CountsFromOne(OldNote):
    placeholder: str


class LabelCount(OldFailure):
    labels: int
    classes: int


class OtherSize(OldFailure):
    """The annotation states a size that no resizing of the picture explains."""

    path: str
    sample: str
    stated: list[int]
    picture: list[int]


class MostlyBare(OldFailure):
    path: str
    count: int
    pictures: int
    first: str


class UnknownClass(OldFailure):
    path: str
    name: str
    known: list[str]
    """Empty if there is no labels file."""


class RepeatedClass(OldFailure):
    path: str
    name: str


class AnnotationCount(OldFailure):
    path: str
    entries: int
    samples: int


class AnnotatedButAbsent(OldFailure):
    path: str
    first: str
    count: int


class AmbiguousName(OldFailure):
    path: str
    name: str
    fits: list[str]


class LacksTruth(OldFailure):
    path: str
    wanted: TruthForm


class BadEntry(OldFailure):
    path: str
    entry: str
    problem: Literal[
        "not one class",
        "not finite",
        "not points",
        "not a mask",
        "colours",
        "unknown colour",
        "video",
        "other JSON",
        "class 0",
        "only alpha",
    ]


class MaskMisfit(OldFailure):
    path: str
    size: list[int]
    picture: list[int]


class NotText(OldFailure):
    path: str
    key: str


class NotUtf8(OldFailure):
    path: str
    key: str


class NoLabels(OldFailure):
    path: str


class BadLabels(OldFailure):
    path: str
    problem: Literal["syntax", "structure", "repeated index", "count", "either way", "no name"]
    detail: str


class NoClasses(OldFailure):
    path: str


LineProblem = Literal[
    "repeated index",
    "no index",
    "index or name",
    "blank",
    "header or name",
    "one line",
    "columns",
    "open quote",
    "unknown class",
    "two classes",
    "not one class",
    "no class column",
    "not YOLO",
    "not fractions",
    "unnamed class",
    "not a box",
    "not points",
    "repeated sample",
]


class BadLine(OldFailure):
    path: str
    line: int
    problem: LineProblem
    text: str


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


SAMPLES = Contract("validate.data.samples", Sampling, Sampled, "reads data")
"""Writes inputs.stream, its first step as first.stream, and any truth.stream and expected.stream."""


class SeededAt(OldNote):
    tensor: str
    shape: list[int]


class Unannotated(OldNote):
    count: int
    first: str


class AlsoCalibrate(OldNote):
    count: int
    first: str


class UnreadKinds(OldNote):
    count: int
    first: str


class DeepPictures(OldNote):
    """They have more than 8 bits."""

    count: int
    first: str
    cut: bool


class Resampled(OldNote):
    count: int
    rate: int
    wanted: int


class BadSample(OldFailure):
    """The reader of a file fills in its `path`, and the manifest key that led to it, as this passes."""

    if TYPE_CHECKING:

        @property
        def path(self) -> str: ...

        @property
        def key(self) -> str: ...  # type: ignore[override]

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


class UnreadableFile(OldFailure):
    path: str
    format: DataFormat
    error: str | None
    """What the library that reads it said. None if it only did not recognise the file."""
    lfs_pointer: bool
    key: str | None = None


class NotNumbers(BadSample):
    type: str


class CannotHold(OldFailure):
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


class NothingForInput(OldFailure):
    tensor: str


class UnequalInputs(OldFailure):
    first: str
    second: str


class NoSamples(OldFailure):
    pass


class AllCalibrate(OldFailure):
    pass


class NoPictureInput(OldFailure):
    needed_by: Literal["inputs", "annotation"]


class BadConstant(OldFailure):
    tensor: str
    shape: list[int]


class ExpectedUnnamed(OldFailure):
    path: str
    array: str | None
    outputs: list[str]


class ExpectedCount(OldFailure):
    pass
