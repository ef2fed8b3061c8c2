"""TFLite models, on TensorFlow's interpreter."""

from __future__ import annotations

import tensorflow as tf

from ..contracts import Reference
from ..runtime.streams import Feed
from . import base


class Network:
    def __init__(self, options: Reference) -> None:
        signature = options["signature"]
        keep = "output" in options["params"]
        self._interpreter = tf.lite.Interpreter("in/model.tflite", experimental_preserve_all_tensors=keep)
        known = {detail["name"]: detail["index"] for detail in self._interpreter.get_tensor_details()}
        inputs = {detail["name"]: detail["index"] for detail in self._interpreter.get_input_details()}
        for key in self._interpreter.get_signature_list():
            runner = self._interpreter.get_signature_runner(key)
            inputs.update((name, detail["index"]) for name, detail in runner.get_input_details().items())
            known.update((name, detail["index"]) for name, detail in runner.get_output_details().items())
        self._inputs = {tensor["name"]: inputs[base.pick(tensor, inputs)] for tensor in signature["inputs"]}
        self._outputs = {tensor["name"]: known[base.pick(tensor, known)] for tensor in signature["outputs"]}
        self._shapes: list[tuple[int, ...]] = []

    def run(self, feed: Feed) -> Feed:
        if self._shapes != (shapes := [array.shape for array in feed.values()]):
            for name, array in feed.items():
                self._interpreter.resize_tensor_input(self._inputs[name], array.shape)
            self._interpreter.allocate_tensors()
            self._shapes = shapes
        for name, array in feed.items():
            self._interpreter.set_tensor(self._inputs[name], array)
        self._interpreter.invoke()
        return {name: self._interpreter.get_tensor(index) for name, index in self._outputs.items()}

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = base.actions(Network)
