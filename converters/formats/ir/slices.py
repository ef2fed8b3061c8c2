"""OpenVINO drops a Slice from the start of what a GatherElements reads, as if it changed nothing.

On the gathered axis, negative indices then count from the wrong end. On another, the shapes no longer agree.
"""

from __future__ import annotations

import numpy as np

from ...graphs.api import Model, Node, ops, shape_of


def _strided(node: Node, rank: int) -> Node:
    data, *bounds = node.input_values()
    count = len(bounds[0].get_node().get_vector())
    axes = np.ravel(bounds[3].get_node().get_data()) % rank if bounds[3:] else np.arange(count)
    places, whole = ops.constant(axes.astype(np.int64)), [int(axis not in axes) for axis in range(rank)]
    begin, end, step = (
        ops.scatter_update(ops.constant(np.full(rank, rest, np.int64)), places, ops.convert(bound, "i64"), np.int64(0))
        for bound, rest in zip(bounds, (0, 0, 1))
    )
    return ops.strided_slice(data, begin, end, step, whole, whole)


def keep_before_gathers(model: Model) -> None:
    """Turn each such Slice into a StridedSlice, which OpenVINO leaves alone."""
    for gather in model.get_ops():
        if gather.get_type_name() != "GatherElements":
            continue
        node = gather.input_value(0).get_node()
        if node.get_type_name() != "Slice" or not (shape := shape_of(node.input_value(0))):
            continue
        start_and_axes = node.input_values()[1::3]
        if all(bound.get_node().get_type_name() == "Constant" for bound in start_and_axes):
            kept = _strided(node, len(shape))
            kept.set_friendly_name(node.get_friendly_name())
            node.output(0).replace(kept.output(0))
