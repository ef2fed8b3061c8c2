"""Rounds an IR's constants as FP16 would, and leaves it in FP32."""

import numpy as np

from ..runtime.streams import Array
from .api import Model, Node, nodes_of, ops


def rounded(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(values.dtype) if values.dtype.kind == "f" else values


def bodies(node: Node) -> list[Model]:
    if node.get_type_name() == "If":
        return [node.get_function(0), node.get_function(1)]
    return [node.get_function()] if node.get_type_name() in ("Loop", "TensorIterator") else []


def round_bodies(model: Model) -> None:
    """Round only the constants inside the model's branches and loops."""
    for body in (body for node in model.get_ordered_ops() for body in bodies(node)):
        round_constants(body)


def round_constants(model: Model) -> None:
    round_bodies(model)
    for node in nodes_of(model, "Constant"):
        if node.get_element_type().get_type_name() == "f32":
            for port in node.output(0).get_target_inputs():
                port.replace_source_output(ops.constant(rounded(node.get_data()).reshape(node.shape)).output(0))
