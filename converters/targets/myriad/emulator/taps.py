"""Slide windows over planes, for the accelerator's kernels and the shaves' alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....runtime.streams import Array
from .toolkit import expect

Pair = tuple[int, int]
"""A number for the way down, and then one for the way across."""

_MOST_COLUMNS = 1 << 22  # Elements that one matrix product takes; more go in bands of rows.
_CACHED = 1 << 16
_MOST_PADDING = 1 << 12


class Window(NamedTuple):
    kernel: Pair
    stride: Pair
    pad: Pair
    """The padding before the first row and column. The output's size decides what comes after the last."""
    grid: Pair
    """The size of the output."""
    dilation: Pair = (1, 1)

    def span(self, axis: int) -> int:
        return (self.grid[axis] - 1) * self.stride[axis] + (self.kernel[axis] - 1) * self.dilation[axis] + 1


def padded(planes: Array, window: Window, fill: float) -> Array:
    """Return exactly what the windows cover of [planes, height, width]."""
    (top, left), height, width = window.pad, window.span(0), window.span(1)
    expect(min(*window.kernel, *window.stride, *window.dilation) > 0 <= min(window.pad), "its window is empty")
    if not top and not left and height <= planes.shape[1] and width <= planes.shape[2]:
        return planes[:, :height, :width]
    most = 4 * planes[0].size + _MOST_PADDING * 16
    expect(height * width <= most, "its window lies far outside its input")
    inside = planes[:, : max(height - top, 0), : max(width - left, 0)]
    bottom, right = top + inside.shape[1], left + inside.shape[2]
    whole = np.empty((len(planes), height, width), planes.dtype)
    whole[:, top:bottom, left:right] = inside
    whole[:, :top] = whole[:, bottom:] = whole[:, :, :left] = whole[:, :, right:] = fill
    return whole


def of(covered: Array, window: Window) -> Array:
    """Return the taps, as a view [planes, kernel rows, kernel columns, rows, columns]."""
    plane, row, column = covered.strides
    (down, across), (skip_down, skip_across) = window.stride, window.dilation
    strides = (plane, row * skip_down, column * skip_across, row * down, column * across)
    shape = (len(covered), *window.kernel, *window.grid)
    if covered.flags.c_contiguous:  # Several times quicker than as_strided.
        return np.ndarray(shape, covered.dtype, covered, 0, strides)
    return np.lib.stride_tricks.as_strided(covered, shape, strides)


def _bands(covered: Array, window: Window) -> Iterator[Array]:
    taps = of(covered, window)
    rows = max(_MOST_COLUMNS * window.grid[0] // max(taps.size, 1), 1)
    return (taps[:, :, :, start : start + rows] for start in range(0, window.grid[0], rows))


def convolve(covered: Array, weights: Array, window: Window) -> Array:
    """Return [outputs, positions], for `weights` that are [outputs, inputs * taps]."""
    if window.kernel == window.stride == (1, 1):
        return weights @ covered.reshape(len(covered), -1)
    parts = [weights @ band.reshape(weights.shape[1], -1) for band in _bands(covered, window)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, 1)


def convolve_each(covered: Array, weights: Array, window: Window) -> Array:
    """Convolve each plane with its row of `weights`, which is [planes, taps]. A few at a time stay in the cache."""
    (down, across), (height, width) = window.kernel, window.grid
    result = np.empty((len(covered), height * width), covered.dtype)
    by_rows = window.stride[0] == 1 < down
    if by_rows:  # Copies each tap of one row only. The kernel's rows are then added, each shifted by its own.
        taps = of(covered, window._replace(kernel=(1, across), grid=(window.span(0), width)))
    else:
        taps = of(covered, window)
    filters = weights.reshape(len(covered), down if by_rows else 1, -1)
    count, shift = max(_CACHED // taps[0].size, 1), window.dilation[0] * width
    for start in range(0, len(covered), count):
        planes, part = slice(start, start + count), result[start : start + count]
        columns = taps[planes].reshape(len(part), filters.shape[2], -1)
        if not by_rows:
            np.matmul(filters[planes], columns, out=part[:, None])
            continue
        rows = filters[planes] @ columns
        np.add(rows[:, 0, : height * width], rows[:, 1, shift : shift + height * width], out=part)
        for row in range(2, down):
            part += rows[:, row, row * shift : row * shift + height * width]
    return result


def pool(covered: Array, window: Window, combine: np.ufunc) -> Array:
    """Pool along the columns and then along the rows, which gives the same with fewer passes."""
    for axis in (0, 1):
        stop, lead = (window.grid[axis] - 1) * window.stride[axis] + 1, (slice(None),) * (axis + 1)
        first, *rest = (
            covered[(*lead, slice(tap, tap + stop, window.stride[axis]))] for tap in range(window.kernel[axis])
        )
        covered = combine(first, rest[0]) if rest else first.copy()
        for tap in rest[1:]:
            combine(covered, tap, out=covered)
    return covered
