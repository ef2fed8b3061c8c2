"""Hide the little that differs between OpenVINO 2024.4 and today, and name the element types."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Union

import openvino as ov

if TYPE_CHECKING:
    from .protocols import Input, Model, Node, Operations, Output

    ops: Operations
else:
    try:
        from openvino import Input, Model, Node, Output
        from openvino import opset13 as ops
    except ImportError:
        from openvino.runtime import Input, Model, Node, Output
        from openvino.runtime import opset13 as ops

__all__ = ["Input", "Model", "Node", "Output", "Value", "ops", "ov"]

Value = Union[Node, Output]
"""A tensor as an operation takes it: an output, or a node that has only one."""

_NAMES = {"f64": "FP64", "f32": "FP32", "f16": "FP16", "boolean": "BOOL"}


def type_name(output: Output) -> str:
    name = str(output.get_element_type().get_type_name())
    return _NAMES.get(name, name.upper())


def element_type(name: str) -> Any:
    return getattr(ov.Type, {ours: theirs for theirs, ours in _NAMES.items()}.get(name, name.lower()))


def shape_of(output: Output) -> list[int] | None:
    """Return the sizes, with -1 for a dynamic axis, or None for a dynamic rank."""
    shape = output.get_partial_shape()
    return None if shape.rank.is_dynamic else [size.get_length() if size.is_static else -1 for size in shape]


def kind_of(port: Input | Output) -> str:
    """Return the type of the node that the port belongs to."""
    return port.get_node().get_type_name()


def nodes_of(model: Model, *kinds: str) -> Iterator[Node]:
    return (node for node in model.get_ordered_ops() if node.get_type_name() in kinds)


def substitute(old: Node, new: Node) -> None:
    new.set_friendly_name(old.get_friendly_name())
    old.output(0).replace(new.output(0))


def redirect(old: Output, new: Node) -> None:
    """Make the readers of a tensor read a node instead. Unlike `substitute`, this moves no name."""
    for port in old.get_target_inputs():
        port.replace_source_output(new.output(0))
