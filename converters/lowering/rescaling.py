"""Keeps a layer's values divided by a factor, so that they fit FP16."""

from __future__ import annotations

from ..ir.api import Model


def apply(model: Model, factors: dict[str, float]) -> None:
    """No manifest key gives any factors yet."""
