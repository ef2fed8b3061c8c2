"""Finds the layers of an IR whose activations would not fit half precision, for a target that has no emulator."""

from __future__ import annotations

import json

import numpy as np

from .. import streams
from ..emulator import half
from ..protocol import Json
from ..stepping import Stepper
from ..streams import Feed
from . import inference
from .api import ops


def run(options: Json) -> Json:
    model, signature = inference.read(), options["signature"]
    tensors = inference.computed_floats(model)
    model.add_results([ops.result(tensor) for tensor in tensors])
    axes = json.loads(model.get_rt_info("irforge_axes").astype(str)) if model.has_rt_info("irforge_axes") else {}
    infer = inference.on_the_cpu(model, signature, axes)

    def peaks(feed: Feed) -> Feed:
        """What is infinite already in FP32, as in a mask, does not count: half precision changes nothing there."""
        values = infer(feed)
        return {"#": np.array([half.peak(values.pop(f"#{index}")) for index in range(len(tensors))]), **values}

    stepper = Stepper(peaks, signature)
    found: dict[int, Json] = {}
    for chunk in streams.read("inputs"):
        values = np.asarray(stepper(chunk)["#"])
        for index in np.flatnonzero((values >= half.OVERFLOWS).any(axis=0)).tolist():
            step = int(values[:, index].argmax())
            # Lowering may have split a layer, and names the parts after it.
            layer = tensors[index].get_node().get_friendly_name().split("~")[0]
            own = {"layer": layer, "peak": float(values[step, index]), "inside": False, "sample": chunk.sample_id(step)}
            found.setdefault(index, own)
    return {"overflows": [found[index] for index in sorted(found)]}
