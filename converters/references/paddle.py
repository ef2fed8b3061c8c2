"""Paddle models, on Paddle's executor."""

from __future__ import annotations

import numpy as np

from ..contracts import Reference
from ..convert import cuts
from ..exports.paddle_programs import Program
from ..runtime.streams import Feed
from . import base


class Network:
    def __init__(self, options: Reference) -> None:
        self._source, signature = Program(options), options["signature"]
        self._constants = cuts.frozen(options["params"])
        self._inputs, self._outputs = (
            {tensor["name"]: base.pick(tensor, self._source.tensors) for tensor in tensors}
            for tensors in (signature["inputs"], signature["outputs"])
        )
        shape = self._source.tensors[next(iter(self._inputs.values()))].shape
        self._batch = shape[0] if len(shape) and shape[0] > 0 else None

    def _run(self, feed: Feed) -> Feed:
        source = self._source
        given = self._constants | {self._inputs[name]: array for name, array in feed.items()}
        typed = {name: np.asarray(own, source.dtype(name)) for name, own in given.items()}
        ends = [source.tensors[name] for name in self._outputs.values()]
        return dict(zip(self._outputs, source.executor.run(source.program, feed=typed, fetch_list=ends)))

    def run(self, feed: Feed) -> Feed:
        return base.in_batches_of(self._batch, self._run, feed)

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = base.actions(Network)
