"""Lists the nodes of an MXNet symbol, and finds the shapes that its weights allow."""

import contextlib
import json
from pathlib import Path
from typing import Any

import mxnet as mx

from ...contracts import FIT, OUTLINE, Fitted, Fitting, Layer, Outline, SourceModel


def _symbol() -> str:
    return Path("in/model-symbol.json").read_text("utf-8-sig")


def _weights() -> dict[str, Any]:
    return {key.split(":", 1)[-1]: value.shape for key, value in mx.nd.load("in/model-0000.params").items()}


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    graph, weights = json.loads(_symbol()), _weights()
    nodes = graph["nodes"]
    several = {index for node in nodes for index, port, *_ in node["inputs"] if port}
    layers = [
        Layer(
            name=node["name"],
            kind=node["op"],
            inputs=[nodes[entry[0]]["name"] for entry in node["inputs"]],
            outputs=[node["name"]],
            role="shape" if node["op"] == "shape_array" else "bundle" if index in several else "data",
        )
        for index, node in enumerate(nodes)
        if node["op"] != "null"
    ]
    variables = (node["name"] for node in nodes if node["op"] == "null")
    inputs = [name for name in variables if name not in weights and not name.endswith("label")]
    return {"inputs": inputs, "outputs": [nodes[head[0]]["name"] for head in graph["heads"]], "layers": layers}


@FIT.serve
def fit(request: Fitting) -> Fitted:
    symbol, weights = mx.sym.load_json(_symbol()), _weights()
    for index, shapes in enumerate(request["candidates"]):
        with contextlib.suppress(mx.MXNetError):
            inferred = symbol.infer_shape_partial(**{name: tuple(shape) for name, shape in shapes.items()})[0]
            if all(weights.get(name, shape) == shape for name, shape in zip(symbol.list_arguments(), inferred)):
                return {"first": index}
    return {"first": None}
