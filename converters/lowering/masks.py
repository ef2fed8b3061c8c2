"""Attention, its masks, and the tests for values that are not finite."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir.api import Node, ops, ov
from .toolkit import HALF_MAX, MASKED, consumers, is_real, like, make, producer, rule, same, scaled, shape


@rule("Constant")
def huge_constant(node: Node) -> Any:
    """Attention masks hold -3.4e38, which FP16 would turn into an infinity, and then into NaN.

    In an IR with FP16 weights it is clamped to -65504, and overflows as soon as a score is added.
    """
    if not is_real(node) or not (values := node.get_data()).size or values.min() > -HALF_MAX or values.max() > HALF_MAX:
        return None
    if not (masked := (values.astype(np.float32) <= -1e8) | (values == -HALF_MAX)).any():
        return None
    if any(user.get_type_name() in ("Result", "Equal", "Pad") for user in consumers(node.output(0))):
        return None
    return like(node, np.where(masked, MASKED, values).reshape(shape(node)))


@rule("Select")
def nan_guard(node: Node) -> Any:
    """Attention guards its softmax against rows that are all masked. With finite masks there is no NaN to catch."""
    condition, _, otherwise = node.input_values()
    test = producer(condition, "IsNaN")
    return otherwise if test and same(test.input_value(0), otherwise) and producer(otherwise, "Softmax") else None


@rule("IsNaN")
def is_nan(node: Node) -> Any:
    value = node.input_value(0)
    if producer(value, "Softmax") and all(user.get_type_name() == "Select" for user in consumers(node.output(0))):
        return None  # `nan_guard` removes it.
    return ops.not_equal(value, value)


@rule("IsInf")
def is_infinite(node: Node) -> Any:
    value, attributes = node.input_value(0), node.get_attributes()
    signs = [sign for sign, name in ((1, "detect_positive"), (-1, "detect_negative")) if attributes[name]]
    tests = [ops.equal(value, like(value, sign * np.inf)) for sign in signs]
    return (
        ops.logical_or(*tests) if len(tests) == 2 else tests[0] if tests else ops.constant(np.zeros(shape(value), bool))
    )


@rule("IsFinite")
def is_finite(node: Node) -> Any:
    return ops.less(ops.absolute(node.input_value(0)), like(node.input_value(0), np.inf))


@rule("ScaledDotProductAttention")
def attention(node: Node) -> Any:
    query, key, value, *optional = node.input_values()
    if len(optional) > 2:
        return None
    query = ops.multiply(query, optional[1]) if len(optional) > 1 else scaled(query, shape(query)[-1] ** -0.5)
    scores = ops.matmul(query, key, False, True)
    if node.get_attributes()["causal"]:
        scores = ops.add(scores, like(scores, np.triu(np.full(shape(scores)[-2:], MASKED), 1)))
    elif optional and optional[0].get_element_type() == ov.Type.boolean:
        scores = ops.add(scores, ops.select(optional[0], like(scores, 0), like(scores, MASKED)))
    elif optional and shape(optional[0]):
        scores = ops.add(scores, ops.maximum(optional[0], like(scores, MASKED)))
    return ops.matmul(make("Softmax", 1, [scores], axis=len(shape(scores)) - 1), value, False, False)
