"""Finds the layers of an IR whose activations would not fit half precision, for a target that has no emulator."""

import numpy as np

from ...base.half import HALF_OVERFLOWS
from ...contracts import Signed
from ...graphs import inference
from ...graphs.api import ops
from ...runtime import streams
from ...runtime.stepping import Stepper
from ...runtime.streams import Array, Feed
from .contracts import SCAN_FOR_OVERFLOW, LayerOverflow, Scanned


def _peak(values: Array) -> float:
    """Return the largest finite magnitude. Half precision changes nothing that is infinite already, as in a mask."""
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


@SCAN_FOR_OVERFLOW.serve
def run(request: Signed) -> Scanned:
    model, signature = inference.read(), request["signature"]
    tensors = inference.computed_floats(model)
    model.add_results([ops.result(tensor) for tensor in tensors])
    infer = inference.on_the_cpu(model, signature, inference.lowered_axes(model))

    def peaks(feed: Feed) -> Feed:
        values = infer(feed)
        return {"#": np.array([_peak(values.pop(f"#{index}")) for index in range(len(tensors))]), **values}

    stepper = Stepper(peaks, signature)
    found: dict[int, LayerOverflow] = {}
    for chunk in streams.read("inputs"):
        values = np.asarray(stepper(chunk)["#"])
        for index in np.flatnonzero((values >= HALF_OVERFLOWS).any(axis=0)).tolist():
            step = int(values[:, index].argmax())
            # Lowering may have split a layer, and names the parts after it.
            layer = tensors[index].get_node().get_friendly_name().split("~")[0]
            peak, sample = float(values[step, index]), chunk.sample_id(step)
            found.setdefault(index, {"layer": layer, "peak": peak, "inside": False, "sample": sample})
    return {"overflows": [found[index] for index in sorted(found)]}
