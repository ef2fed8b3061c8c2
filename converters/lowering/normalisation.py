"""Softmax, normalisation and reduction."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..ir.api import Node, Output, ops, ov
from .toolkit import along, is_real, known, like, make, opset_of, part, producer, reshape, rule, same, shape, transpose


@rule("Softmax")
def softmax(node: Node) -> Any:
    value = node.input_value(0)
    return (
        make("Softmax", 1, [value], axis=node.get_attributes()["axis"] % len(shape(value)))
        if opset_of(node) > 1
        else None
    )


def _axes(node: Node) -> list[int] | None:
    axes = known(node.input_value(1))
    return None if axes is None else sorted({int(axis) % max(len(shape(node.input_value(0))), 1) for axis in axes.flat})


def _normalised(value: Any, rows: int, epsilon: float, variance: bool = True) -> Any:
    """Each of `rows` equal parts at zero mean and unit variance. The plugin's MVN needs rank 3 or 4."""
    table = reshape(value, [1, rows, math.prod(shape(value)) // rows])
    result = make("MVN", 6, [table, [2]], eps=epsilon, normalize_variance=variance, eps_mode="inside_sqrt")
    return reshape(result, shape(value))


@rule("MVN")
def mvn(node: Node) -> Any:
    if opset_of(node) < 6 or (axes := _axes(node)) is None:
        return None
    value, attributes = node.input_value(0), node.get_attributes()
    sizes, inside = shape(value), attributes["eps_mode"].lower() == "inside_sqrt"
    if inside and len(sizes) == 3 and np.array_equal(node.input_value(1).get_node().get_data().reshape(-1), [2]):
        return None
    if inside:
        order = [*(axis for axis in range(len(sizes)) if axis not in axes), *axes]
        rows = math.prod(sizes[axis] for axis in order[: -len(axes)])
        result = _normalised(transpose(value, order), rows, attributes["eps"], attributes["normalize_variance"])
        return transpose(result, np.argsort(order).tolist())
    centred = ops.subtract(value, ops.reduce_mean(value, axes, True))
    deviation = ops.add(
        ops.sqrt(ops.reduce_mean(ops.multiply(centred, centred), axes, True)), like(value, attributes["eps"])
    )
    return ops.divide(centred, deviation) if attributes["normalize_variance"] else centred


def _number(value: Output) -> float | None:
    constant = known(value)
    return float(constant.flat[0]) if constant is not None and constant.size == 1 else None


def _square_of(value: Output) -> Output | None:
    if (power := producer(value, "Power")) and _number(power.input_value(1)) == 2:
        return power.input_value(0)
    product = producer(value, "Multiply")
    return product.input_value(0) if product and same(*product.input_values()) else None


def _deviation_of(value: Output) -> tuple[Output, list[int] | None, float] | None:
    """Recognises sqrt(mean(x * x) + epsilon), and gives x, the axes and epsilon."""
    root = producer(value, "Sqrt")
    total = root and producer(root.input_value(0), "Add")
    mean = producer(total.input_value(0), "ReduceMean") if total else None
    if not total or not mean or (epsilon := _number(total.input_value(1))) is None:
        return None
    squared = _square_of(mean.input_value(0))
    return None if squared is None else (squared, _axes(mean), epsilon)


@rule("Divide")
def layer_norm(node: Node) -> Any:
    """Spelt out, a LayerNorm squares its input past FP16's range and loses its epsilon. MVN sums in FP32."""
    centred, divisor = node.input_values()
    difference, deviation = producer(centred, "Subtract"), _deviation_of(divisor)
    mean = producer(difference.input_value(1), "ReduceMean") if difference else None
    if not (difference and mean and deviation and same(deviation[0], centred) and _axes(mean) == deviation[1]):
        return None
    if not same(mean.input_value(0), difference.input_value(0)) or not mean.get_attributes()["keep_dims"]:
        return None
    inputs = [difference.input_value(0), deviation[1]]
    return make("MVN", 6, inputs, eps=deviation[2], normalize_variance=True, eps_mode="inside_sqrt")


@rule("GroupNormalization")
def group_norm(node: Node) -> Any:
    (value, gain, bias), attributes = node.input_values(), node.get_attributes()
    sizes = shape(value)
    result = _normalised(value, sizes[0] * attributes["num_groups"], attributes["epsilon"])
    per_channel = [1, sizes[1], *[1] * (len(sizes) - 2)]
    return ops.add(ops.multiply(result, reshape(gain, per_channel)), reshape(bias, per_channel))


@rule("BatchNormInference")
def batch_norm(node: Node) -> Any:
    if opset_of(node) < 5:
        return None
    value, *statistics = node.input_values()
    gain, bias, mean, variance = (
        reshape(item, [1, shape(value)[1], *[1] * (len(shape(value)) - 2)]) for item in statistics
    )
    factor = ops.divide(gain, ops.sqrt(ops.add(variance, like(value, node.get_attributes()["epsilon"]))))
    return ops.add(ops.multiply(value, factor), ops.subtract(bias, ops.multiply(mean, factor)))


@rule("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceLogicalAnd", "ReduceLogicalOr")
def reduce_over_nothing(node: Node) -> Any:
    value = node.input_value(0)
    return reshape(value, shape(node)) if math.prod(shape(value)) == math.prod(shape(node)) else None


@rule("ReduceProd")
def reduce_product(node: Node) -> Any:
    value, axes = node.input_value(0), _axes(node)
    if axes is None:
        return None
    for axis in axes:
        while (size := shape(value)[axis]) > 1:
            halves = ops.multiply(part(value, axis, 0, size // 2), part(value, axis, size // 2, size // 2 * 2))
            value = ops.concat([halves, part(value, axis, size - 1, size)], axis) if size % 2 else halves
    return reshape(value, shape(node))


@rule("ReduceLogicalOr")
def reduce_any(node: Node) -> Any:
    value, axes = node.input_values()
    return ops.logical_not(ops.reduce_logical_and(ops.logical_not(value), axes, node.get_attributes()["keep_dims"]))


@rule("CumSum")
def cumulative_sum(node: Node) -> Any:
    value, attributes = node.input_value(0), node.get_attributes()
    axes = _axes(node) if node.get_input_size() > 1 else [0]
    if axes is None:
        return None
    size = shape(value)[axes[0]]
    matrix = np.triu(np.ones((size, size)), int(attributes["exclusive"]))
    matrix = matrix.T if attributes["reverse"] else matrix
    if is_real(value):
        return along(value, axes[0], matrix)
    if attributes["exclusive"] or attributes["reverse"] or value.get_element_type() == ov.Type.boolean:
        return None

    def add_shifted(total: Any, distance: int) -> Any:  # Integers would not survive a product in FP16.
        zeros = like(total, np.zeros([distance if axis == axes[0] else n for axis, n in enumerate(shape(total))]))
        return ops.add(total, ops.concat([zeros, part(total, axes[0], 0, size - distance)], axes[0]))

    return functools.reduce(add_shifted, [1 << power for power in range((size - 1).bit_length())], value)
