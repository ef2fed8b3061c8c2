"""The action that turns a PyTorch source into plain IR, which then takes the other options as any IR does."""

from __future__ import annotations

import openvino as ov
import torch
from openvino.frontend.pytorch.utils import pt_to_ov_type_map

from ..contracts import EXPORT, Exported, ShapeUnstated, SourceModel
from ..convert import failing
from . import asked, torch_loading


@EXPORT.serve
def run(options: SourceModel) -> Exported:
    graph = torch_loading.load(options)
    cuts, inputs = asked.cuts_by_name(options["params"], list(graph.inputs)), []
    for name, shape in torch_loading.shapes(graph, options).items():
        if shape is None:
            raise ShapeUnstated(name)
        given = cuts[name]["type"] if name in cuts else None
        kind = getattr(ov.Type, given.lower()) if given else pt_to_ov_type_map[str(graph.inputs[name].dtype)]
        inputs.append((ov.PartialShape(shape), kind))
    try:
        with torch.no_grad():
            model = ov.convert_model(graph.convertible(), input=inputs)
    except Exception as error:
        raise failing.converter(error) from error
    for port in (port for node in model.get_ordered_ops() for port in node.outputs()):
        port.get_tensor().set_names(port.get_names() - {*graph.inputs, *graph.outputs})
    for name, port in zip(graph.inputs, model.inputs):
        port.get_node().set_friendly_name(name)
        port.get_tensor().set_names({name})
    for name, port in zip(graph.outputs, model.outputs):
        port.get_node().set_friendly_name(name)
        port.get_tensor().add_names({name})
    ov.serialize(model, "out/model.xml", "out/model.bin")
    return {"form": {"framework": "pytorch", "path": "model.xml", "ends": {}}}
