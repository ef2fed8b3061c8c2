"""Builds MediaPipe's custom operations. Their options are TFLite's C structures, and their tensors NHWC."""

from __future__ import annotations

import itertools
import struct
from typing import Any, NamedTuple

import numpy as np

from ...base.half import HALF_MAX
from ...graphs.api import Node, ops
from .graph import Graph, Operation
from .toolkit import Builder, part, real, whole

_SAME = 1
_BOUNDS = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
"""The bounds of each fused activation that clamps."""
_NUDGE = 0.1
"""An index is a float, with this added so that it survives truncation."""


class _Window(NamedTuple):
    padding: int
    stride_x: int
    stride_y: int
    width: int
    height: int
    activation: int


def _window(graph: Graph, operation: Operation, indices: int) -> _Window | None:
    """TensorFlow Addons has operations of the same names, with other options and integer indices."""
    if len(options := operation.custom_options) < 24 or not graph.tensors[indices].is_float:
        return None
    window = _Window(*struct.unpack_from("<6i", options))
    return window if min(window[:5]) > 0 else None


def transposed_convolution(graph: Graph, operation: Operation) -> Builder | None:
    if len(operation.custom_options) < 12 or len(operation.inputs) != 3:
        return None
    padding, *strides = struct.unpack_from("<3i", operation.custom_options)
    strides.reverse()
    size, kernel, made = (graph.tensors[place].shape[1:3] for place in (*operation.inputs[:2], operation.outputs[0]))
    if not len(size) == len(kernel) == len(made) == 2:
        return None
    spare = ((np.array(size) - 1) * strides + kernel - made) * (padding == _SAME)
    before, after, added = spare.clip(0) // 2, spare.clip(0) - spare.clip(0) // 2, (-spare).clip(0)

    def build(value: Any, weights: Any, bias: Any) -> list[Node]:
        planes = ops.convolution_backprop_data(
            ops.transpose(value, whole([0, 3, 1, 2])),
            ops.transpose(weights, whole([3, 0, 1, 2])),
            strides,
            pads_begin=before.tolist(),
            pads_end=after.tolist(),
            output_padding=added.tolist(),
        )
        return [ops.transpose(ops.add(planes, ops.reshape(bias, [1, -1, 1, 1], False)), whole([0, 2, 3, 1]))]

    return build


def _padded(value: Any, window: _Window) -> Node:
    sizes = ops.shape_of(value, "i32")
    strides, extent = whole([1, window.stride_y, window.stride_x, 1]), whole([1, window.height, window.width, 1])
    past_the_last_start = ops.add(ops.mod(ops.subtract(sizes, whole(1)), strides), whole(1))
    spare = ops.maximum(ops.subtract(extent, past_the_last_start), whole(0))
    before = ops.divide(spare, whole(2))
    return ops.pad(value, before, ops.subtract(spare, before), "constant", real(-HALF_MAX))


def pooling_with_argmax(graph: Graph, operation: Operation) -> Builder | None:
    """An index counts the places of its own window, row by row, and the first of equals wins."""
    if not (window := _window(graph, operation, operation.outputs[-1])):
        return None

    def taps(value: Any, axis: int, count: int, stride: int) -> list[Node]:
        return [part(value, axis, tap, tap + 1 - count or 2**31 - 1, stride) for tap in range(count)]

    def build(value: Any) -> list[Node]:
        rows = taps(_padded(value, window) if window.padding == _SAME else value, 1, window.height, window.stride_y)
        best, *others = itertools.chain(*(taps(row, 2, window.width, window.stride_x) for row in rows))
        index = ops.broadcast(real(_NUDGE), ops.shape_of(best))
        for place, tap in enumerate(others, 1):
            index, best = ops.select(ops.greater(tap, best), real(place + _NUDGE), index), ops.maximum(best, tap)
        low, high = _BOUNDS.get(window.activation, (None, None))
        return [best if low is None else ops.relu(best) if high == np.inf else ops.clamp(best, low, high), index]

    return build


def unpooling(graph: Graph, operation: Operation) -> Builder | None:
    window = _window(graph, operation, operation.inputs[-1])
    if not window or (window.stride_y, window.stride_x) != (window.height, window.width):
        return None

    def build(value: Any, indices: Any) -> list[Node]:
        places = ops.floor(indices)
        count = window.height * window.width
        taps = [ops.select(ops.equal(places, real(place)), value, real(0)) for place in range(count)]
        rows = [ops.concat(taps[first : first + window.width], 3) for first in range(0, count, window.width)]
        joined = ops.concat([ops.reshape(row, [0, 0, -1], True) for row in rows], 2)
        sizes = ops.multiply(ops.shape_of(value, "i32"), whole([1, window.height, window.width, 1]))
        return [ops.reshape(joined, sizes, False)]

    return build
