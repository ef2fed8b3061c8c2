"""Lower ONNX's antialiased Resize. The IR keeps the flag, and OpenVINO ignores it in the modes that ONNX leads to."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....graphs.api import Node
from ....runtime.streams import Array
from .making import along
from .reading import known, opset_of, shape
from .toolkit import Replacement, rule


def _centres(placing: str, size: int, count: int, scale: float) -> Array:
    """Return where each of `count` outputs lies in the input."""
    places = np.arange(count, dtype=np.float64)
    if count == 1 and placing in ("align_corners", "pytorch_half_pixel"):
        return places
    if placing == "align_corners":
        return places * (size - 1) / (size * scale - 1)
    before, after = {"asymmetric": (0, 0), "tf_half_pixel_for_nn": (0.5, 0)}.get(placing, (0.5, 0.5))
    return (places + before) / scale - after


def _matrix(attributes: dict[str, Any], size: int, count: int, scale: float) -> Array:
    """Return the resize along one axis. Its filter is widened as much as the picture shrinks, and the edges repeat."""
    centres, narrowing = _centres(attributes["coordinate_transformation_mode"], size, count, scale), min(scale, 1)
    reach = math.ceil(2 / narrowing) + 1
    places = np.arange(-reach, size + reach)
    far, a = np.abs(places[:, None] - centres) * narrowing, attributes["cube_coeff"]
    weights = np.maximum(1 - far, 0)
    if attributes["mode"] == "cubic":
        weights = np.where(far <= 1, ((a + 2) * far - a - 3) * far**2 + 1, a * (far - 1) * (far - 2) ** 2 * (far < 2))
    matrix = np.zeros((size, count))
    np.add.at(matrix, places.clip(0, size - 1), weights / weights.sum(0))
    return matrix


@rule("Interpolate")
def antialiased(node: Node) -> Replacement:
    """Interpolate(x, antialias) -> x @ matrix along each resized axis, if any axis shrinks"""
    value, attributes = node.input_value(0), node.get_attributes()
    if opset_of(node) != 11 or not attributes["antialias"] or attributes["mode"] not in ("linear_onnx", "cubic"):
        return None
    before, after, target = shape(value), shape(node), known(node.input_value(1))
    axes = known(node.input_value(2)) if node.get_input_size() > 2 else np.arange(len(before))
    if target is None or axes is None or any(attributes["pads_begin"]) or any(attributes["pads_end"]):
        return None
    by_scale = attributes["shape_calculation_mode"] == "scales"
    scales = {
        axis % len(before): goal if by_scale else goal / before[axis]
        for axis, goal in zip(axes.tolist(), target.tolist())
    }
    if min(scales.values()) >= 1:
        return None
    for axis, scale in scales.items():
        if scale != 1:
            value = along(value, axis, _matrix(attributes, before[axis], after[axis], scale))
    return value
