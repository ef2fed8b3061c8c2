"""Opens a Keras 2 or 3 file with the Keras that wrote it, and never runs the Python that it may hold."""

from __future__ import annotations

import json
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

import h5py

from ..contracts import Failure, NeedsCode, NoSuchName, NotLoaded, OnlyWeights, SourceModel
from . import asked

_OF_KERAS = ("Functional", "Model", "Sequential", "TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


def _header(path: str) -> tuple[str, Any]:
    """The version of Keras, and the model's config."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as file:
            return json.loads(file.read("metadata.json"))["keras_version"], json.loads(file.read("config.json"))
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise OnlyWeights(path)
        version = file.attrs.get("keras_version", "2")
        return version.decode() if isinstance(version, bytes) else version, json.loads(file.attrs["model_config"])


def _layers(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config and isinstance(config.get("config"), (dict, list)):
        yield config
        own = config["config"]
        inner = own if isinstance(own, list) else [*own.get("layers", ()), own.get("layer"), own.get("cell")]
        for layer in inner:
            yield from _layers(layer)


def _is_of_keras(layer: dict[str, Any]) -> bool:
    """For one of Keras 3's operations, which HDF5 keeps without its module."""
    return str(layer.get("module")).startswith("keras") or hasattr(
        sys.modules.get("keras.src.ops.numpy"), layer["class_name"]
    )


def _check(keras: Any, config: Any) -> None:
    for layer in _layers(config):
        kind = layer["class_name"]
        if kind == "Lambda":
            raise NeedsCode("lambda", layer["config"].get("name", kind))
        if kind not in _OF_KERAS and not hasattr(keras.layers, kind) and not _is_of_keras(layer):
            raise NeedsCode("class", kind)


def _whole(path: str) -> tuple[Any, Any]:
    version, config = _header(path)
    if version.startswith(("1", "2")):
        import tf_keras as keras
    else:
        import keras
    _check(keras, config)
    return keras, keras.models.load_model(path, compile=False, safe_mode=True)


def _calls(model: Any) -> Iterator[tuple[Any, list[Any], list[Any]]]:
    """Each call of a layer in the model's own graph, in order, with its inputs and outputs."""
    import tensorflow as tf

    for _, nodes in sorted(model._nodes_by_depth.items(), reverse=True):
        for node in nodes:
            layer = getattr(node, "operation", None) or node.layer
            inputs = node.keras_inputs if hasattr(node, "keras_inputs") else node.input_tensors
            yield layer, [] if node.is_input else list(inputs), tf.nest.flatten(node.outputs)


class Network:
    """A model whose tensors go by the names of their layers, with :1 and so on for a layer's further ones."""

    def __init__(self, options: SourceModel) -> None:
        path, params = f"in/{options['form']['path']}", options["params"]
        try:
            keras, model = _whole(path)
            graph = getattr(model, "_functional", None) or model
            self.calls = list(_calls(graph))
        except Failure:
            raise
        except Exception as error:
            raise NotLoaded(str(error), "Keras", path) from error
        self.names: dict[int, str] = {}
        tensors: dict[str, Any] = {}
        for layer, _, outputs in self.calls:
            for tensor in outputs:
                name = next(n for i in range(len(tensors) + 1) if (n := layer.name + f":{i}" * bool(i)) not in tensors)
                tensors[name], self.names[id(tensor)] = tensor, name
        own = [self.names[id(tensor)] for tensor in graph.inputs]
        inputs = asked.inner_inputs(params, own) or own
        outputs = params.get("output") or [self.names[id(tensor)] for tensor in graph.outputs]
        for option, names in (("input", inputs), ("output", outputs)):
            for name in (name for name in names if name not in tensors):
                raise NoSuchName(name, option, own)
        self.inputs, self.outputs = {name: tensors[name] for name in inputs}, outputs
        self.model = keras.Model(list(self.inputs.values()), [tensors[name] for name in outputs])

    def __call__(self, tensors: list[Any]) -> dict[str, Any]:
        results = self.model(tensors, training=False)
        return dict(zip(self.outputs, results if isinstance(results, (list, tuple)) else [results]))
