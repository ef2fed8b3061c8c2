"""Emulate the neural compute engine: convolution, with pooling or without, fully connected layers, and pooling."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from . import half, taps
from .toolkit import Site, expect, kernel, nchw, output_nchw

_RIGHT, _BOTTOM, _TOP, _LEFT = 1, 2, 4, 8
_LAST_MODE = 4
_PARTS = ("first", "count", "first_input", "input_count", "accumulates", "buffers_at")
_ON_THE_LAST_PART = ("relu", "threshold", "below", "above")


class _Filter(NamedTuple):
    weights: Array
    """The weights, as [outputs, inputs * taps], or as [outputs, taps] if each output reads only its own input."""
    depthwise: bool
    inputs: Any
    """The channels that have a weight. The compiler pads the input with others, which nothing has written."""
    edges: Array
    """Where each bank's taps start, and where the last bank's end."""
    bias: Array
    scales: Array


def _whole(site: Site, channels: int) -> Any:
    """Return the operation that a stage's descriptors make together, once they are seen to cover each channel once."""
    operations = site.p.operations
    if not hasattr(site.p, "checked"):
        varying = _PARTS + _ON_THE_LAST_PART * (site.stage.kind == "HwFullyConnected")
        forms = {tuple(value for field, value in vars(part).items() if field not in varying) for part in operations}
        if len(forms) > 1:
            raise NotCovered("the accelerator with descriptors that differ")
        reached = 0
        for part in (part for part in operations if not part.accumulates):
            expect(part.first == reached, "its descriptors skip channels")
            reached += part.count
        expect(reached >= channels, "its descriptors leave channels out")
        site.p.checked = True
    return operations[-1]


