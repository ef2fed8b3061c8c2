"""The operations of a PyTorch graph."""

from __future__ import annotations

from ...contracts import OUTLINE, Outline, SourceModel
from . import loading


@OUTLINE.serve
def run(options: SourceModel) -> Outline:
    graph = loading.whole(options)
    return {
        "inputs": list(graph.inputs),
        "outputs": graph.outputs,
        "layers": graph.layers(),
        "examples": {name: own.example for name, own in graph.inputs.items() if own.example is not None},
    }
