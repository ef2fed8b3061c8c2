"""The little that differs between OpenVINO 2024.4 and today, and names for element types."""

from __future__ import annotations

from typing import Any

import openvino as ov

try:
    from openvino import opset13 as ops
except ImportError:
    from openvino.runtime import opset13 as ops

__all__ = ["Model", "Node", "Output", "element_type", "ops", "ov", "shape_of", "type_name"]

Model = Any
Node = Any
Output = Any

_NAMES = {"f64": "FP64", "f32": "FP32", "f16": "FP16", "boolean": "BOOL"}


def type_name(output: Output) -> str:
    name = str(output.get_element_type().get_type_name())
    return _NAMES.get(name, name.upper())


def element_type(name: str) -> Any:
    return getattr(ov.Type, {ours: theirs for theirs, ours in _NAMES.items()}.get(name, name.lower()))


def shape_of(output: Output) -> list[int] | None:
    """-1 for a dynamic axis; None for a dynamic rank."""
    shape = output.get_partial_shape()
    return None if shape.rank.is_dynamic else [size.get_length() if size.is_static else -1 for size in shape]
