"""PyTorch programs, TorchScript, and transformers and timm models, on PyTorch."""

from __future__ import annotations

import torch

from ..contracts import Reference
from ..convert import cuts
from ..exports import torch_loading
from ..runtime.streams import Feed
from . import base


class Network:
    def __init__(self, options: Reference) -> None:
        params, signature = options["params"], options["signature"]
        self._constants = {name: torch.tensor(value) for name, value in cuts.frozen(params).items()}
        self._model = None
        if options["form"]["format"] == "hub" and "output" not in params:  # The model itself, and not its export.
            from ..exports import hub

            self._model = hub.Model(params)
            self._takes = {name: example.dtype for name, example in self._model.examples.items()}
            if self._takes.keys() >= {tensor["name"] for tensor in signature["inputs"]}:
                return
        self._model, self._graph = None, torch_loading.load(options, to_run=True)
        self._takes = {name: own.dtype for name, own in self._graph.inputs.items() if own.example}

    def run(self, feed: Feed) -> Feed:
        given = {name: torch.from_numpy(array) for name, array in feed.items()} | self._constants
        given = {name: own.to(self._takes.get(name, own.dtype), copy=True) for name, own in given.items()}
        with torch.no_grad():
            if self._model is not None:
                outputs = self._model(**given)
            else:
                outputs = dict(zip(self._graph.outputs, self._graph.run([given[name] for name in self._graph.inputs])))
        return {
            name: (own.float() if own.dtype == torch.bfloat16 else own).numpy().copy() for name, own in outputs.items()
        }

    def layers(self, feed: Feed, names: list[str]) -> Feed:
        return {}


run, trace = base.actions(Network)
