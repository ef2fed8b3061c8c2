"""What rules are written with.

A rule takes a node and returns what replaces its outputs, or None to leave it. It may use operations that another
rule lowers further. Shapes are static by the time it runs.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from openvino import passes
from openvino.utils.node_factory import NodeFactory

from ..ir.api import Model, Node, Output, ops, ov
from ..streams import Array

Rule = Callable[[Node], Any]
RULES: dict[str, list[Rule]] = {}

HALF_MAX = 65504.0
MASKED = -30000.0
"""Stands for minus infinity before a softmax, and leaves room to add a score in FP16."""


def rule(*types: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in types:
            RULES.setdefault(name, []).append(function)
        return function

    return register


@functools.cache
def _factory(opset: int) -> Any:
    return NodeFactory(f"opset{opset}")


def opset_of(node: Node) -> int:
    version = node.get_type_info().version_id
    return int(version[5:]) if version.startswith("opset") else 99


def out(value: Any) -> Output:
    return value.output(0) if isinstance(value, ov.Node) else value


def make(kind: str, opset: int, inputs: Sequence[Any], **attributes: Any) -> Node:
    """A node of an exact opset. Plain numbers and lists among the inputs become 64-bit constants."""
    values = [
        out(v) if isinstance(v, (ov.Node, ov.Output)) else out(ops.constant(np.array(v, np.int64))) for v in inputs
    ]
    return _factory(opset).create(kind, values, attributes)


def older(node: Node, opset: int, inputs: Sequence[Any] | None = None, **changes: Any) -> Node:
    """The same operation in an older opset, which takes those attributes that it knows."""
    given = node.input_values() if inputs is None else inputs
    return make(node.get_type_name(), opset, given, **{**node.get_attributes(), **changes})


def shape(value: Any) -> list[int]:
    return list(out(value).get_shape())


def is_real(value: Any) -> bool:
    return bool(out(value).get_element_type().is_real())


def known(value: Output) -> Array | None:
    """The value of a constant."""
    node = value.get_node()
    return np.array(node.get_data()).reshape(shape(value)) if node.get_type_name() == "Constant" else None


def like(value: Any, number: Any) -> Node:
    return ops.constant(np.array(number, out(value).get_element_type().to_dtype()))


def scaled(value: Any, factor: Any, offset: Any = None) -> Node:
    product = ops.multiply(value, like(value, factor))
    return product if offset is None else ops.add(product, like(value, offset))


def reshape(value: Any, sizes: Sequence[int]) -> Any:
    return value if shape(value) == list(sizes) else make("Reshape", 1, [value, list(sizes)], special_zero=False)


def transpose(value: Any, order: Sequence[int]) -> Any:
    return value if list(order) == sorted(order) else make("Transpose", 1, [value, list(order)])


def part(value: Any, axis: int, start: int, stop: int, step: int = 1) -> Any:
    rank = len(shape(value))
    if (start, stop, step) == (0, shape(value)[axis], 1):
        return value
    bounds = [
        [own if index == axis else other for index in range(rank)] for own, other in ((start, 0), (stop, 0), (step, 1))
    ]
    mask = [int(index != axis) for index in range(rank)]
    return make("StridedSlice", 1, [value, *bounds], begin_mask=mask, end_mask=mask)


def take(value: Any, axis: int, indices: Sequence[int]) -> Any:
    """Some positions along an axis: a slice where they are evenly spaced and rising, otherwise a gather."""
    steps = set(np.diff(indices).tolist()) or {1}
    if len(steps) == 1 and min(steps) > 0:
        return part(value, axis, indices[0], indices[-1] + 1, min(steps))
    return make("Gather", 1, [value, ops.constant(np.array(indices, np.int32)), axis])


def along(value: Any, axis: int, matrix: Array) -> Any:
    """Applies a linear map, given as a matrix [old size, new size], along one axis."""
    sizes = shape(value)
    if ((matrix == 1).sum(axis=0) == 1).all() and np.count_nonzero(matrix) == matrix.shape[1]:
        return take(value, axis, matrix.argmax(axis=0).tolist())
    order = [*(index for index in range(len(sizes)) if index != axis), axis]
    rows = reshape(transpose(value, order), [int(np.prod(sizes)) // sizes[axis], sizes[axis]])
    mapped = reshape(
        ops.matmul(rows, like(value, matrix), False, False), [*(sizes[i] for i in order[:-1]), matrix.shape[1]]
    )
    return transpose(mapped, np.argsort(order).tolist())


def producer(value: Output, *types: str) -> Node | None:
    node = value.get_node()
    return node if node.get_type_name() in types else None


def consumers(value: Output) -> list[Node]:
    return [port.get_node() for port in value.get_target_inputs()]


def same(first: Output, second: Output) -> bool:
    return bool(first.get_node().get_name() == second.get_node().get_name() and first.get_index() == second.get_index())


def fold_constants(model: Model) -> None:
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)


def evaluate(value: Any) -> Array | None:
    """The value of a tensor that depends on constants alone."""
    pending, seen = [out(value).get_node()], set()
    while pending:
        if (node := pending.pop()).get_type_name() == "Parameter":
            return None
        seen.add(node.get_name())
        pending += [source.get_node() for source in node.input_values() if source.get_node().get_name() not in seen]
    model = ov.Model([out(value)], []).clone()
    fold_constants(model)
    return known(model.get_results()[0].input_value(0))
