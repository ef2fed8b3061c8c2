"""What irforge finds out about a model in order to say how it can be built."""

from __future__ import annotations

from typing import Literal, TypedDict

from .converting import SourceModel
from .core import Contract, Nothing

Role = Literal["data", "shape", "bundle"]
"""A shape is known before the model runs. A bundle, such as a list or a loop's inside, is no place for a cut."""
Shapes = dict[str, list[int]]


class Layer(TypedDict):
    name: str
    kind: str
    inputs: list[str]
    outputs: list[str]
    """Its tensors, by names that `output` takes."""
    role: Role


class _Hints(TypedDict, total=False):
    shapes: Shapes
    """Of the inputs and of inner float tensors, as far as the source tells."""
    examples: Shapes
    """What the model was exported with."""
    switches: dict[str, int]
    """Inputs that pick a branch, each with the value that it is compared with."""


class Outline(_Hints):
    inputs: list[str]
    outputs: list[str]
    layers: list[Layer]


class Fitting(TypedDict):
    candidates: list[Shapes]


class Fitted(TypedDict):
    first: int | None


class Head(TypedDict):
    end: str
    """The kind of the last layer that computes, before any that only move or convert."""
    after: list[str]
    """The kinds of the layers between the last weights and the output."""
    probabilities: float
    """The share of its elements that are."""


class Heads(TypedDict):
    outputs: list[Head]


OUTLINE = Contract("outlines", SourceModel, Outline)
"""Each framework's module serves it."""
FIT = Contract("outlines:fit", Fitting, Fitted)
"""The first shapes with which the model runs. The IR's module serves it, and that of a source which needs a shape."""
HEADS = Contract("comparing.heads", Nothing, Heads)
