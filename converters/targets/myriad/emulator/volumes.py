"""Emulate convolution and pooling over three axes, where the compiler has not split them into planes.

Their lists of parameters are innermost first.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, kernel

_AVERAGE = 2
_MOST_TAPS = 1 << 15

Slices = tuple[slice, ...]


def _taps(
    site: Site, value: Array, window: Sequence[int], dilations: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Slices, Slices]]:
    """Yield each place in the window, the outputs for which it lies inside the input, and what they read there."""
    p = site.p
    expect(value.ndim == len(site.shape) == len(window) + 2 == len(p.strides) + 2, "its window has other axes")
    expect(min(*window, *p.strides, *dilations) > 0 and math.prod(window) <= _MOST_TAPS, "its window is impossible")
    axes = list(zip(value.shape[2:], site.shape[2:], p.strides[::-1], p.pads_begin[::-1], dilations))
    for tap in np.ndindex(*window):
        written, read = [slice(None)] * 2, [slice(None)] * 2
        for place, (size, count, stride, pad, dilation) in zip(tap, axes):
            offset = place * dilation - pad
            first, stop = max(-(offset // stride), 0), min((size - 1 - offset) // stride + 1, count)
            written.append(slice(first, stop))
            read.append(slice(first * stride + offset, (stop - 1) * stride + offset + 1, stride))
        if all(span.start < span.stop for span in written[2:]):
            yield tap, tuple(written), tuple(read)


@kernel("ConvolutionND", planar=True)
def convolution(site: Site, value: Array, weights: Array, bias: Array | None) -> Array:
    if site.p.groups != 1:
        raise NotCovered("ConvolutionND in groups")
    result = np.zeros(site.shape, np.float32)
    for tap, written, read in _taps(site, value, weights.shape[2:], site.p.dilations[::-1]):
        matrix = weights.reshape(*weights.shape[:2], -1)[:, :, np.ravel_multi_index(tap, weights.shape[2:])]
        result[written] += np.moveaxis(np.tensordot(matrix, value[read], (1, 1)), 0, 1)
    return result if bias is None else result + bias.reshape(-1, *[1] * (value.ndim - 2))


@kernel("PoolND", planar=True)
def average_pool(site: Site, value: Array) -> Array:
    if site.p.method != _AVERAGE:  # The compiler splits every maximum, and Intel tested it on no negative value.
        raise NotCovered("PoolND that takes the maximum")
    window = site.p.kernel[::-1]
    sums, hits = np.zeros(site.shape, np.float32), np.zeros((1, 1, *site.shape[2:]), np.float32)
    for _, written, read in _taps(site, value, window, [1] * len(window)):
        sums[written] += value[read]
        hits[written] += 1
    return sums / (np.maximum(hits, 1) if site.p.exclude_pad else math.prod(window))
