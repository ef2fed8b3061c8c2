"""Emulate resizing, and the spreading that turns a deconvolution into a convolution."""

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, kernel, nchw, output_nchw

_HALF_PIXEL, _PYTORCH_HALF_PIXEL, _ASYMMETRIC, _TF_HALF_PIXEL, _ALIGN_CORNERS = range(5)
_PREFER_FLOOR, _PREFER_CEIL, _FLOOR, _CEIL, _SIMPLE = range(5)


def _sources(before: int, after: int, placing: int) -> Array:
    """Return where each element of the output lies in the input."""
    places, ratio = np.arange(after), before / after
    if placing == _ALIGN_CORNERS:
        return places * ((before - 1) / max(after - 1, 1))
    if placing == _PYTORCH_HALF_PIXEL and after == 1:
        return np.zeros(1)
    shifts = {_HALF_PIXEL: (0.5, 0.5), _PYTORCH_HALF_PIXEL: (0.5, 0.5), _ASYMMETRIC: (0, 0), _TF_HALF_PIXEL: (0.5, 0)}
    return np.round((places + shifts[placing][0]) * ratio - shifts[placing][1], 9)


@kernel("Resample", planar=True, moves=True)
def nearest(site: Site, value: Array) -> Array:
    """Blobs from before 2021 name no modes, and round the centres of their pixels."""
    p, value = site.p, nchw(site, value)
    if p.antialias or p.mode:
        raise NotCovered("Resample with antialiasing")
    rounding = _PREFER_CEIL if p.rounding is None else p.rounding
    for axis, after in enumerate(output_nchw(site)[2:], 2):
        before = value.shape[axis]
        places = _sources(before, after, p.placing or _HALF_PIXEL)
        rounded = {
            _PREFER_FLOOR: np.ceil(places - 0.5),
            _PREFER_CEIL: np.floor(places + 0.5),
            _FLOOR: np.floor(places),
            _CEIL: np.ceil(places),
            _SIMPLE: np.ceil(places) if after < before else np.trunc(places),
        }[rounding]
        value = value.take(np.clip(rounded, 0, before - 1).astype(np.intp), axis)
    return value


@kernel("Interp", planar=True)
def linear(site: Site, value: Array) -> Array:
    """Mode 1 is Caffe's Interp, which Intel's test runs asymmetrically although its placing says half pixel."""
    p, value = site.p, nchw(site, value)
    placing = _ALIGN_CORNERS if p.align_corners else p.placing if p.mode == 3 else _ASYMMETRIC
    for axis, after in enumerate(output_nchw(site)[2:], 2):
        before = value.shape[axis]
        places = np.clip(_sources(before, after, placing), 0, before - 1)
        first = places.astype(np.intp)
        share = (places - first).astype(np.float32).reshape(-1, *[1] * (3 - axis))
        value = value.take(first, axis) * (1 - share) + value.take(np.minimum(first + 1, before - 1), axis) * share
    return value


@kernel("Upsampling", planar=True, moves=True)
def spread(site: Site, value: Array) -> Array:
    p = site.p
    expect(min(p.factor_x, p.factor_y, p.factor_z) > 0, "it has no factor")
    whole = np.zeros(output_nchw(site), np.float32)
    _, channels, height, width = whole.shape
    whole[
        :,
        p.front : channels - p.back : p.factor_z,
        p.top : height - p.bottom : p.factor_y,
        p.left : width - p.right : p.factor_x,
    ] = nchw(site, value)
    return whole
