"""Sources that their own framework must load before OpenVINO can read them."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .converting import Form, SourceModel
from .core import Contract, Failure, Note, Nothing, ToolFailed


class Exported(TypedDict):
    form: Form
    """Of the files that the action wrote."""


class HubInput(TypedDict):
    name: str
    shape: list[int]
    range: list[int] | None
    """Of an integer input."""


class Pictures(TypedDict):
    """How a model's own library prepares a picture, for pixels from 0 to 255."""

    mean: list[float]
    scale: list[float]
    rgb: bool
    steps: list[dict[str, Any]] | None
    """The resizing and cropping, as validate.preprocessing has them. It is None where that has no such steps."""


class HubFacts(TypedDict):
    inputs: list[HubInput]
    pictures: Pictures | None
    labels: list[str]
    task: Literal["classification", "segmentation"] | None


EXPORT = Contract("exports", SourceModel, Exported)
"""Each framework's module serves it, and makes the cuts that the options ask for."""
DESCRIBE_HUB = Contract("exports.hub", Nothing, HubFacts)


class OtherNormalisation(Note):
    """The manifest builds in another mean or scale than these, which the model's own processor applies."""

    mean: list[float]
    scale: list[float]


class NotLoaded(ToolFailed):
    library: str
    path: str


class NotExported(ToolFailed):
    library: str


class ExportedInTraining(Failure):
    layer: str


class KeepsState(Failure):
    pass


class NestedInput(Failure):
    tensor: str
    kind: str


class NeverBuilt(Failure):
    path: str


class NotForHdf5(ToolFailed):
    path: str


class ExportedForShape(Failure):
    tensor: str
    shape: list[int]
    asked: list[int]


class NeedsCode(Failure):
    """The model is not whole without code that its file or its repository brings or names."""

    what: Literal["lambda", "class", "function", "repository"]
    name: str


class OnlyWeights(Failure):
    path: str


class WeightsAbsent(Failure):
    architecture: str
    names: list[str]


class HubUnsupported(Failure):
    what: Literal["generates", "input", "module"]
    name: str
