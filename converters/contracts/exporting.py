"""Sources that their own framework must load before OpenVINO can read them."""

from __future__ import annotations

from typing import Literal

from .old import OldFailure, OldToolFailed


class NotLoaded(OldToolFailed):
    library: str
    path: str


class NotExported(OldToolFailed):
    library: str


class ExportedInTraining(OldFailure):
    layer: str


class KeepsState(OldFailure):
    pass


class NestedInput(OldFailure):
    tensor: str
    kind: str  # type: ignore[assignment]


class NeverBuilt(OldFailure):
    path: str


class NotForHdf5(OldToolFailed):
    path: str


class ExportedForShape(OldFailure):
    tensor: str
    shape: list[int]
    asked: list[int]


class NeedsCode(OldFailure):
    """The model is not whole without code that its file or its repository brings or names."""

    what: Literal["lambda", "class", "function", "repository"]
    name: str


class OnlyWeights(OldFailure):
    path: str


class WeightsAbsent(OldFailure):
    architecture: str
    names: list[str]


class HubUnsupported(OldFailure):
    what: Literal["generates", "input", "module"]
    name: str
