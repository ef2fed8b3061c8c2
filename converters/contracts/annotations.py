"""What is true of each sample, and what can be wrong with the files that say so."""

from __future__ import annotations

from typing import Literal, TypedDict

from .core import Failure, Note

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


class AbsentSamples(Note):
    count: int
    first: str


class WithoutObjects(Note):
    count: int
    first: str


class OtherSizes(Note):
    count: int
    first: str


class ShapesLeftOut(Note):
    count: int
    kinds: list[str]


class NumberedInOrder(Note):
    names: list[str]
    """The first few."""


class CountsFromOne(Note):
    placeholder: str


class LabelCount(Failure):
    labels: int
    classes: int


class OtherSize(Failure):
    """The annotation states a size that no resizing of the picture explains."""

    path: str
    sample: str
    stated: list[int]
    picture: list[int]


class MostlyBare(Failure):
    path: str
    count: int
    pictures: int
    first: str


class UnknownClass(Failure):
    path: str
    name: str
    known: list[str]
    """Empty if there is no labels file."""


class RepeatedClass(Failure):
    path: str
    name: str


class AnnotationCount(Failure):
    path: str
    entries: int
    samples: int


class AnnotatedButAbsent(Failure):
    path: str
    first: str
    count: int


class AmbiguousName(Failure):
    path: str
    name: str
    fits: list[str]


class LacksTruth(Failure):
    path: str
    wanted: TruthForm


class BadEntry(Failure):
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


class MaskMisfit(Failure):
    path: str
    size: list[int]
    picture: list[int]


class NotText(Failure):
    path: str
    key: str


class NotUtf8(Failure):
    path: str
    key: str


class NoLabels(Failure):
    path: str


class BadLabels(Failure):
    path: str
    problem: Literal["syntax", "structure", "repeated index", "count", "either way", "no name"]
    detail: str


class NoClasses(Failure):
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


class BadLine(Failure):
    path: str
    line: int
    problem: LineProblem
    text: str
