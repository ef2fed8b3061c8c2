"""Round float32 to the values that FP16 has. numpy's own casts would take most of a run's time."""

import numpy as np

from ....runtime.streams import Array

OVERFLOWS = 65520.0
"""The least value that rounds to infinity."""

_FEW = 768
_BLOCK = 1 << 16  # Small enough to stay in the cache over five passes.
_EXPONENT, _TO_MAGIC = np.uint32(0x7F800000), np.uint32(0x06C00000)
_SMALLEST_NORMAL = np.full(_BLOCK, 2.0**-14, np.float32)  # numpy's maximum is slow against a single number.


def reach(values: Array) -> tuple[float, float]:
    """Return how far the finite values go below zero and above it."""
    below, above = -float(np.fmin.reduce(values, None, initial=0)), float(np.fmax.reduce(values, None, initial=0))
    return (below, above) if below + above < np.inf else reach(values[np.isfinite(values)])


def peak(values: Array) -> float:
    """Return the largest finite magnitude."""
    return max(reach(values))


def round_into(values: Array, largest: float, out: Array) -> None:
    """Round `values`, which is dense and is used up, into `out`, which may be the same array. `largest` is its `peak`.

    Adding 1.5 * 2^13 times a value's power of two pushes out the bits that FP16 lacks, with ties going to even.
    """
    if values.size <= _FEW or largest >= OVERFLOWS:
        out[...] = values.astype(np.float16)
        return
    flat, direct = values.reshape(-1), out.flags.c_contiguous
    target = out.reshape(-1) if direct else flat
    scratch = np.empty(min(flat.size, _BLOCK), np.uint32)
    for start in range(0, flat.size, _BLOCK):
        block = flat[start : start + _BLOCK]
        bits = scratch[: block.size]
        np.bitwise_and(block.view(np.uint32), _EXPONENT, out=bits)
        magic = bits.view(np.float32)
        np.maximum(magic, _SMALLEST_NORMAL[: block.size], out=magic)
        bits += _TO_MAGIC
        block += magic
        np.subtract(block, magic, out=target[start : start + _BLOCK])
    if not direct:
        out[...] = values
