"""Converts between the IR's tensors and an artifact's, which may have another type and memory order."""

from __future__ import annotations

import numpy as np

from ..contracts import Port
from ..runtime.streams import Array, cast


def _move(array: Array, source: str | None, target: str | None) -> Array:
    """Reorder the last axes, so that this serves a single tensor and a whole chunk of them."""
    if not source or not target or source == target:
        return array
    lead = array.ndim - len(source)
    return array.transpose([*range(lead), *(lead + source.index(axis) for axis in target)])


def pack(tensor: Port, array: Array, order: str | None = None) -> Array:
    """Return an input as the artifact takes it: in its type, dense, and in its memory order unless another is given."""
    moved = _move(cast(array, tensor["precision"]), tensor["layout"], order or tensor["memory_order"])
    return np.require(moved, requirements=["C", "W"])


def unpack(tensor: Port, array: Array, order: str | None = None) -> Array:
    return _move(array, order or tensor["memory_order"], tensor["layout"])


def from_flat(tensor: Port, flat: Array, order: str | None = None) -> Array:
    """Return an output as the IR gives it, from a device's buffer."""
    order = order or tensor["memory_order"]
    shape = [tensor["shape"][str(tensor["layout"]).index(axis)] for axis in order] if order else tensor["shape"]
    return unpack(tensor, flat.reshape(shape), order).copy()


def logical_order(tensor: Port, side: str) -> str | None:
    """Return the order of a tensor's axes in the lowered IR, where interleaving is left to the MYRIAD plugin."""
    native = side == "outputs" and tensor["layout"] == "NHWC"
    return "NCHW" if tensor["memory_order"] == "NHWC" and not native else tensor["memory_order"]
