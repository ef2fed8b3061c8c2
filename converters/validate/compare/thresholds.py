"""Names the tensors which go into a threshold or a last softmax, so that the model can be cut there."""

from __future__ import annotations

from ...graphs import inference
from ...graphs.api import Model, Node, Output, kind_of
from . import graph, selections
from .contracts import BEFORE_THRESHOLD, Uncovered, Uncovering


def _name(value: Output, known: set[str] | None) -> str | None:
    """TensorFlow's first tensor of a node goes by the node's name too."""
    names = sorted(value.get_names(), key=lambda name: (len(name), name))
    spellings = [spelling for name in names for spelling in (name, name.removesuffix(":0"))]
    return next((name for name in spellings if known is None or name in known), None)


def _squashing(model: Model) -> list[Node]:
    """Return the layers behind the last weights that can give the same for quite different values."""
    pending, behind = list(model.get_results()), {}
    while pending:
        if (node := pending.pop()).get_name() not in behind and node.get_type_name() not in graph.WEIGHTED:
            behind[node.get_name()] = node
            pending += [value.get_node() for value in node.input_values()]
    return [node for node in behind.values() if node.get_type_name() in ("Softmax", "Sigmoid", "Tanh", "TopK")]


@BEFORE_THRESHOLD.serve
def run(request: Uncovering) -> Uncovered:
    model, known = inference.read(), None if request["known"] is None else set(request["known"])
    live = {graph.key(value) for value in inference.computed_floats(model)}
    last = _squashing(model) if request["saturated"] else selections.first_selecting(model, graph.Constants())
    pending = [value for node in last for value in node.input_values()]
    seen, tensors = set(), []
    while pending:
        value = pending.pop(0)
        if graph.key(value) in seen or kind_of(value) in ("Parameter", "ShapeOf"):
            continue
        seen.add(graph.key(value))
        if graph.key(value) in live and (name := _name(value, known)):
            tensors.append(name)
        else:
            pending += value.get_node().input_values()
    return {"tensors": tensors}
