"""Lists the operations of a PyTorch graph."""

from ...contracts import OUTLINE, Outline, SourceModel
from . import loading


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    graph = loading.whole(request)
    return {
        "inputs": list(graph.inputs),
        "outputs": graph.outputs,
        "layers": graph.layers(),
        "examples": {name: port.example for name, port in graph.inputs.items() if port.example is not None},
    }
