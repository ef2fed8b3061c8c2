"""Model Optimizer drops every constant after each of 60 passes, and builds it again. Here all but one are copies."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from openvino.tools.mo.middle.passes.convert_data_type import data_type_str_to_np
from openvino.tools.mo.ops.const import Const
from openvino.tools.mo.utils.runtime_info import RTInfo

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
