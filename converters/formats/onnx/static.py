"""Defines the layers of integers that OpenVINO misreads or lacks, as layers of floats between quantisers.

ONNX Runtime's quantiser writes these in its QOperator format.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from .editing import Definition, Editor


def _by_channel(edit: Editor, weights: str, scale: str, zero: str, behind: int) -> str:
    """Return weights as floats. The axis that has a scale for each place has this many axes behind it."""
    shape = edit.constant([-1, *[1] * behind])
    levels, zeros = (edit.Cast(value, to=TensorProto.FLOAT) for value in (weights, zero))
    return edit.Mul(edit.Sub(levels, edit.Reshape(zeros, shape)), edit.Reshape(scale, shape))


def _bias(edit: Editor, bias: str, *scales: str) -> str:
    return edit.Mul(edit.Cast(bias, to=TensorProto.FLOAT), edit.Mul(*scales))


def _convolution(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    x, x_scale, x_zero, weights, scale, zero, y_scale, y_zero, bias = [*node.input, ""][:9]
    if (edit.shape(scale) or [1]) == [1] or not (sizes := edit.shape(weights)) or node.domain:
        return None
    operands = [edit.DequantizeLinear(x, x_scale, x_zero), _by_channel(edit, weights, scale, zero, len(sizes) - 1)]
    operands += [_bias(edit, bias, x_scale, scale)] if bias else []
    return [edit.QuantizeLinear(edit.Conv(*operands, **attributes), y_scale, y_zero)]


def _product(edit: Editor, node: Any, _: dict[str, Any]) -> Any:
    if len(sizes := edit.shape(node.input[4]) or []) != 1 or sizes == [1]:
        return None
    weights, scale, zero = node.input[3:6]
    product = edit.MatMul(edit.DequantizeLinear(*node.input[:3]), _by_channel(edit, weights, scale, zero, 0))
    return [edit.QuantizeLinear(product, *node.input[6:])]


def _dense(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    x, x_scale, x_zero, weights, scale, zero, bias, y_scale, y_zero = [*node.input, *[""] * 9][:9]
    rows = edit.DequantizeLinear(x, x_scale, x_zero)
    matrix = _by_channel(edit, edit.Transpose(weights) if attributes.get("transB") else weights, scale, zero, 0)
    total = edit.MatMul(edit.Transpose(rows) if attributes.get("transA") else rows, matrix)
    total = edit.Add(total, _bias(edit, bias, x_scale, scale)) if bias else total
    total = edit.Mul(total, edit.constant(attributes.get("alpha", 1), np.float32))
    return [edit.QuantizeLinear(total, y_scale, y_zero) if y_scale else total]


def _between_quantisers(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    """Each operand has its scale and its zero behind it, and those of the result come last, or for a Concat first."""
    if attributes.pop("channels_last", 0):
        return None
    attributes.pop("opset", None)  # For a softmax, the quantiser notes the model's own.
    names = [*node.input[2:], *node.input[:2]] if node.op_type == "QLinearConcat" else node.input
    *operands, result = (names[place : place + 3] for place in range(0, len(names), 3))
    real = edit.add(node.op_type.removeprefix("QLinear"), *(edit.DequantizeLinear(*o) for o in operands), **attributes)
    return [edit.QuantizeLinear(real, *result)]


_PLAIN = "Add AveragePool Concat GlobalAveragePool LeakyRelu Mul Sigmoid Softmax".split()
DEFINITIONS: dict[str, Definition] = {"QGemm": _dense, "QLinearConv": _convolution, "QLinearMatMul": _product}
DEFINITIONS.update((f"QLinear{kind}", _between_quantisers) for kind in _PLAIN)
