"""Runs a source that is IR on the CPU in FP32, cut as the options say and otherwise as the user gave it."""

from __future__ import annotations

from ...contracts import Reference
from ...graphs import inference, preprocessing, state
from ...runtime.streams import Feed
from .. import references
from . import ovc


class Network:
    def __init__(self, request: Reference) -> None:
        params, signature = request["params"], request["signature"]
        model = ovc.from_ir(params)
        ovc.freeze(model, params)
        # What an earlier build has put into this IR is in the signature too, and must not be applied again.
        for tensor, detail in zip(signature["inputs"], preprocessing.describe(model, params, "ir").inputs):
            tensor["preprocessing"] = detail["preprocessing"]
        state.expose(model)
        for tensor, port in zip(signature["inputs"] + signature["outputs"], [*model.inputs, *model.outputs]):
            port.get_tensor().add_names({tensor["name"]})
        self._infer = inference.on_the_cpu(model, signature)

    def run(self, feed: Feed) -> Feed:
        return self._infer(feed)

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = references.actions(Network)
