"""Tells in which order an output has its axes."""

from __future__ import annotations

from .api import Output, shape_of
from .preprocessing import guess_layout

_PLANAR = ("Convolution", "Pool")
"""Parts of the names of the layers that give NCHW in any IR."""
_REARRANGING = ("Reshape", "MatMul", "Einsum", "Gather", "GatherND", "Broadcast", "Transpose")


def _shown(value: Output) -> str | None:
    """Follow a tensor of four axes back to a layer that has planes, through those that keep its axes."""
    order = [0, 1, 2, 3]
    while not any(word in (kind := (node := value.get_node()).get_type_name()) for word in _PLANAR):
        sources = [source for source in node.input_values() if len(shape_of(source) or ()) == 4]
        computed = [source for source in sources if source.get_node().get_type_name() not in ("Constant", "Convert")]
        if kind == "Transpose" and (axes := node.input_value(1).get_node()).get_type_name() == "Constant":
            order = [int((list(axes.get_vector()) or [3, 2, 1, 0])[axis]) for axis in order]
        elif kind in _REARRANGING or not sources:
            return None
        value = (computed or sources)[0]
    return "".join("NCHW"[axis] for axis in order)


def by_shape(shape: list[int], framework: str) -> str | None:
    """Guess an output's layout. An axis of one is a picture's channel only beside two longer ones."""
    if len(shape) == 4 and shape[1:].count(1) > 1:
        return "NHWC" if shape[3] > 1 or (framework in ("tf", "tflite") and shape[1] == 1) else "NCHW"
    return guess_layout(shape, framework)


def of_an_output(port: Output, framework: str) -> str | None:
    shape = shape_of(port) or [-1]
    shown = _shown(port) if len(shape) == 4 else None
    return shown if shown in ("NCHW", "NHWC") else by_shape(shape, framework)
