"""Parts values that a constant has moved far from zero, such as a bias in pixels, from those that it has not."""

import numpy as np

from ...graphs.api import Output
from ...runtime.streams import Array
from .extent import Extent
from .graph import RESHAPING, Constants, static_shape

_GAP = 8
_ALIKE = 4
_DEEPEST = 16


def added(value: Output, constant: Constants, depth: int = _DEEPEST) -> Array:
    """Return what the last layers add to each element, whatever the data."""
    node, shape = value.get_node(), static_shape(value)
    kind, nothing = node.get_type_name(), np.zeros(())
    if shape is None or not depth or kind not in (*RESHAPING, "Transpose", "Add", "Multiply"):
        return nothing
    live = [operand for operand in node.input_values() if constant(operand) is None]
    if len(live) != 1:
        return nothing
    before = added(live[0], constant, depth - 1)
    if kind in RESHAPING:
        return before.reshape(shape) if before.ndim else before
    other = np.asarray(next(constant(operand) for operand in node.input_values() if operand != live[0]))
    if kind == "Transpose":
        return before.transpose(other.tolist() or None) if before.ndim else before
    return np.broadcast_to(before + other if kind == "Add" else before * other, shape)


def levels(offsets: Array, extent: Extent, within: Array) -> Array:
    """Return, for the elements `within`, how many times eightfold their offset is of what the network computes.

    Rounding errors follow the latter, so elements that are much smaller than it are not set apart.
    """
    offsets = np.where(np.isfinite(extent.highest), offsets, 0)[within]  # A mask has no size.
    alike = np.zeros(len(offsets), np.intp)
    signal = np.maximum(extent.highest[within] - offsets, offsets - extent.lowest[within]).max(initial=0)
    if not 0 < signal < np.inf or not np.isfinite(offsets).all():
        return alike
    level = (np.log(np.maximum(np.abs(offsets) / signal, 1)) / np.log(_GAP)).astype(np.intp)
    faint = extent.sizes[within][level == 0].max(initial=0) * _ALIKE < signal
    return np.asarray(level.clip(level[level > 0].min()) if faint and level.any() else level)
