"""Runs MXNet models on MXNet."""

import json
import os
from typing import Any

from ...contracts import Reference
from ...runtime.streams import Feed
from .. import references
from . import lazy_import, preparing

mx = lazy_import.load()

# Its fusion of a convolution with a sum overwrites a tensor that is still in use, and gives wrong results.
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"


class Network:
    def __init__(self, request: Reference) -> None:
        with open("in/model-symbol.json", encoding="utf-8-sig") as file:
            graph = json.loads(preparing.with_stored_names(file.read()))
        nodes = {node["name"]: node for node in graph["nodes"]}
        signature, self._inputs = request["signature"], {}
        for tensor in signature["inputs"]:
            node = nodes[references.pick_input(tensor, nodes)]
            if node["op"] != "null":  # A cut at an operation replaces what it reads.
                node = graph["nodes"][node["inputs"][0][0]]
                for key in ("attrs", "attr", "param"):
                    node.pop(key, None)
                node.update(op="null", inputs=[])
                graph["arg_nodes"] = sorted({*graph["arg_nodes"], graph["nodes"].index(node)})
            self._inputs[tensor["name"]] = node["name"]
        inner = mx.sym.load_json(json.dumps(graph)).get_internals()
        known: dict[str, int] = {}
        for index, output in enumerate(inner.list_outputs()):
            name, _, port = output.rpartition("_output")
            known.setdefault(name, index)
            known[f"{name}:{port or 0}"] = index
        self._inner, self._known = inner, known
        self._names = [tensor["name"] for tensor in signature["outputs"]]
        self._symbol = mx.sym.Group([inner[known[references.pick(tensor, known)]] for tensor in signature["outputs"]])
        self._weights = {key.split(":", 1)[-1]: value for key, value in mx.nd.load("in/model-0000.params").items()}
        self._bound: dict[str, Any] = {}

    def run(self, feed: Feed) -> Feed:
        shapes = {self._inputs[name]: array.shape for name, array in feed.items()}
        if str(shapes) not in self._bound:
            executor = self._symbol.simple_bind(mx.cpu(), grad_req="null", **shapes)
            executor.copy_params_from(self._weights, self._weights, allow_extra_params=True)
            self._bound = {str(shapes): executor}
        outputs = self._bound[str(shapes)].forward(False, **{self._inputs[name]: array for name, array in feed.items()})
        return {name: output.asnumpy() for name, output in zip(self._names, outputs)}

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        self._names, self._bound = [name for name in names if name in self._known], {}
        self._symbol = mx.sym.Group([self._inner[self._known[name]] for name in self._names])
        return self.run(feed)


run, trace = references.actions(Network)
