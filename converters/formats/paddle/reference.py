"""Runs Paddle models on Paddle's executor."""

from __future__ import annotations

import numpy as np
import paddle

from ...contracts import Reference
from ...runtime.streams import Feed
from .. import frozen, references
from .programs import Program


class Network:
    def __init__(self, request: Reference) -> None:
        source, signature = Program(request), request["signature"]
        self._inputs = {tensor["name"]: references.pick(tensor, source.inputs) for tensor in signature["inputs"]}
        self._outputs = {tensor["name"]: references.pick(tensor, source.outputs) for tensor in signature["outputs"]}
        self._types = {name: source.dtype(name) for name in source.inputs}
        shape = source.tensors[next(iter(self._inputs.values()))].shape
        self._batch = shape[0] if len(shape) and shape[0] > 0 else None
        self._constants, self._executor = frozen.frozen(request["params"]), source.executor
        self._program, _, ends = paddle.static.load_inference_model(source.saved(), source.executor)
        self._ends = dict(zip(source.outputs, ends))

    def _run(self, feed: Feed) -> Feed:
        values = self._constants | {self._inputs[name]: array for name, array in feed.items()}
        typed = {name: np.asarray(value, self._types[name]) for name, value in values.items()}
        results = dict(zip(self._ends, self._executor.run(self._program, typed, list(self._ends.values()))))
        return {name: results[end] for name, end in self._outputs.items()}

    def run(self, feed: Feed) -> Feed:
        return references.in_batches_of(self._batch, self._run, feed)

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = references.actions(Network)
