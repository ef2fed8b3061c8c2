"""Defines the quantisers of QONNX, with which Brevitas and QKeras export networks of a few bits."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper

from .contracts import OF_OPENVINO
from .editing import Definition, Editor, replace_nodes


def _bipolar(edit: Editor, node: Any, _: dict[str, Any]) -> Any:
    x, scale = node.input[:2]
    return [edit.Where(edit.Less(x, edit.constant(0, np.float32)), edit.Neg(scale), scale)]


def _integers(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    (x, scale, zero, width), signed, narrow = node.input, attributes.get("signed", 1), attributes.get("narrow", 0)
    if (bits := edit.value(width)) is None or bits.size != 1 or attributes.get("rounding_mode", b"ROUND") != b"ROUND":
        return None
    if signed and bits.item() == 1:
        return _bipolar(edit, node, attributes)
    levels = 2 ** int(bits.item()) - narrow
    least = -(2 ** (int(bits.item()) - 1)) + narrow if signed else 0
    low, high = (edit.Mul(edit.Sub(edit.constant(end, np.float32), zero), scale) for end in (least, least + levels - 1))
    result = edit.FakeQuantize(x, low, high, low, high, levels=levels)
    edit.made[-1].domain = OF_OPENVINO
    return [result]


_DEFINITIONS: dict[str, Definition] = {"BipolarQuant": _bipolar, "IntQuant": _integers, "Quant": _integers}


def spell_out(model: Any) -> bool:
    """Edit the model, and return whether it had such a node."""
    changed = replace_nodes(model, lambda node: _DEFINITIONS.get(node.op_type) if node.domain else None)
    model.opset_import.extend([helper.make_opsetid(OF_OPENVINO, 1)] * changed)
    return changed
