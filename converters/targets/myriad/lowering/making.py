"""Makes the nodes that a rule puts in place of others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from openvino.utils.node_factory import NodeFactory

from ....graphs.api import Node, Output, Value, ops
from ....runtime.streams import Array
from .reading import consumers, out, shape
from .toolkit import settled

MASKED = -30000.0
"""The score that stands for minus infinity before a softmax, and leaves room to add another in FP16."""
NEARLY_ZERO = 1e-30
"""A number that is zero on the device. The compiler does not merge padding of this value into the next layer."""


@functools.cache
def _factory(opset: int) -> Any:
    return NodeFactory(f"opset{opset}")


def make(kind: str, opset: int, inputs: Sequence[Any], **attributes: Any) -> Node:
    """Return a node of an exact opset. Plain numbers and lists among the inputs become 64-bit constants."""
    values = [
        out(value) if isinstance(value, (Node, Output)) else out(ops.constant(np.array(value, np.int64)))
        for value in inputs
    ]
    node: Node = _factory(opset).create(kind, values, attributes)
    return node


def older(node: Node, opset: int, inputs: Sequence[Any] | None = None, **changes: Any) -> Node:
    """Return the same operation in an older opset, which takes those attributes that it knows."""
    values = node.input_values() if inputs is None else inputs
    return make(node.get_type_name(), opset, values, **{**node.get_attributes(), **changes})


def like(value: Value, number: Any) -> Node:
    return ops.constant(np.array(number, out(value).get_element_type().to_dtype()))


def scaled(value: Value, factor: Any, offset: Any = None) -> Node:
    product = ops.multiply(value, like(value, factor))
    return product if offset is None else ops.add(product, like(value, offset))


def reshape(value: Value, sizes: Sequence[int]) -> Value:
    return value if shape(value) == list(sizes) else make("Reshape", 1, [value, list(sizes)], special_zero=False)


def transpose(value: Value, order: Sequence[int]) -> Value:
    return value if list(order) == sorted(order) else make("Transpose", 1, [value, list(order)])


def swap_last(value: Value) -> Value:
    rank = len(shape(value))
    return transpose(value, [*range(rank - 2), rank - 1, rank - 2])


def sliced(value: Value, ranges: dict[int, range]) -> Value:
    """Return some positions along each of these axes."""
    sizes = shape(value)
    ranges = {axis % len(sizes): kept for axis, kept in ranges.items() if kept != range(sizes[axis])}
    if not ranges:
        return value
    ranges = {axis: kept if len(kept) > 1 else range(kept[0], kept[0] + 1) for axis, kept in ranges.items()}
    # At rank 4 and without steps it is a view. A stage is right only at a rank that has a single memory order.
    rank = 5 if any(kept.step != 1 for kept in ranges.values()) else 4
    added = rank - len(sizes) if len(sizes) in (3, 4) else 0
    every = [ranges.get(axis) for axis in range(-added, len(sizes))]
    starts, steps = [kept.start if kept else 0 for kept in every], [kept.step if kept else 1 for kept in every]
    stops = [max(kept[-1] + (1 if kept.step > 0 else -1), 0) if kept else 0 for kept in every]
    masks = {
        "begin_mask": [int(not kept) for kept in every],
        "end_mask": [int(not kept or (kept.step < 0 and kept[-1] == 0)) for kept in every],
    }
    result = make("StridedSlice", 1, [reshape(value, [1] * added + sizes), starts, stops, steps], **masks)
    return reshape(settled(result), shape(result)[added:])


def part(value: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
    return sliced(value, {axis: range(shape(value)[axis])[start:stop:step]})


def take(value: Value, axis: int, indices: Sequence[int]) -> Value:
    """Return some positions along an axis: a slice where they are evenly spaced and rising, otherwise a gather."""
    steps = set(np.diff(indices).tolist()) or {1}
    if len(steps) == 1 and min(steps) > 0:
        return part(value, axis, indices[0], indices[-1] + 1, min(steps))
    return make("Gather", 1, [value, ops.constant(np.array(indices, np.int32)), axis])


def along(value: Value, axis: int, matrix: Array) -> Value:
    """Apply a linear map, given as a matrix [old size, new size], along one axis."""
    sizes = shape(value)
    if ((matrix == 1).sum(axis=0) == 1).all() and np.count_nonzero(matrix) == matrix.shape[1]:
        return take(value, axis, matrix.argmax(axis=0).tolist())
    order = [*(index for index in range(len(sizes)) if index != axis), axis]
    rows = reshape(transpose(value, order), [int(np.prod(sizes)) // sizes[axis], sizes[axis]])
    mapped = reshape(
        ops.matmul(rows, like(value, matrix), False, False), [*(sizes[index] for index in order[:-1]), matrix.shape[1]]
    )
    return transpose(mapped, np.argsort(order).tolist())


def shared(value: Output, role: str, build: Callable[[], Node]) -> Output:
    """Return what `build` makes of a tensor, made once for all the layers that need it."""
    node = next((user for user in consumers(value) if role in user.get_rt_info()), None) or build()
    node.get_rt_info()[role] = "yes"
    return out(node)
