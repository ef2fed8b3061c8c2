"""Turns dynamically quantised layers back into layers of floats, with the weights that their integers stand for.

ONNX Runtime rounds each layer's input to a byte only for speed. The sums of those integers pass FP16's range, and their
noise would hide a fault, so neither an artifact nor the reference keeps that rounding.
"""

from __future__ import annotations

from typing import Any

from onnx import TensorProto

from .editing import Definition, Editor, replace_nodes

_IN_FLOATS = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}


def _real(edit: Editor, value: str, scale: str, zero: str) -> str:
    """Return the floats that some integers stand for, which are the originals where they were made as it ran."""
    if (rounding := edit.writer(value, "DynamicQuantizeLinear")) and list(rounding.output[1:]) == [scale, zero]:
        return str(rounding.input[0])
    levels = edit.Cast(value, to=TensorProto.FLOAT)
    return edit.Mul(edit.Sub(levels, edit.Cast(zero, to=TensorProto.FLOAT)) if zero else levels, scale)


def _inputs(node: Any, count: int) -> list[str]:
    return [*node.input, *[""] * count][:count]


def _without_bias(edit: Editor, sums: str) -> tuple[str, str]:
    """Return the sums and their bias as floats, if an early quantiser added Reshape(Cast(Floor(bias / scales)))."""
    added = edit.writer(sums, "Add")
    shaped = step = added and edit.writer(added.input[1], "Reshape")
    for kind in ("Cast", "Floor", "Div"):
        step = step and edit.writer(step.input[0], kind)
    return (added.input[0], edit.Reshape(step.input[0], shaped.input[1])) if step else (sums, "")


def _rescaled(edit: Editor, node: Any, _: dict[str, Any]) -> Any:
    """Cast(MatMulInteger(q(x), w)) * (scale of x * scale of w) -> MatMul(x, w * scale of w), and so for ConvInteger"""
    for sums, factor in (node.input, node.input[::-1]):
        cast, scales = edit.writer(sums, "Cast"), edit.writer(factor, "Mul")
        total, bias = _without_bias(edit, cast.input[0]) if cast else ("", "")
        layer = edit.writer(total, *_IN_FLOATS)
        rounding = layer and edit.writer(layer.input[0], "DynamicQuantizeLinear")
        if not (rounding and scales and rounding.output[1] in scales.input):
            continue
        x, weights, x_zero, zero = _inputs(layer, 4)
        scale = scales.input[1 - list(scales.input).index(rounding.output[1])]
        if layer.op_type == "ConvInteger" and (edit.shape(scale) or [1]) != [1]:
            return None
        operands = _real(edit, x, rounding.output[1], x_zero), _real(edit, weights, scale, zero)
        result = edit.add(_IN_FLOATS[layer.op_type], *operands)
        edit.made[-1].attribute.extend(layer.attribute)
        return _biased(edit, result, bias)
    return None


def _biased(edit: Editor, product: str, bias: str) -> list[str]:
    return [edit.Add(product, bias) if bias else product]


def _fused_product(edit: Editor, node: Any, _: dict[str, Any]) -> Any:
    x, weights, scale, zero, bias = _inputs(node, 5)
    return _biased(edit, edit.MatMul(x, _real(edit, weights, scale, zero)), bias)


def _product_to_floats(edit: Editor, node: Any, _: dict[str, Any]) -> Any:
    x, weights, x_scale, scale, x_zero, zero, bias = _inputs(node, 7)
    return _biased(edit, edit.MatMul(_real(edit, x, x_scale, x_zero), _real(edit, weights, scale, zero)), bias)


def _lstm(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    """Its weights are [directions, inputs, gates], and each scale is for a direction or for its gates."""
    x, driving, recurrent, *others = _inputs(node, 12)

    def matrix(value: str, scale: str, zero: str) -> str:
        shape = edit.constant([0, 1, -1])
        return edit.Transpose(_real(edit, value, *(edit.Reshape(n, shape) for n in (scale, zero))), perm=[0, 2, 1])

    edit.LSTM(x, matrix(driving, *others[5:7]), matrix(recurrent, *others[7:]), *others[:5], **attributes)
    edit.made[-1].output[:] = node.output
    return node.output


def _attention(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    x, weights, bias, x_scale, scale, mask, x_zero, zero, past = _inputs(node, 9)
    if past or len(node.output) > 1:
        return None
    operands = _real(edit, x, x_scale, x_zero), _real(edit, weights, scale, zero), bias, *filter(None, [mask])
    result = edit.Attention(*operands, **attributes)
    edit.made[-1].domain = node.domain
    return [result]


_DEFINITIONS: dict[tuple[str, str], Definition] = {
    ("", "Mul"): _rescaled,
    ("com.microsoft", "DynamicQuantizeLSTM"): _lstm,
    ("com.microsoft", "DynamicQuantizeMatMul"): _fused_product,
    ("com.microsoft", "MatMulIntegerToFloat"): _product_to_floats,
    ("com.microsoft", "QAttention"): _attention,
}


def to_floats(model: Any) -> bool:
    """Edit the model, and return whether it had such a layer."""
    return replace_nodes(model, lambda node: _DEFINITIONS.get((node.domain.replace("ai.onnx", ""), node.op_type)))
