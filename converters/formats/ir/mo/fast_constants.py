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
    """What a constant takes from its tensor."""
    own = {key: data.get(key) for key in ("value", "force_shape", "force_type", "name", "correct_data_type", "rt_info")}
    own["name"] = _PORT.sub("", name if own["name"] is None else own["name"])
    own["override_output_shape"] = own["force_shape"] is not None
    own["correct_data_type"] = own["correct_data_type"] or False
    own["rt_info"] = own["rt_info"] or RTInfo()
    return own


def _copy(graph: Any, model: dict[str, Any], own: dict[str, Any]) -> str:
    value, name = own["value"], graph.unique_id(own["name"])
    graph._succ[name], graph._pred[name] = {}, {}
    graph._node[name] = {
        **model,
        **own,
        "name": name,
        "shape": np.array(value.shape, np.int64),
        "data_type": value.dtype if own["force_type"] is None else data_type_str_to_np(own["force_type"]),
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
        own = _attributes(tensor, data)
        if model and isinstance(own["value"], np.ndarray) and own["force_shape"] is None:
            name = _copy(graph, model, own)
            after[name][tensor] = before[tensor][name] = {0: {"out": 0}}
        else:
            name = Const(graph, own).create_node().id
            graph.add_edge(name, tensor, out=0)
            model = graph._node[name]
