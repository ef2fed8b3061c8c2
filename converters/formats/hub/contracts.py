"""Declares the action that reads what a Hub model says of itself."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from ...contracts import Contract, Nothing


class HubInput(TypedDict):
    name: str
    shape: list[int]
    range: list[int] | None
    """The lowest and the highest value of an integer input."""


class Pictures(TypedDict):
    """Describes how a model's own library prepares a picture, for pixels from 0 to 255."""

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


DESCRIBE_HUB = Contract("formats.hub.model", Nothing, HubFacts)
