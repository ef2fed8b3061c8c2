"""Emulate softmax, normalisation and reduction. Their sums are in FP32, as in the references of Intel's tests."""

from typing import Any, Callable

import numpy as np

from ....runtime.streams import Array
from . import taps
from .toolkit import Site, by_channel, expect_size, inner, kernel, nchw


@kernel("SoftMax")
def softmax(site: Site, value: Array) -> Array:
    axis = inner(value, site.p.axis)
    if axis == value.ndim - 1 and value.shape[axis] < 16:  # numpy is slow along a short innermost axis.
        return np.moveaxis(_softmax(np.moveaxis(value, -1, 0).copy(), 0), 0, -1)
    return _softmax(value, axis)


def _softmax(value: Array, axis: int) -> Array:
    powers = np.exp(value - value.max(axis, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


@kernel("MVN", planar=True)
def mean_and_variance(site: Site, value: Array) -> Array:
    """Epsilon is added to the deviation, as in Intel's test. Lowering leaves none large enough for that to matter."""
    value = nchw(site, value)
    axes = (1, 2, 3) if site.p.across_channels else (3,) if site.p.across_width else (2, 3)
    centred = value - value.mean(axes, keepdims=True)
    if not site.p.normalize:
        return np.asarray(centred)
    return np.asarray(centred / (np.sqrt(np.square(centred).mean(axes, keepdims=True)) + np.float32(site.p.eps)))


@kernel("Normalize", planar=True)
def unit_length(site: Site, value: Array, scales: Array) -> Array:
    axes = tuple(
        index for index, axis in enumerate(site.axes) if axis == "C" or (site.p.across_spatial and axis != "N")
    )
    length = np.sqrt(np.square(value).sum(axes, keepdims=True) + np.float32(site.p.eps))
    return np.asarray(value / length * (scales.flat[0] if site.p.channel_shared else by_channel(site, value, scales)))


@kernel("GRN", planar=True)
def global_response(site: Site, value: Array) -> Array:
    total = np.square(value).sum(site.axes.index("C"), keepdims=True)
    return np.asarray(value / np.sqrt(total + np.float32(site.p.bias + 1e-9)))


@kernel("LRN", "InnerLRN", planar=True)
def local_response(site: Site, value: Array) -> Array:
    p, planes = site.p, nchw(site, value)[0]
    squares = np.square(planes)
    if site.stage.kind == "LRN":  # Across the channels, which become the rows of a single plane.
        squares = squares.reshape(1, len(planes), -1)
        window, count = taps.Window((p.size, 1), (1, 1), (p.size // 2, 0), squares.shape[1:]), p.size
    else:
        reach = p.size // 2 * 2 + 1
        window, count = taps.Window((reach, reach), (1, 1), (p.size // 2,) * 2, squares.shape[1:]), p.size**2
    sums = taps.pool(taps.padded(squares, window, 0), window, np.add).reshape(planes.shape)
    return np.asarray(planes * (np.float32(p.k) + sums * np.float32(p.alpha / count)) ** np.float32(-p.beta))


def _mean(value: Array, axes: tuple[int, ...]) -> Array:
    mean = value.mean(axes)
    return np.asarray(mean if value.dtype.kind == "f" else np.trunc(mean))


_REDUCTIONS: dict[str, Callable[[Array, tuple[int, ...]], Any]] = {
    "ReduceSum": np.sum,
    "ReduceMean": _mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceAnd": np.all,
}


@kernel(*_REDUCTIONS)
def reduce(site: Site, value: Array, indices: Array) -> Array:
    """The axes count from the innermost in memory. The output may have another order than the input."""
    reduced = tuple(sorted({inner(value, index) for index in indices.reshape(-1).tolist()}))
    result = np.asarray(_REDUCTIONS[site.stage.kind](value, reduced))
    output = site.stage.outputs[0]
    assert output
    expect_size(site, result.size)
    if site.p.keep_dims and sorted(output.axes) == sorted(site.axes):
        return np.expand_dims(result, reduced).transpose([site.axes.index(axis) for axis in output.axes])
    return result
