"""Provides the tools with which a replacement for an ONNX node is written."""

from __future__ import annotations

import contextlib
import copy
import functools
import graphlib
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...runtime.streams import Array
from .graph import reads


def bodies(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def graphs(graph: Any) -> Iterator[Any]:
    """Yield the graph, and then its branches and loops."""
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from graphs(body)


def sort(graph: Any) -> None:
    """Put each node after those that it reads, as ONNX asks and as keras2onnx did not. Shapes are inferred in order."""
    writers = {name: place for place, node in enumerate(graph.node) for name in node.output if name}
    earlier = {
        place: [writers[name] for name in reads(node) if name in writers] for place, node in enumerate(graph.node)
    }
    if any(other > place for place, others in earlier.items() for other in others):
        with contextlib.suppress(graphlib.CycleError):  # The converter says what is wrong with the model.
            nodes = [copy.deepcopy(graph.node[place]) for place in graphlib.TopologicalSorter(earlier).static_order()]
            del graph.node[:]
            graph.node.extend(nodes)


class Editor:
    """Makes the nodes that replace one. `edit.Add(a, b)` adds a node and returns its output's name."""

    def __init__(self, typed: Any) -> None:
        """`typed` is a model whose shapes have been inferred."""
        self.inputs = {value.name for value in typed.graph.input}
        self.opset = max((opset.version for opset in typed.opset_import if opset.domain in ("", "ai.onnx")), default=0)
        self.made: list[Any] = []
        self._types: dict[str, Any] = {}
        self._constants: dict[str, Any] = {}
        self._writers = {name: node for graph in graphs(typed.graph) for node in graph.node for name in node.output}
        self._prefix = self._tensor = ""
        for graph in graphs(typed.graph):
            values = (*graph.input, *graph.value_info, *graph.output)
            self._types.update((value.name, value.type.tensor_type) for value in values)
            for weight in graph.initializer:
                self._types[weight.name] = helper.make_tensor_type_proto(weight.data_type, weight.dims).tensor_type
                self._constants[weight.name] = weight
            self._constants.update((node.output[0], node) for node in graph.node if node.op_type == "Constant")

    def begin(self, node: Any) -> None:
        self._tensor = next(filter(None, node.output), "")
        self.made, self._prefix = [], node.name or self._tensor

    def dtype(self, name: str) -> Any:
        known = name in self._types and self._types[name].elem_type
        return helper.tensor_dtype_to_np_dtype(known) if known else None

    def shape(self, name: str) -> list[int] | None:
        """Return a tensor's shape, with -1 for a size that is not known."""
        if name not in self._types or not self._types[name].HasField("shape"):
            return None
        return [size.dim_value if size.HasField("dim_value") else -1 for size in self._types[name].shape.dim]

    def value(self, name: str) -> Array | None:
        """Return the value of a constant that the file itself holds."""
        if isinstance(constant := self._constants.get(name), onnx.NodeProto):
            constant = helper.get_attribute_value(constant.attribute[0])
        if isinstance(constant, onnx.TensorProto):
            return None if constant.external_data else numpy_helper.to_array(constant)
        return None if constant is None else np.array(constant, self.dtype(name))

    def writer(self, name: str, *kinds: str) -> Any:
        """Return the node that gives a tensor, if it is of one of these kinds."""
        node = self._writers.get(name)
        return node if node is not None and node.op_type in kinds else None

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        number = len(self.made)
        output = f"{self._tensor}/{kind}~{number}"
        self.made.append(helper.make_node(kind, inputs, [output], f"{self._prefix}~{number}", **attributes))
        return output

    def __getattr__(self, kind: str) -> Callable[..., str]:
        return functools.partial(self.add, kind)


Definition = Callable[[Editor, Any, dict[str, Any]], Any]
"""A function of a node and its attributes. It returns the names of what replaces the outputs, or None to leave it."""


def replace_nodes(model: Any, definition_of: Callable[[Any], Definition | None]) -> bool:
    """Put in each node's definition, where it has one, and return whether any had."""
    edit, changed = Editor(model), False
    for graph in reversed(list(graphs(model.graph))):
        for place, node in reversed(list(enumerate(graph.node))):
            if not (definition := definition_of(node)):
                continue
            edit.begin(node)
            attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            if (results := definition(edit, node, attributes)) is None:
                continue
            pairs = ((result, name) for result, name in zip(results, node.output) if name and name != result)
            made = [*edit.made, *(helper.make_node("Identity", [result], [name], name) for result, name in pairs)]
            del graph.node[place]
            for new in reversed(made):
                graph.node.insert(place, new)
            changed = True
    return changed
