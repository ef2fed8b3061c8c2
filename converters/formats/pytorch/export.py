"""Turns a PyTorch source into plain IR, which then takes the other options as any IR does."""

import openvino as ov
import openvino.opset13 as ops
import torch
from openvino.frontend.pytorch.utils import pt_to_ov_type_map

from ...contracts import EXPORT, Exported, Failure, SourceModel
from ...graphs.api import nodes_of
from ...runtime.protocol import failure_of
from .. import asked, failures
from ..failures import ShapeUnstated
from . import loading


def _zero_masked_rows(model: ov.Model) -> None:
    """A token that may attend to none, as padding in front of a causal model's text, is 0 in torch and NaN on a CPU."""
    for node in nodes_of(model, "ScaledDotProductAttention"):
        if node.get_input_size() > 3 and (mask := node.input_value(3)).get_element_type() == ov.Type.boolean:
            result = node.output(0)
            readers, attends = result.get_target_inputs(), ops.reduce_logical_or(mask, [-1], True)
            chosen = ops.select(attends, result, ops.constant(0, result.get_element_type()))
            for reader in readers:
                reader.replace_source_output(chosen.output(0))


@EXPORT.serve
def run(request: SourceModel) -> Exported:
    graph = loading.load(request)
    cuts, inputs = asked.cuts_by_name(request["params"], list(graph.inputs)), []
    for name, shape in loading.shapes(graph, request).items():
        if shape is None:
            raise ShapeUnstated(name)
        stated = cuts[name]["type"] if name in cuts else None
        kind = getattr(ov.Type, stated.lower()) if stated else pt_to_ov_type_map[str(graph.inputs[name].dtype)]
        inputs.append((ov.PartialShape(shape), kind))
    try:
        with torch.no_grad():
            model = ov.convert_model(graph.convertible(), input=inputs)
    except Failure:
        raise
    except Exception as error:
        raise failures.of_converter(failure_of(error), error) from error
    _zero_masked_rows(model)
    for port in (port for node in model.get_ordered_ops() for port in node.outputs()):
        port.get_tensor().set_names(port.get_names() - {*graph.inputs, *graph.outputs})
    for name, port in zip(graph.inputs, model.inputs):
        port.get_node().set_friendly_name(name)
        port.get_tensor().set_names({name})
    for name, port in zip(graph.outputs, model.outputs):
        port.get_node().set_friendly_name(name)
        # Both ends get both names, or OpenVINO loses one where a result is an input, or is given twice.
        source = port.get_node().input_value(0)
        port.get_tensor().add_names({name, *(source.get_names() & graph.inputs.keys())})
        source.get_tensor().add_names({name})
    ov.serialize(model, "out/model.xml", "out/model.bin")
    return {"form": {"framework": "pytorch", "path": "model.xml", "ends": {}}}
