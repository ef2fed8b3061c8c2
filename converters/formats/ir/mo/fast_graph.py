"""Redoes Model Optimizer's graph walks on networkx's plain dictionaries instead of its views.

Each function visits nodes in the same order, and leaves the same attributes, as the one that it replaces.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
from networkx.algorithms.isomorphism import MultiDiGraphMatcher
from openvino.tools.mo.front.common.partial_infer.utils import is_fully_defined
from openvino.tools.mo.graph.graph import Graph, Node
from openvino.tools.mo.middle import pattern_match
from openvino.tools.mo.middle.passes import eliminate
from openvino.tools.mo.middle.passes.convert_data_type import data_type_str_to_np
from openvino.tools.mo.ops.const import Const
from openvino.tools.mo.utils.runtime_info import RTInfo

from ....base import walking

_stock_shape_inference = eliminate.shape_inference
_stock_check_shapes = Graph.check_shapes_consistency


class NodeMethods:
    graph: Any
    id: Any

    def __init__(self, graph: Any, node: Any) -> None:
        assert node in graph._node, f"Attempt to access node {node} that not in graph"
        self.__dict__.update(graph=graph, node=node, id=node)

    def __getattr__(self, key: str) -> Any:
        return self.graph._node[self.id][key]

    __getitem__ = __getattr__

    def has(self, key: str) -> bool:
        return key in self.graph._node[self.id]

    def has_valid(self, key: str) -> bool:
        return self.graph._node[self.id].get(key) is not None

    def has_and_set(self, key: str) -> Any:
        value = self.graph._node[self.id].get(key)
        return value is not None and value

    def soft_get(self, k: str, default: Any = "<UNKNOWN>") -> Any:
        value = self.graph._node[self.id].get(k)
        return default if value is None else value

    def has_port(self, port_type: str, idx: Any, control_flow: bool = False) -> bool:
        ports = self.graph._node[self.id].get(f"_{port_type}_ports") or {}
        return idx in ports and (control_flow or not ports[idx].get("control_flow"))

    def get_inputs(self, edge_attr: Any = None, control_flow: bool = False) -> list[Any]:
        return _edges(self.graph._pred[self.id], edge_attr, control_flow)

    def get_outputs(self, edge_attr: Any = None, control_flow: bool = False) -> list[Any]:
        return _edges(self.graph._succ[self.id], edge_attr, control_flow)

    def in_nodes(self, control_flow: bool = False) -> Any:
        return _neighbours(self, _edges(self.graph._pred[self.id], None, control_flow), "in")

    def out_nodes(self, control_flow: bool = False) -> Any:
        return _neighbours(self, _edges(self.graph._succ[self.id], None, control_flow), "out")


def _neighbours(node: Any, edges: list[Any], side: str) -> Any:
    """Return a list of neighbours for a tensor, and a dict by port for an operation."""
    graph = node.graph
    if (kind := graph._node[node.id]["kind"]) != "op":
        return [Node(graph, other) for other, _ in edges] if kind == "data" else None
    by_port = {edge[side]: Node(graph, other) for other, edge in edges}
    if len(by_port) < 2:
        return by_port
    return {
        port: by_port[port] for port in sorted(by_port, key=lambda port: int(str(port).replace("control_flow_", "")))
    }


def _edges(neighbours: Any, wanted: Any, control_flow: bool) -> list[Any]:
    return [
        (other, edge)
        for other, edges in neighbours.items()
        for edge in edges.values()
        if (control_flow or not edge.get("control_flow_edge"))
        and (not wanted or all(key in edge and edge[key] == value for key, value in wanted.items()))
    ]


def _post_order(graph: Any) -> list[Any]:
    order, visited, after = [], set(), graph._succ
    for source in (name for name, before in graph._pred.items() if not before):
        stack = [(source, iter(after[source]))]
        while stack:
            for child in stack[-1][1]:
                if child not in visited:
                    visited.add(child)
                    stack.append((child, iter(after[child])))
                    break
            else:
                order.append(stack.pop()[0])
    return order


class GraphMethods:
    _node: Any

    def __str__(self) -> str:
        return "Graph"  # Debug messages that nobody sees would count its edges.

    def get_nodes_with_attributes(self, **wanted: Any) -> list[Any]:
        matching = list(self._node.items())
        for item in wanted.items():
            matching = [pair for pair in matching if item in pair[1].items()]
        return [name for name, _ in matching]

    def get_data_nodes(self, has_value: bool | None = None) -> list[Any]:
        return [
            Node(self, name)
            for name, attributes in self._node.items()
            if attributes.get("kind") == "data" and has_value in (None, attributes.get("value") is not None)
        ]

    def pseudo_topological_sort(self, reverse: bool = False) -> list[Any]:
        return [Node(self, name) for name in _post_order(self)[:: 1 if reverse else -1]]

    def check_shapes_consistency(self) -> None:
        allowed = (np.ndarray, type(None))
        if any(
            attributes.get("kind") == "data" and not isinstance(attributes.get("shape", 0), allowed)
            for attributes in self._node.values()
        ):
            _stock_check_shapes(self)


def for_each_sub_graph(graph: Any, func: Callable[[Any], None]) -> None:
    for attributes in [attributes for attributes in graph._node.values() if "sub_graphs" in attributes]:
        for name in attributes["sub_graphs"] or ():
            func(attributes[name])


def shape_inference(graph: Any) -> None:
    if any(attributes.get("need_shape_inference") for attributes in graph._node.values()):
        _stock_shape_inference(graph)


def mark_output_reachable_nodes(graph: Any) -> None:
    reached = walking.reached(graph.get_nodes_with_attributes(op="Result"), graph._pred.__getitem__)
    for name, attributes in graph._node.items():
        attributes["is_output_reachable"] = name in reached


def mark_undead_nodes(graph: Any, undead_types: list[str]) -> None:
    nodes, types = graph._node, [*undead_types, "Result"]
    for attributes in nodes.values():
        attributes["is_undead"] = (
            attributes.get("kind") == "op"
            and (attributes.get("op") if attributes.get("type") is None else attributes["type"]) in types
        )
    pending = deque(name for name, attributes in nodes.items() if attributes["is_undead"])
    visited = set(pending)
    while pending:
        name = pending.popleft()
        for child in graph._succ[name]:
            attributes = nodes[child]
            if nodes[name]["is_undead"] and (
                attributes.get("kind") == "op" or (attributes.get("kind") == "data" and attributes["value"] is not None)
            ):
                attributes["is_undead"] = True
            if child not in visited:
                visited.add(child)
                pending.append(child)
    for name in graph.get_nodes_with_attributes(is_input=True):
        nodes[name]["is_undead"] = True


def mark_const_producer_nodes(graph: Any) -> None:
    nodes, before = graph._node, graph._pred
    for attributes in nodes.values():
        attributes["is_const_producer"] = True
    for name in _post_order(graph):
        if parents := before[name]:
            value = nodes[name].get("value")
            variable = value is None or not is_fully_defined(value)
            for parent, edges in parents.items():
                for edge in edges.values():
                    if edge.get("control_flow_edge"):
                        nodes[parent]["is_const_producer"] = nodes[name]["is_const_producer"] = False
                if variable:
                    nodes[parent]["is_const_producer"] = False


def eliminate_dead_nodes(graph: Any) -> None:
    dead = []
    for name, attributes in graph._node.items():
        if attributes.get("type") == "Const":
            forced_shape = attributes.get("force_shape")
            if attributes.get("nchw_layout"):
                Node(graph, name).out_node()["nchw_layout"] = True
            if forced_shape is not None and np.all(forced_shape):
                Node(graph, name).out_node()["force_shape"] = forced_shape
            if attributes.get("force_type"):
                Node(graph, name).out_node()["force_type"] = attributes["force_type"]
        if not attributes["is_output_reachable"] or (
            attributes["is_const_producer"] and (not attributes["is_undead"] or attributes.get("force_dead_node"))
        ):
            dead.append(name)
    graph.remove_nodes_from(dead)


def _could_match(nodes: Any, wanted: dict[str, Any]) -> set[Any]:
    """Return a superset of the nodes that match, judged by the attributes that are cheap and safe to test."""
    matching = nodes.items()
    for key in ("op", "type", "kind"):
        probe = wanted.get(key)
        if isinstance(probe, str):
            matching = [pair for pair in matching if pair[1].get(key) == probe]
        elif callable(probe) and not isinstance(probe, type):
            verdicts = {}
            for value in {attributes.get(key) for _, attributes in matching}:
                try:
                    verdicts[value] = bool(probe(value))
                except Exception:
                    verdicts[value] = True
            matching = [pair for pair in matching if verdicts[pair[1].get(key)]]
    return {name for name, _ in matching}


class _Matcher(MultiDiGraphMatcher):  # type: ignore[misc]
    candidates: dict[Any, set[Any]]

    def candidate_pairs_iter(self) -> Iterator[tuple[Any, Any]]:
        return (pair for pair in super().candidate_pairs_iter() if pair[0] in self.candidates[pair[1]])


def find_pattern_matches(graph: Any, nodes: list[Any], edges: list[Any], *_: Any, **__: Any) -> Iterator[Any]:
    """Yield the matches. Most passes look for an operation that the graph lacks, so those end early."""
    wanted: dict[Any, dict[str, Any]] = {}
    for item in nodes:
        name, attributes = item if isinstance(item, tuple) else (item, {})
        wanted.setdefault(name, {}).update(attributes)
    candidates = {}
    for name in sorted(wanted, key=lambda name: not {"op", "type"} & wanted[name].keys()):
        candidates[name] = _could_match(graph._node, wanted[name])
        if not candidates[name]:
            return
    pattern = Graph(name="pattern")
    pattern.add_nodes_from(nodes)
    pattern.add_edges_from(edges)
    matcher = _Matcher(graph, pattern, pattern_match.node_match, pattern_match.edge_match)
    matcher.candidates = {name: candidates.get(name, graph._node) for name in pattern}
    yield from matcher.subgraph_isomorphisms_iter()


_PORT = re.compile(r"\/Output_\d+\/Data_(.?)+")


def _has_data_edge(neighbours: Any) -> bool:
    return any(not edge.get("control_flow_edge") for edges in neighbours.values() for edge in edges.values())


def _attributes(name: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes that a constant takes from its tensor."""
    attributes = {
        key: data.get(key) for key in ("value", "force_shape", "force_type", "name", "correct_data_type", "rt_info")
    }
    attributes["name"] = _PORT.sub("", name if attributes["name"] is None else attributes["name"])
    attributes["override_output_shape"] = attributes["force_shape"] is not None
    attributes["correct_data_type"] = attributes["correct_data_type"] or False
    attributes["rt_info"] = attributes["rt_info"] or RTInfo()
    return attributes


