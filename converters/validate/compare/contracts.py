"""What kind each output is, and how far an artifact's are from the reference's."""

from __future__ import annotations

from typing import Literal, TypedDict

from ...contracts import Contract, Nothing, Signed, Told

PartKind = Literal["values", "probabilities", "logits", "quantised", "labels", "exact"]
MASKED = -5000


class Part(TypedDict):
    """Elements of one output that share a kind and a scale."""

    kind: PartKind
    step: float
    """Of what is quantised or rounded, in the output's units."""
    classes: int
    """Probabilities: those of the softmax, or 1. Labels: how many are ranked."""
    decided: bool
    """Labels whose scores the graph shows, so that a near-tie can be told from an error."""


class Parts(TypedDict):
    parts: list[Part]
    runs: list[list[int]]
    """For each axis, the lengths of the stretches over which nothing changes. Empty for a single part."""
    table: list[int]
    """The part of each block that the runs cut out."""
    masked: bool
    """Its values below `MASKED` stand for minus infinity, so their size means nothing."""


class Selection(TypedDict):
    """Outputs that list what a layer such as NMS or TopK has kept. Side by side, they are one table."""

    axes: dict[str, int]
    """The axis of each that counts the rows, from the end."""
    count: str | None
    """An output that says how many rows are valid."""
    fixed: bool
    """The lists have room for only so many rows."""
    marked: bool
    """DetectionOutput's rows, which an image index of -1 ends."""
    threshold: float
    overlap: float | None
    """Boxes that overlap more are suppressed. None where nothing is."""
    voted: bool
    """A row's class is the best of several scores."""
    staged: bool
    """An earlier selection decides what is computed for this one."""


class Columns(TypedDict):
    scales: list[float]
    exact: list[int]
    score: int | None
    ordered: bool
    """By falling score."""
    box: int | None
    """The first of four."""
    corners: bool
    """Otherwise a box is a centre and a size."""


class Rows(Selection):
    columns: Columns


class Declared(TypedDict):
    """What the manifest says of an output."""

    kind: PartKind | Literal["rows"] | None
    parts: list[int] | None
    axis: int | None


class Surveying(Signed):
    declared: dict[str, Declared]
    ssd: str | None
    """The output that the adapter reads as DetectionOutput's."""


class Kinds(TypedDict):
    outputs: dict[str, Parts]
    rows: list[Rows]


class Surveyed(Kinds):
    variation: dict[str, float]
    """How far each output of the reference moves from sample to sample, as a share of its largest magnitude."""
    inputs_vary: bool
    dead: dict[str, int]
    """How many elements of each output the reference gives as NaN, and as a number for no sample."""


class Comparing(TypedDict):
    kinds: Kinds
    shares: list[float]
    """Rows are matched at each of these."""


class Point(TypedDict):
    """An element of an output."""

    size: float
    error: float
    got: float
    expected: float
    step: int
    sample: str
    index: list[int]


class PartErrors(TypedDict):
    front: list[Point]
    """The elements that are the worst for some atol and rtol."""
    lowest: float
    highest: float
    """These two are the reference's."""
    count: int
    unequal: int
    uncommon: int
    """Of labels: the reference's that are not the one that fills most of a sample, or of a few."""
    squared_error: float
    squared_size: float
    variance: float | None
    """Of the reference's elements from sample to sample. None if too few samples have one shape."""


class OutputErrors(TypedDict):
    fault: Told | None
    """What no tolerance excuses."""
    fault_step: int | None
    of_rows: bool
    """The fault holds for rows as a set too, whose number and order are free."""
    parts: list[PartErrors]
    not_finite: int
    """Elements that are NaN or infinite, as the reference's are."""


class Stray(TypedDict):
    """A row that the other side lacks."""

    row: list[float]
    nearest: list[float] | None
    ours: bool
    """The artifact has it. Otherwise the reference does."""
    sample: str
    step: int


class Tally(TypedDict):
    """Of the rows of both sides, at one share."""

    rows: int
    matched: int
    firm: int
    """Clear of the score at which the other side's list is cut off."""
    firm_matched: int
    tied: int
    """Firm and unmatched, where a near-tie in suppression or of classes explains it."""
    strays: int
    confident_strays: int
    stray: Stray | None
    """The one with the highest score."""
    disordered: Stray | None


class TieBreaking(Signed):
    shares: dict[str, float]
    """For each output whose labels differ."""
    steps: float
    """The same for quantised scores."""


class Ties(TypedDict):
    clear: int
    """The labels that differ although their scores are no near-tie."""
    worst: Point | None
    """Its `error` is the margin, and its `size` the scale of the scores."""


class TiesBroken(TypedDict):
    outputs: dict[str, Ties]


class Uncovering(TypedDict):
    known: list[str] | None
    """The source's tensors, if it lists them."""


class Uncovered(TypedDict):
    tensors: list[str]


BEFORE_THRESHOLD = Contract("validate.compare.thresholds", Uncovering, Uncovered)
SURVEY = Contract("validate.compare.survey", Surveying, Surveyed)
BREAK_TIES = Contract("validate.compare.ties", TieBreaking, TiesBroken)


class Head(TypedDict):
    end: str
    """The kind of the last layer that computes, before any that only move or convert."""
    after: list[str]
    """The kinds of the layers between the last weights and the output."""
    probabilities: float
    """The share of its elements that are."""


class Heads(TypedDict):
    outputs: list[Head]


HEADS = Contract("validate.compare.heads", Nothing, Heads)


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


ROUND_WEIGHTS = Contract("validate.compare.sensitivity", Rounding, Rounded)
"""Takes the FP32 IR, and the one under test in tested/."""


class LayerOverflow(TypedDict):
    layer: str
    peak: float
    inside: bool
    """It is the accelerator's sum before the final scale, and the layer's own result fits."""
    sample: str


class Scanned(TypedDict):
    overflows: list[LayerOverflow]


SCAN_FOR_OVERFLOW = Contract("validate.compare.overflow", Signed, Scanned)
