"""Makes the repairs that both converters need before OpenVINO's transformations, in which both end."""

from __future__ import annotations

from ...graphs.api import Model, ops
from . import padding, slices


def _spell_out_shared_magnitudes(model: Model) -> None:
    """OpenVINO moves an Abs to the inputs of a concatenation before it, although others may read that too."""
    for node in (node for node in model.get_ordered_ops() if node.get_type_name() == "Abs"):
        value = node.input_value(0)
        shared = value.get_node().get_type_name() == "Concat" and len(value.get_target_inputs()) > 1
        if shared and value.get_element_type().is_signed():
            magnitude = ops.maximum(value, ops.negative(value))
            magnitude.set_friendly_name(node.get_friendly_name())
            node.output(0).replace(magnitude.output(0))


def before_transformations(model: Model) -> None:
    padding.keep_apart(model)
    slices.keep_before_gathers(model)
    _spell_out_shared_magnitudes(model)