def _filter(weights: Array, bias: Array | None, scales: Array | None, outputs: int, size: int, banks: int) -> _Filter:
    """Unpack weights that are stored as [outputs / 8][inputs][taps][8]. The result is (sum + bias) * scale."""
    table = weights.reshape(-(-weights.size // (8 * size * _inputs(weights, size))), -1, size, 8)
    table = table.astype(np.float32).transpose(0, 3, 1, 2).reshape(-1, table.shape[1], size)[:outputs]
    offsets, factors = (
        np.full(outputs, absent, np.float32) if vector is None else vector.reshape(-1)[:outputs].astype(np.float32)
        for vector, absent in ((bias, 0), (scales, 1))
    )
    expect(len(table) == len(offsets) == len(factors) == outputs, "it has too few weights")
    used = (table != 0).any(axis=2)
    live = np.flatnonzero(used.any(axis=0))
    if 1 < outputs <= table.shape[1] and np.count_nonzero(used) == np.count_nonzero(used.diagonal()):
        diagonal = table[np.arange(outputs), np.arange(outputs)]
        return _Filter(diagonal, True, slice(outputs), np.array([0, size]), offsets, factors)
    inputs: Any = slice(len(live)) if not len(live) or live[-1] == len(live) - 1 else live
    edges = np.searchsorted(live, np.arange(banks + 1) * -(-table.shape[1] // banks)) * size
    return _Filter(np.ascontiguousarray(table[:, inputs].reshape(outputs, -1)), False, inputs, edges, offsets, factors)


def _inputs(weights: Array, size: int) -> int:
    """Count the inputs. Constant weights are [outputs / 8, inputs, taps, 8], and computed ones leave the taps out."""
    return int(weights.shape[1] if weights.shape[2:] == (size, 8) else weights.shape[2] // size)


def _activate(values: Array, operation: Any) -> Array:
    """The ReLU multiplies by one whole number below its threshold and another above. The scales undo the second."""
    if operation.relu:
        if operation.threshold:
            raise NotCovered("the accelerator's ReLU with a threshold")
        if (operation.below, operation.above) == (0, 1):
            np.maximum(values, np.zeros(values.shape[-1], np.float32), out=values)  # Slow against a single number.
        else:
            values *= np.where(values < 0, np.float32(operation.below), np.float32(operation.above))
    if operation.clamps:
        np.clip(values, np.float32(0), np.float32(operation.ceiling), out=values)
    return values


class _Plan(NamedTuple):
    operation: Any
    filter: _Filter
    window: taps.Window
    pooling: taps.Window | None


def _plan(site: Site, weights: Array, bias: Array | None, scales: Array | None) -> _Plan:
    _, outputs, height, width = output_nchw(site)
    operation = _whole(site, outputs)
    size, stride = (operation.kernel_y or 1, operation.kernel_x or 1), operation.stride or 1
    pooled = (operation.pool_y or 1, operation.pool_x or 1)
    expect(max(pooled) <= 16, "its pooling is too wide")
    expect(0 <= operation.mode <= _LAST_MODE, "it has more banks than the accelerator")
    form = (outputs, size[0] * size[1], 1 << operation.mode)
    filtering = site.prepared(lambda: _filter(weights, bias, scales, *form), form)
    pad = (size[0] // 2, size[1] // 2) if operation.padded else (0, 0)
    window = taps.Window(size, (stride, stride), pad, (height * pooled[0], width * pooled[1]))
    pooling = taps.Window(pooled, pooled, (0, 0), (height, width)) if pooled != (1, 1) else None
    return _Plan(operation, filtering, window, pooling)


def _device() -> ModuleType:
    """Import the device's arithmetic late, as a run without rounding needs no numba."""
    from . import arithmetic

    return arithmetic


def _sums(site: Site, planes: Array, plan: _Plan) -> Array:
    """Return the sums with the bias, as [outputs, rows, columns]."""
    operation, (weights, depthwise, inputs, edges, bias, _), window, _ = plan
    if not weights.size:
        return np.tile(bias[:, None, None], (1, *window.grid))
    covered = taps.padded(planes[inputs], window, 0 if operation.padded else np.nan)
    channels = len(weights) if depthwise else weights.shape[1] // math.prod(window.kernel)
    expect(len(covered) == channels, "its input has too few channels")
    if site.rounding:
        return np.asarray(_device().sums(covered, weights, bias, edges, window, depthwise=depthwise))
    sums = (taps.convolve_each if depthwise else taps.convolve)(covered, weights, window)
    sums += bias[:, None]
    return sums.reshape(-1, *window.grid)


def _peaks(sums: Array, bias: Array) -> Array:
    """Return each channel's largest finite magnitude, before its bias is added or after."""
    rows = sums.reshape(len(sums), -1)
    ends = np.stack([np.fmin.reduce(rows, 1), np.fmax.reduce(rows, 1)])
    if np.isinf(ends).any():
        return _peaks(np.where(np.isinf(rows), np.nan, rows), bias)
    return np.asarray(np.fmax.reduce(np.abs([*ends, *(ends - bias)]), 0, initial=0))


def _stored(site: Site, values: Array) -> Array:
    site.peak = half.peak(values)
    return _device().stored(values) if site.rounding else values


@kernel("HwConvolution", "HwConvolutionPool", "HwFullyConnected", planar=True, weighted=True)
def convolution(site: Site, value: Array, weights: Array, bias: Array | None, scales: Array | None) -> Array:
    operation, filtering, _, pooling = plan = site.planned(lambda: _plan(site, weights, bias, scales))
    sums = _sums(site, nchw(site, value)[0], plan)
    site.sum_peaks = _peaks(sums, filtering.bias)
    sums *= filtering.scales[:, None, None]
    result = _activate(sums, operation)
    return _stored(site, taps.pool(result, pooling, np.maximum) if pooling else result)


@kernel("HwPooling", planar=True)
def pooling(site: Site, value: Array, *_: None) -> Array:
    """An average always counts its padding. A maximum repeats the edges that are named, and is padded only there."""
    batch, channels, height, width = output_nchw(site)
    operation, value = _whole(site, batch * channels), nchw(site, value)
    size, edges = (operation.kernel_y, operation.kernel_x), operation.edges
    before = (edges & _TOP, edges & _LEFT) if edges else (operation.padded, operation.padded)
    pad = (size[0] // 2 * bool(before[0]), size[1] // 2 * bool(before[1]))
    window = taps.Window(size, (operation.stride, operation.stride), pad, (height, width))
    planes = value.reshape(-1, *value.shape[2:])
    if operation.average:
        covered = taps.padded(planes, window, 0 if operation.padded else np.nan)
        means = (
            _device().averages(covered, window)
            if site.rounding
            else taps.pool(covered, window, np.add) / math.prod(size)
        )
        return _stored(site, _activate(means, operation))
    covered = taps.padded(planes, window, -np.inf)  # For a maximum, the same as a repeated edge.
    for axis, edge in ((0, _BOTTOM), (1, _RIGHT)):
        if not edges & edge and window.span(axis) > (end := pad[axis] + planes.shape[axis + 1]):
            covered[(slice(None),) * (axis + 1) + (slice(end, None),)] = 0 if operation.padded else np.nan
    return _activate(taps.pool(covered, window, np.maximum), operation)
