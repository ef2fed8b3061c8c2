"""Rules are written with these functions.

A rule takes a node and returns what replaces its outputs, or None to leave it. It may use operations that another rule
lowers further. Shapes are static by the time it runs. A late rule waits until no other matches, so it neither hides a
pattern from those nor meets an operation that they would replace. rules.py has the order among them.

A rule's docstring opens with its formula, `before -> after`. A number after a type, as in `Gather-8`, is its opset.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable, Union

import numpy as np
from openvino import passes
from openvino.utils.node_factory import NodeFactory

from ....graphs.api import Model, Node, Output, Value, ops, ov
from ....runtime.streams import Array

Replacement = Union[Value, list[Value], list[Node], list[Output], None]
Rule = Callable[[Node], Replacement]
DEFINED: list[tuple[str, Rule]] = []
"""Each rule with a type of operation that it takes, which has `LATE` in front of it for a late rule."""
LATE = "late "
_SETTLED: set[str] = set()

MASKED = -30000.0
"""The score that stands for minus infinity before a softmax, and leaves room to add another in FP16."""
NEARLY_ZERO = 1e-30
"""A number that is zero on the device. The compiler does not merge padding of this value into the next layer."""


def rule(*types: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        DEFINED.extend((kind, function) for kind in types)
        return function

    return register


def late_rule(*types: str) -> Callable[[Rule], Rule]:
    return rule(*(LATE + name for name in types))


def settled(node: Node) -> Node:
    """Mark a node that the rule which makes it would otherwise match again."""
    _SETTLED.add(node.get_name())
    return node


def is_settled(node: Node) -> bool:
    return node.get_name() in _SETTLED


@functools.cache
def _factory(opset: int) -> Any:
    return NodeFactory(f"opset{opset}")


def opset_of(node: Node) -> int:
    version = node.get_type_info().version_id
    return int(version[5:]) if version.startswith("opset") else 99


def out(value: Value) -> Output:
    return value.output(0) if isinstance(value, Node) else value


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


def shape(value: Value) -> list[int]:
    return list(out(value).get_shape())


def padded_shape(value: Value, rank: int) -> list[int]:
    return [1] * (rank - len(shape(value))) + shape(value)


def is_real(value: Value) -> bool:
    return bool(out(value).get_element_type().is_real())


def known(value: Output) -> Array | None:
    """Return the value of a constant."""
    node = value.get_node()
    return np.array(node.get_data()).reshape(shape(value)) if node.get_type_name() == "Constant" else None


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


def producer(value: Output, *types: str) -> Node | None:
    node = value.get_node()
    return node if node.get_type_name() in types else None


def consumers(value: Output) -> list[Node]:
    return [port.get_node() for port in value.get_target_inputs()]


def shared(value: Output, role: str, build: Callable[[], Node]) -> Output:
    """Return what `build` makes of a tensor, made once for all the layers that need it."""
    node = next((user for user in consumers(value) if role in user.get_rt_info()), None) or build()
    node.get_rt_info()[role] = "yes"
    return out(node)


def same(first: Output, second: Output) -> bool:
    return bool(first.get_node().get_name() == second.get_node().get_name() and first.get_index() == second.get_index())


def fold_constants(model: Model) -> None:
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)


def evaluate(value: Value) -> Array | None:
    """Return the value of a tensor that depends on constants alone."""
    pending, seen = [out(value).get_node()], set()
    while pending:
        if (node := pending.pop()).get_type_name() == "Parameter":
            return None
        seen.add(node.get_name())
        pending += [source.get_node() for source in node.input_values() if source.get_node().get_name() not in seen]
    model = ov.Model([out(value)], []).clone()
    fold_constants(model)
    return known(model.get_results()[0].input_value(0))
