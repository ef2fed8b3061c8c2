"""Every rule. Where several take one type of operation, those of an earlier module are tried first."""

from . import (
    antialias,
    control,
    convolution,
    detection,
    elementwise,
    fusions,
    integers,
    masks,
    movement,
    normalisation,
    orders,
    products,
    recurrent,
    suppression,
    weights,
    windows,
)
from .toolkit import RULES

__all__ = ["RULES"]
_MODULES = (
    antialias,
    control,
    convolution,
    detection,
    elementwise,
    fusions,
    integers,
    masks,
    movement,
    normalisation,
    orders,
    products,
    recurrent,
    suppression,
    weights,
    windows,
)
