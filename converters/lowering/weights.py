"""Weights that are too small for the compiler's conversion to FP16, which has no subnormal numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir.api import Node
from ..runtime.streams import Array
from .convolution import TRANSPOSED
from .toolkit import is_real, is_settled, known, late_rule, like, older, scaled, settled

_SMALLEST_NORMAL = 2.0**-14
_BEARABLE = 2.0**-10
"""A share of the weights' norm, a few times what rounding them costs."""
_MOST_DOUBLINGS = 8


def _loss(sizes: Array) -> float:
    small = sizes[sizes < _SMALLEST_NORMAL]
    return float(np.linalg.norm(np.minimum(small, _SMALLEST_NORMAL - small)) / (np.linalg.norm(sizes) or 1))


@late_rule("Convolution", "GroupConvolution", *TRANSPOSED, "MatMul")
def small_weights(node: Node) -> Any:
    """They come from folding in a division, as of pixels by 255. Some of it is given back to the input."""
    value, given, *rest = node.input_values()
    if is_settled(node) or not is_real(node) or (weights := known(given)) is None:
        return None
    sizes = np.abs(weights).reshape(-1)
    if _loss(sizes) <= _BEARABLE:
        settled(node)
        return None
    factors = (2.0**doublings for doublings in range(1, _MOST_DOUBLINGS + 1))
    if not (factor := next((own for own in factors if _loss(sizes * own) <= _BEARABLE / 4), 0)):
        return None
    return older(node, 1, [scaled(value, 1 / factor), like(value, weights * factor), *rest])
