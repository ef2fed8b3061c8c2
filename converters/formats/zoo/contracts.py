"""Declares the action that builds a model of the Open Model Zoo from its code."""

from __future__ import annotations

from typing import Any, TypedDict

from ...contracts import Contract, Nothing


class ZooBuilding(TypedDict):
    """The downloads are in in/dl, and the zoo's own scripts in in/config."""

    edits: dict[str, list[dict[str, Any]]]
    script: str | None
    arguments: list[str]
    """The arguments of the export to ONNX."""
    made: str


ZOO_BUILD = Contract("formats.zoo.build", ZooBuilding, Nothing)
"""The action writes model.onnx, model.pb or saved/."""
