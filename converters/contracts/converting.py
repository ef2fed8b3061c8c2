"""From a source to IR, and from that to INT8."""

from __future__ import annotations

from typing import Literal, TypedDict

from .core import Contract, Failure, Note, Noted, Nothing, ToolFailed
from .metrics import WithMetrics
from .moving import MOVE as MOVE
from .moving import Distance as Distance
from .moving import Flip as Flip
from .moving import Moved as Moved
from .moving import Moving as Moving
from .tensors import Signed


class KaldiFacts(TypedDict, total=False):
    generation: int
    left: int
    right: int
    splices: int
    """How many an nnet1 has that take other frames than the present one."""
    outputs: dict[str, str]
    """The node that feeds each output of an nnet3."""


class _Variants(KaldiFacts, total=False):
    format: Literal["frozen", "text", "meta", "saved_model", "pt2", "torchscript", "hub"]
    checkpoint: str
    ends: dict[str, dict[str, str]]
    """For an export that has made the cuts: the file's own name for each of the "inputs" and "outputs"."""


class Form(_Variants):
    framework: str
    path: str
    """The main file's name among the action's inputs."""


class Cut(TypedDict):
    name: str | None
    shape: list[int | str] | None
    type: str | None
    value: str | None


class ChannelValues(TypedDict):
    name: str | None
    values: list[float]


class LayoutChange(TypedDict):
    name: str | None
    source: str
    target: str | None


class Params(TypedDict, total=False):
    """Those of `mo_params` that irforge reads. The rest go to Model Optimizer as they are."""

    input: list[Cut]
    output: list[str]
    batch: int
    mean_values: list[ChannelValues]
    scale_values: list[ChannelValues]
    scale: float
    reverse_input_channels: bool
    layout: list[LayoutChange]
    freeze_placeholder_with_value: str
    static_shape: bool
    extensions: list[str]
    saved_model_tags: str
    counts: list[str]
    remove_output_softmax: bool


class SourceModel(TypedDict):
    form: Form
    params: Params


class _KeyOnly(TypedDict, total=False):
    tuning: bool
    after_mo: str
    """The key of the Model Optimizer action that failed."""


class Conversion(SourceModel, _KeyOnly):
    fp16: bool


class Scope(TypedDict):
    names: list[str]
    patterns: list[str]
    types: list[str]


class Quantising(Signed):
    preset: str | None
    ignored: Scope | None


class QuantisingWithin(Quantising):
    max_drop: float
    scoring: WithMetrics
    signs: list[int]
    """For each metric: 1 if higher is better, and else -1."""


class Largest(TypedDict):
    layer: str
    shape: list[int]


class Converted(Signed):
    largest: Largest | None
    """Of the tensors that an inference computes."""


MO = Contract("mo.convert", Conversion, Converted)
OVC = Contract("convert.ovc", Conversion, Converted)
KALDI_PREPARE = Contract("references.kaldi_prepare", Nothing, KaldiFacts)
QUANTIZE = Contract("ir.quantize", Quantising, Noted)
QUANTIZE_WITHIN = Contract("scoring.quantize_within", QuantisingWithin, Noted)


class Quantised(Note):
    inferences: int


class KeptAccuracy(Note):
    metric: str
    drop: float
    worst_drop: float
    """Of all that NNCF tried, from the model with every layer quantised on."""
    max_drop: float


class NothingToIgnore(Failure):
    key: Literal["names", "patterns", "types"]
    given: str
    known: list[str]


class NoMetricToKeep(Failure):
    pass


class ConverterFailed(ToolFailed):
    pass


class KaldiFailed(ToolFailed):
    program: str


class Misread(Failure):
    what: str
    only_by_mo: bool


class BadFrozenValue(Failure):
    name: str
    shape: list[int] | None
    """None if the value is no numbers at all."""


class OptionsRefused(Failure):
    pass


class NoSuchName(Failure):
    name: str
    option: str
    inputs: list[str]


class NoSuchConfiguration(Failure):
    name: str
    known: list[str]


class ShapeCount(Failure):
    shapes: int
    inputs: int


class ListCount(Failure):
    option: str
    lists: int
    inputs: list[str]


class NotAnInput(Failure):
    option: str
    name: str
    inputs: list[str]


class ChannelCount(Failure):
    option: str
    values: int
    tensor: str
    channels: int
    shape: list[int]


class TakesIntegers(Failure):
    tensor: str


class OtherAxes(Failure):
    source: str
    target: str


class NothingToReverse(Failure):
    shapes: dict[str, list[int] | None]


class ShapeUnstated(Failure):
    tensor: str


class StringInput(Failure):
    tensor: str


class DamagedModel(Failure):
    path: str
    detail: str


class BrokenPrototxt(Failure):
    path: str


class TrainingPrototxt(Failure):
    path: str


class TrainingGraph(Failure):
    path: str
    inputs: list[str]
    outputs: list[str]


class UnreadableComponents(Failure):
    path: str
    names: list[str]


class SpliceNotStreamable(Failure):
    where: Literal["nested", "recurrent"]
