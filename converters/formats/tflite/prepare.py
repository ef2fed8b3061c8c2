"""The action that describes a TFLite source, for a target that starts from TFLite."""

from __future__ import annotations

from pathlib import Path

from ...contracts import PREPARE, Failure, Signed, SourceModel
from .. import asked, signatures
from ..signatures import End
from .graph import Graph


def _ends(graph: Graph, places: list[int]) -> list[End]:
    tensors = [graph.tensors[place] for place in places]
    if other := next((tensor.name for tensor in tensors if not tensor.type), None):
        raise Failure(f"{other} is no tensor of numbers that this target could take or give.")
    return [End([tensor.name, tensor.stored_name], tensor.shape, tensor.type or "") for tensor in tensors]


@PREPARE.serve
def run(request: SourceModel) -> Signed:
    graph, params = Graph(Path("in/model.tflite").read_bytes()), request["params"]
    inputs, outputs = _ends(graph, graph.inputs), _ends(graph, graph.outputs)
    shapes: dict[str, list[int] | None] = {end.names[0]: end.shape for end in inputs}
    cuts = asked.inner_inputs(params, list(shapes)) or asked.frozen(params) or asked.shapes(params, shapes) != shapes
    if cuts or set(params.get("output", ())) not in (set(), {end.names[0] for end in outputs}):
        raise Failure(
            "This target takes the TFLite file as it is, so mo_params cannot cut it or give it other shapes. Export "
            "the model in the form that you need.",
            "mo_params",
        )
    return {"signature": signatures.of_a_source(inputs, outputs, request)}
