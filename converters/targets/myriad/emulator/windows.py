"""Emulate convolution, deconvolution and pooling on the shaves."""

import numpy as np

from ....runtime.streams import Array
from . import taps
from .toolkit import Site, expect, kernel, nchw, output_nchw


def _window(site: Site) -> taps.Window:
    p, (_, _, height, width) = site.p, output_nchw(site)
    dilation = (getattr(p, "dilation_y", 1), getattr(p, "dilation_x", 1))
    return taps.Window(
        (p.kernel_y, p.kernel_x), (p.stride_y, p.stride_x), (p.pad_y, p.pad_x), (height, width), dilation
    )


def _matrix(weights: Array, stored: str, inputs: int, outputs: int) -> Array:
    """Return [outputs, inputs * taps], from weights whose axes are `stored`: O for outputs, I inputs and K taps."""
    shape = [{"O": outputs, "I": inputs, "K": -1}[axis] for axis in stored]
    return (
        weights.reshape(shape).transpose([stored.index(axis) for axis in "OIK"]).astype(np.float32).reshape(outputs, -1)
    )


def _stored_order(site: Site, inputs: int, outputs: int) -> str:
    """Return the order of the weights. The blob has none: compiler and firmware choose by the kind and the sizes."""
    across, down = site.p.kernel_x, site.p.kernel_y
    if site.stage.kind == "Im2ColConvolution":
        return "OKI"
    spatial = 1 < across < 12 and across % 2 and down != 1 and inputs * outputs <= 256
    return "KIO" if site.interleaved and spatial else "KOI"


@kernel("Convolution", "Im2ColConvolution", planar=True, weighted=True)
def convolution(site: Site, value: Array, weights: Array) -> Array:
    planes, outputs, window = nchw(site, value)[0], output_nchw(site)[1], _window(site)
    order = _stored_order(site, len(planes), outputs)
    matrix = site.prepared(lambda: _matrix(weights, order, len(planes), outputs), order, outputs)
    expect(matrix.shape[1] == len(planes) * window.kernel[0] * window.kernel[1], "its weights do not fit")
    return taps.convolve(taps.padded(planes, window, 0), matrix, window)


@kernel("DepthwiseConvolution", planar=True)
def depthwise(site: Site, value: Array, weights: Array) -> Array:
    planes, window = nchw(site, value)[0], _window(site)
    filters = weights.reshape(window.kernel[0] * window.kernel[1], len(planes)).T
    return taps.convolve_each(taps.padded(planes, window, 0), filters, window)


def _spread(planes: Array, window: taps.Window) -> tuple[Array, taps.Window]:
    """A deconvolution is a convolution over the input with zeros between its elements. Its weights come flipped."""
    plain = taps.Window(window.kernel, (1, 1), (0, 0), window.grid)
    whole = np.zeros((len(planes), plain.span(0), plain.span(1)), planes.dtype)
    places = [
        np.arange(size) * stride + reach - 1 - pad
        for size, stride, reach, pad in zip(planes.shape[1:], window.stride, window.kernel, window.pad)
    ]
    down, across = ((place >= 0) & (place < size) for place, size in zip(places, whole.shape[1:]))
    whole[:, places[0][down, None], places[1][across]] = planes[:, down][:, :, across]
    return whole, plain


@kernel("Deconvolution", planar=True, weighted=True)
def deconvolution(site: Site, value: Array, weights: Array) -> Array:
    planes, outputs, window = nchw(site, value)[0], output_nchw(site)[1], _window(site)
    matrix = site.prepared(lambda: _matrix(weights, "KOI", len(planes), outputs), outputs)
    expect(matrix.shape[1] == len(planes) * window.kernel[0] * window.kernel[1], "its weights do not fit")
    whole, plain = _spread(planes, window)
    return taps.convolve(whole, matrix, plain)


@kernel("DepthwiseDeconvolution", planar=True)
def depthwise_deconvolution(site: Site, value: Array, weights: Array) -> Array:
    planes, window = nchw(site, value)[0], _window(site)
    size = window.kernel[0] * window.kernel[1]
    filters = weights.reshape(size, len(planes)).T if site.interleaved else weights.reshape(len(planes), size)
    whole, plain = _spread(planes, window)
    return taps.convolve_each(whole, filters, plain)


def _planes(site: Site, value: Array) -> Array:
    value = nchw(site, value)
    return value.reshape(-1, *value.shape[2:])


@kernel("MaxPool", planar=True, moves=True)
def max_pool(site: Site, value: Array) -> Array:
    window = _window(site)
    return taps.pool(taps.padded(_planes(site, value), window, -np.inf), window, np.maximum)


@kernel("GlobalMaxPool", planar=True, moves=True)
def global_max_pool(site: Site, value: Array) -> Array:
    return np.asarray(_planes(site, value).max(axis=(1, 2)))


@kernel("AvgPool", planar=True)
def average_pool(site: Site, value: Array) -> Array:
    """Where padding counts, it ends as far past the input as it starts before it, as in Caffe."""
    planes, window = _planes(site, value), _window(site)
    sums = taps.pool(taps.padded(planes, window, 0), window, np.add)
    counts = []
    for size, reach, stride, pad, count in zip(planes.shape[1:], *window[:4]):
        starts, margin = np.arange(count) * stride - pad, 0 if site.p.exclude_pad else pad
        counts.append(np.minimum(starts + reach, size + margin) - np.maximum(starts, -margin))
    return np.asarray(sums / np.outer(*counts).astype(np.float32))
