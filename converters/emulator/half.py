"""Rounds float32 to the values that FP16 has. numpy's own casts would take most of a run's time."""

from __future__ import annotations

import numpy as np

from ..streams import Array

HALF_MAX = 65504.0
OVERFLOWS = 65520.0
"""From here on a value rounds to infinity."""

_FEW = 768
_BLOCK = 1 << 15  # Small enough to stay in the cache over five passes.
_EXPONENT, _SMALLEST_NORMAL, _TO_MAGIC = (np.uint32(bits) for bits in (0x7F800000, 0x38800000, 0x06C00000))


def peak(values: Array) -> float:
    """The largest finite magnitude."""
    if not values.size:
        return 0.0
    found = max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None)))
    return found if found < np.inf else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def round_in_place(values: Array, largest: float) -> None:
    """`values` is dense, and `largest` is its `peak`.

    Adding 1.5 * 2^13 times a value's power of two pushes out the bits that FP16 lacks, with ties going to even.
    """
    if values.size <= _FEW or largest >= OVERFLOWS:
        values[...] = values.astype(np.float16)
        return
    flat = values.reshape(-1)
    scratch = np.empty(min(flat.size, _BLOCK), np.uint32)
    for start in range(0, flat.size, _BLOCK):
        block = flat[start : start + _BLOCK]
        bits = scratch[: block.size]
        np.bitwise_and(block.view(np.uint32), _EXPONENT, out=bits)
        np.maximum(bits, _SMALLEST_NORMAL, out=bits)
        bits += _TO_MAGIC
        magic = bits.view(np.float32)
        block += magic
        block -= magic
