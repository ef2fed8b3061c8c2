"""Runs Caffe models on OpenCV's DNN module, as no build of Caffe itself still imports."""

from __future__ import annotations

from typing import Any

import cv2

from ...base import prototxt
from ...contracts import Reference, Tensor
from ...runtime.streams import Feed
from .. import references


def _with_defaults(message: prototxt.Message) -> prototxt.Message:
    """OpenCV clips prior boxes unless it is told not to, and Caffe only if it is told to."""
    fields: prototxt.Message = []
    for key, item in message:
        if key == "prior_box_param" and not prototxt.values(item, "clip"):
            item = [*item, ("clip", "false")]
        fields.append((key, _with_defaults(item) if key == "layer" else item))
    return fields


class Network:
    def __init__(self, request: Reference) -> None:
        self._signature = request["signature"]
        self._text = _with_defaults(prototxt.load_network("in/model.prototxt"))
        self._cut = "output" in request["params"]
        self._shapes: dict[str, list[int]] | None = None
        layers = prototxt.layers(self._text)
        self._layers = {prototxt.value(layer, "name"): layer for layer in layers if prototxt.kind(layer) != "input"}
        # A cut at a layer replaces what that layer reads.
        blobs = {name: prototxt.value(layer, "bottom") for name, layer in self._layers.items()}
        tops = [top for layer in layers if prototxt.kind(layer) == "input" for top in prototxt.values(layer, "top")]
        blobs.update((name, name) for name in (*prototxt.values(self._text, "input"), *tops))
        self._cuts = {tensor["name"]: references.pick_input(tensor, blobs) for tensor in self._signature["inputs"]}
        self._blobs = {name: blobs[cut] for name, cut in self._cuts.items()}
        self._outputs = {tensor["name"]: self._output_layer(tensor) for tensor in self._signature["outputs"]}

    def _output_layer(self, tensor: Tensor) -> tuple[str, int]:
        """Return the layer and port that give a tensor. Of the layers that write a blob in place, the last counts."""
        ports = {
            top: (name, index)
            for name, layer in self._layers.items()
            for index, top in enumerate(prototxt.values(layer, "top"))
        }
        by_layer = {name: (name, 0) for name in self._layers}
        cut_here = tensor["name"] in self._layers and self._cut
        known = {**ports, **by_layer} if cut_here else {**by_layer, **ports}
        return known[references.pick(tensor, known)]

    def _kept_layers(self) -> set[str]:
        ends, kept = {name for name, _ in self._outputs.values()}, set()
        needed: set[str] = set()
        for name, layer in reversed(self._layers.items()):
            if name in ends or needed.intersection(prototxt.values(layer, "top")):
                kept.add(name)
                needed = needed - set(prototxt.values(layer, "top")) | set(prototxt.values(layer, "bottom"))
                needed -= {self._blobs[fed] for fed, cut in self._cuts.items() if cut == name}
        return kept

    def _net(self, feed: Feed) -> Any:
        shapes = {self._blobs[name]: list(array.shape) for name, array in feed.items()}
        if shapes != self._shapes:
            kept, self._shapes = self._kept_layers(), shapes
            text = [
                (key, item)
                for key, item in self._text
                if key not in ("layer", "layers") or prototxt.value(item, "name") in kept
            ]
            prototxt.save(prototxt.declare_inputs(text, shapes), "tmp/cut.prototxt")
            self._loaded = cv2.dnn.readNetFromCaffe("tmp/cut.prototxt", "in/model.caffemodel")
            self._loaded.enableWinograd(False)
            self._loaded.enableFusion(False)
        for name, array in feed.items():
            self._loaded.setInput(array, self._blobs[name])
        return self._loaded

    def run(self, feed: Feed) -> Feed:
        layers = list(dict.fromkeys(layer for layer, _ in self._outputs.values()))
        results = dict(zip(layers, self._net(feed).forwardAndRetrieve(layers)))
        return {name: results[layer][port] for name, (layer, port) in self._outputs.items()}

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        kept = self._kept_layers()
        # One run for each, since later layers overwrite a blob in place.
        return {name: self._net(feed).forward(name).copy() for name in names if name in kept}


run, trace = references.actions(Network)
