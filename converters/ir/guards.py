"""Both converters end in OpenVINO's transformations, so both need the same repairs before those."""

from __future__ import annotations

from . import padding, slices
from .api import Model


def before_transformations(model: Model) -> None:
    padding.keep_apart(model)
    slices.keep_before_gathers(model)
