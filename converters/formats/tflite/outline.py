"""Lists the operations of a TFLite model's main graph."""

from pathlib import Path

from ...contracts import OUTLINE, Layer, Outline, Role, SourceModel
from .graph import Graph, Operation


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    graph = Graph(Path(f"in/{request['form']['path']}").read_bytes())

    def names(places: list[int]) -> list[str]:
        return [graph.tensors[place].name for place in places if place >= 0]

    def layer(operation: Operation) -> Layer:
        inputs, outputs = names(operation.inputs), names(operation.outputs)
        role: Role = "shape" if operation.kind in ("SHAPE", "RANK") else "data"
        return Layer(name=outputs[0], kind=operation.kind, inputs=inputs, outputs=outputs, role=role)

    shaped = (
        tensor
        for place, tensor in enumerate(graph.tensors)
        if tensor.is_float or tensor.scales or place in graph.inputs
    )
    return {
        "inputs": names(graph.inputs),
        "outputs": names(graph.outputs),
        "layers": [layer(operation) for operation in graph.operations if operation.outputs],
        "shapes": {tensor.name: tensor.open_shape for tensor in shaped},
        "examples": {graph.tensors[place].name: graph.tensors[place].shape for place in graph.inputs},
    }