def _copy(graph: Any, model: dict[str, Any], attributes: dict[str, Any]) -> str:
    value, name = attributes["value"], graph.unique_id(attributes["name"])
    graph._succ[name], graph._pred[name] = {}, {}
    graph._node[name] = {
        **model,
        **attributes,
        "name": name,
        "shape": np.array(value.shape, np.int64),
        "data_type": value.dtype if attributes["force_type"] is None else data_type_str_to_np(attributes["force_type"]),
        "dim_attrs": list(model["dim_attrs"]),
        "shape_attrs": list(model["shape_attrs"]),
        "_in_ports": {},
        "_out_ports": {0: {}},
    }
    return str(name)


def add_constant_operations(graph: Any) -> None:
    """Each of 60 passes drops every constant, and builds it again. Here all but one are copies."""
    before, after, model = graph._pred, graph._succ, None
    tensors = [pair for pair in graph._node.items() if pair[1].get("kind") == "data"]
    for tensor, data in tensors:
        if data.get("value") is None or _has_data_edge(before[tensor]) or not _has_data_edge(after[tensor]):
            continue
        attributes = _attributes(tensor, data)
        if model and isinstance(attributes["value"], np.ndarray) and attributes["force_shape"] is None:
            name = _copy(graph, model, attributes)
            after[name][tensor] = before[tensor][name] = {0: {"out": 0}}
        else:
            name = Const(graph, attributes).create_node().id
            graph.add_edge(name, tensor, out=0)
            model = graph._node[name]
