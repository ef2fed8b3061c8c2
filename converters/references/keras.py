"""Keras models, on the Keras that wrote them."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from ..contracts import Reference
from ..convert import cuts
from ..exports import keras_files
from ..runtime.streams import Feed
from . import base


class Network:
    def __init__(self, options: Reference) -> None:
        self._network, self._constants = keras_files.Network(options), cuts.frozen(options["params"])

    def run(self, feed: Feed) -> Feed:
        given = self._constants | feed
        outputs = self._network([tf.cast(given[name], own.dtype) for name, own in self._network.inputs.items()])
        return {name: np.asarray(tensor) for name, tensor in outputs.items()}

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = base.actions(Network)
