"""Edits the file for the front end, which reads all of it, and converts every operation before it cuts."""

from pathlib import Path

from ...contracts import Params
from .graph import Graph

_CALLING = ("CALL", "CALL_ONCE", "IF", "WHILE")


def _cut(graph: Graph, params: Params) -> None:
    places = {tensor.name: place for place, tensor in reversed(list(enumerate(graph.tensors)))}
    starts, ends = [cut["name"] for cut in params.get("input", ())], params.get("output", [])
    if not all(name in places for name in (*filter(None, starts), *ends)):
        return  # The converter says which name it is.
    named = [places[name] for name in starts if name]
    if not ends and set(named) <= set(graph.inputs):
        return
    outputs = [places[name] for name in ends] or graph.outputs
    needed, kept = set(outputs), []
    for operation in reversed(graph.operations):
        if needed.intersection(operation.outputs).difference(named):
            needed.update(operation.inputs)
            kept.append(operation)
    inputs = [place for place in graph.inputs if place in needed or place in named or None in starts]
    graph.cut(list(dict.fromkeys(inputs + named)), outputs, kept[::-1])


def prepare(path: Path, params: Params) -> None:
    graph = Graph(content := bytearray(path.read_bytes()))
    graph.take_in_weights()
    graph.mend_bias_axes()
    _cut(graph, params)
    graph.detach_lstm_states()
    if not any(operation.kind in _CALLING or operation.kind.startswith("BUILTIN_") for operation in graph.operations):
        graph.drop_other_graphs()
    path.write_bytes(content)
