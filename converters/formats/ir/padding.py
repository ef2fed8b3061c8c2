"""Repairs padding that the converters would get wrong. Each repair comes before their transformations."""

from __future__ import annotations

import numpy as np

from ...graphs.api import Model, Node, ops, shape_of

_TRANSPOSED = ("ConvolutionBackpropData", "GroupConvolutionBackpropData")
_NEARLY_ZERO = 1e-30


def _merges_wrongly(layer: Node) -> bool:
    if layer.get_type_name() in ("Convolution", "GroupConvolution", "AvgPool"):
        return bool(layer.get_attributes()["auto_pad"].startswith("same"))
    return layer.get_type_name() in _TRANSPOSED


def keep_apart(model: Model) -> None:
    """Pad with nearly zero, as only exact zeros are merged into a layer.

    Merged zeros replace the layer's automatic padding, or ignore a deconvolution's stride.
    """
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Pad" or node.get_attributes()["pad_mode"] != "constant":
            continue
        readers = node.output(0).get_target_inputs()
        if node.get_element_type().get_type_name() != "f32" or not any(_merges_wrongly(r.get_node()) for r in readers):
            continue
        value, before, after, *fill = node.input_values()
        tiny = ops.constant(np.float32(_NEARLY_ZERO))
        apart = ops.pad(value, before, after, "constant", ops.add(fill[0], tiny) if fill else tiny)
        apart.set_friendly_name(node.get_friendly_name())
        node.output(0).replace(apart.output(0))


def crop_as_onnx_does(model: Model) -> None:
    """Model Optimizer does not crop a ConvTranspose that has auto_pad, and crops to output_shape at the end alone."""
    for node in model.get_ordered_ops():
        if node.get_type_name() not in _TRANSPOSED:
            continue
        attributes, (value, weights, *output_shape) = node.get_attributes(), node.input_values()
        strides = np.array(attributes["strides"])
        sizes, kernel, grid = (
            np.array((shape_of(port) or [-1] * len(strides))[-len(strides) :])
            for port in (value, weights, node.output(0))
        )
        if kernel.min() < 0 or not (
            min(*sizes, *grid) >= 0 if output_shape else attributes["auto_pad"].startswith("same")
        ):
            continue
        totals = (kernel - 1) * attributes["dilations"] + 1 + (attributes["output_padding"] or 0) - strides
        totals += sizes * strides - grid if output_shape else 0
        if totals.min() < 0:
            continue
        before = totals // 2 if attributes["auto_pad"] == "same_upper" else totals - totals // 2
        node.set_arguments([value, weights])
        node.set_attribute("auto_pad", "explicit")
        node.set_attribute("pads_begin", before.tolist())
        node.set_attribute("pads_end", (totals - before).tolist())
        model.validate_nodes_and_infer_types()
