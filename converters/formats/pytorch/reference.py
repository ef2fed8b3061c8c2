"""Runs PyTorch programs, TorchScript, and transformers and timm models on PyTorch."""

import numpy as np
import torch

from ...contracts import REFERENCE, Noted, Reference, Told
from ...runtime.streams import Feed
from .. import asked, references
from . import loading
from .failures import OtherNormalisation


class Network:
    def __init__(self, request: Reference) -> None:
        params, signature = request["params"], request["signature"]
        self._constants = {name: torch.tensor(value) for name, value in asked.frozen(params).items()}
        self._model = None
        if request["form"]["format"] == "hub" and "output" not in params:  # The model itself, and not its export.
            from ..hub import model

            self._model = model.Model(params)
            self._takes = {name: example.dtype for name, example in self._model.examples.items()}
            if self._takes.keys() >= {tensor["name"] for tensor in signature["inputs"]}:
                return
        self._model, self._graph = None, loading.load(request, to_run=True)
        self._takes = {name: port.dtype for name, port in self._graph.inputs.items() if port.example}

    def run(self, feed: Feed) -> Feed:
        inputs = {name: torch.from_numpy(array) for name, array in feed.items()} | self._constants
        inputs = {name: tensor.to(self._takes.get(name, tensor.dtype), copy=True) for name, tensor in inputs.items()}
        with torch.no_grad():
            if self._model is not None:
                outputs = self._model(**inputs)
            else:
                outputs = dict(zip(self._graph.outputs, self._graph.run([inputs[name] for name in self._graph.inputs])))
        return {
            name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()
            for name, tensor in outputs.items()
        }


def _take_the_processors_values(request: Reference) -> list[Told]:
    """Give a Hub model that takes pixels its own processor's mean and scale, so that it shares no mistake in ours."""
    tensor = next((t for t in request["signature"]["inputs"] if t["name"] == "pixel_values"), None)
    built_in = tensor and tensor.get("preprocessing")
    if request["form"]["format"] != "hub" or not built_in or not (built_in["mean"] or built_in["scale"]):
        return []
    from ..hub import model

    if not (pictures := model.facts(measure=True)["pictures"]):
        return []
    stated = [built_in["mean"] or [0], built_in["scale"] or [1]]
    in_fractions = max(np.abs(values).max() for values in stated) <= 2 < max(pictures["scale"])
    unit = 255 if in_fractions else 1
    mean, scale = ([value / unit for value in values] for values in (pictures["mean"], pictures["scale"]))
    built_in["mean"], built_in["scale"] = mean, scale
    same = all(np.allclose(ours, theirs, rtol=1e-4) for ours, theirs in zip(stated, (mean, scale)))
    return [] if same else [OtherNormalisation(pictures["mean"], pictures["scale"]).told()]


@REFERENCE.serve
def run(request: Reference) -> Noted:
    notes = _take_the_processors_values(request)
    references.write_expected(Network(request).run, request)
    return {"notes": notes}
