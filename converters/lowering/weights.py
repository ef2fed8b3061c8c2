"""Weights that are too small for the compiler's conversion to FP16, which has no subnormal numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..ir.api import Node
from ..runtime.streams import Array
from .convolution import TRANSPOSED
from .fusions import at_rank_five, with_constant
from .toolkit import consumers, is_real, is_settled, known, late_rule, like, older, padded_shape, scaled, settled, shape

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


@late_rule("Multiply", "Divide")
def small_factors(node: Node) -> Any:
    """The compiler folds those that follow a convolution into its weights, but not across a change of rank."""
    if len(sizes := shape(node)) != 4:
        return None
    layer, factors = node, np.ones([1, sizes[1], 1, 1])
    while (pair := with_constant(layer)) and len(consumers(pair[0])) == 1:
        if (kind := layer.get_type_name()) in ("Multiply", "Divide"):
            if math.prod(shape(pair[1])) != padded_shape(pair[1], 4)[1]:
                return None
            own = np.abs(pair[1].get_node().get_data())
            factors = factors * own if kind == "Multiply" else factors / np.maximum(own, _SMALLEST_NORMAL)
        layer = pair[0].get_node()
    if layer.get_type_name() not in ("Convolution", "GroupConvolution") or shape(layer) != sizes:
        return None
    if (weights := known(layer.input_value(1))) is None:
        return None
    rows = np.abs(weights).reshape(sizes[1], -1)
    if _loss(rows * factors.reshape(-1, 1)) <= max(_BEARABLE, 2 * _loss(rows)):
        return None
    return at_rank_five(node)
