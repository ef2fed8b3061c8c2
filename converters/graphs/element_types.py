"""Replaces element types that a device lacks."""

from typing import Any

import numpy as np

from .api import Model, Node, nodes_of, ops, ov, redirect


def _replace(old: Node, new: Node) -> None:
    new.set_friendly_name(old.get_friendly_name())
    redirect(old.output(0), new)
    new.output(0).get_tensor().add_names(old.output(0).get_names())


def decompress(model: Model) -> None:
    """Turn weights that are stored in FP16 into FP32. Constant folding would leave them alone."""
    for node in nodes_of(model, "Convert"):
        source = node.input_value(0).get_node()
        if source.get_type_name() == "Constant" and source.get_element_type() == ov.Type.f16:
            _replace(
                node, ops.constant(source.get_data().astype(node.get_element_type().to_dtype()).reshape(node.shape))
            )


def retype(model: Model, types: dict[str, Any]) -> None:
    """Give constants and conversions other types, by type name. The operations that read them follow."""
    for node in nodes_of(model, "Constant", "Convert"):
        if new := types.get(node.get_element_type().get_type_name()):
            if node.get_type_name() == "Convert":
                _replace(node, ops.convert(node.input_value(0), new))
            elif node.get_element_type().bitwidth >= 8:
                _replace(node, ops.constant(np.array(node.get_data(), new).reshape(node.shape)))
