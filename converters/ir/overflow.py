"""Finds the layers whose activations would not fit half precision on the validation data."""

from __future__ import annotations

import json

import numpy as np

from .. import streams
from ..protocol import Json
from ..stepping import Stepper
from . import inference
from .api import ops

HALF_MAX = 65504.0


def run(options: Json) -> Json:
    model, signature = inference.read(), options["signature"]
    tensors = inference.computed_floats(model)
    if not tensors:
        return {"layers": []}
    peaks = [ops.reduce_max(ops.absolute(ops.reshape(tensor, [-1], False)), [0], True) for tensor in tensors]
    model.add_results([ops.result(ops.concat([ops.convert(peak, np.float32) for peak in peaks], 0))])
    axes = json.loads(model.get_rt_info("irforge_axes").astype(str)) if model.has_rt_info("irforge_axes") else {}
    stepper = Stepper(inference.on_the_cpu(model, signature, axes), signature)
    found: dict[int, Json] = {}
    for chunk in streams.read("inputs"):
        values = np.asarray(stepper(chunk)["#0"])
        values[np.isinf(values)] = 0  # Infinite already in FP32, as in a mask: half precision changes nothing.
        for index in np.flatnonzero((values > HALF_MAX).any(axis=0)).tolist():
            step = int(np.nanargmax(values[:, index]))
            # Lowering may have split a layer, and names the parts after it.
            name = tensors[index].get_node().get_friendly_name().split("~")[0]
            found.setdefault(
                index, {"name": name, "peak": f"{values[step, index]:.3g}", "sample": chunk.sample_id(step)}
            )
    by_name = {found[index]["name"]: None for index in sorted(found)}
    return {"layers": [next(layer for layer in found.values() if layer["name"] == name) for name in by_name]}
