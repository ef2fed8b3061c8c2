"""Runs Keras models on the Keras that wrote them."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from ...contracts import Reference
from ...runtime.streams import Feed
from .. import frozen, references
from . import files


class Network:
    def __init__(self, request: Reference) -> None:
        self._network, self._constants = files.Network(request), frozen.frozen(request["params"])

    def run(self, feed: Feed) -> Feed:
        values = self._constants | feed
        outputs = self._network([tf.cast(values[name], port.dtype) for name, port in self._network.inputs.items()])
        return {name: np.asarray(tensor) for name, tensor in outputs.items()}

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = references.actions(Network)
