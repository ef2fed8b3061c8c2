"""Emulate the stages that pick, pad and rearrange elements, and those that work out dynamic shapes."""

from __future__ import annotations

import math

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, expect_size, inner, kernel


@kernel("None")
def nothing(_: Site) -> tuple[Array, ...]:
    return ()


@kernel("Copy", "Relayout", moves=True)
def copy(site: Site, value: Array) -> Array:
    expect(value.size == math.prod(site.shape), "its input and output have other sizes")
    return value


@kernel("Permute", moves=True)
def permute(site: Site, value: Array) -> Array:
    result = value.transpose([inner(value, index) for index in reversed(site.p.order[: value.ndim])])
    expect(result.shape == site.shape, "its order does not give its output's shape")
    return result


@kernel("Concat", moves=True)
def concat(site: Site, *values: Array) -> Array:
    return np.concatenate(values, inner(values[0], site.p.axis))


@kernel("Tile", moves=True)
def tile(site: Site, value: Array) -> Array:
    expect_size(site, value.size * site.p.tiles)
    return np.concatenate([value] * site.p.tiles, inner(value, site.p.axis))


@kernel("Broadcast", moves=True)
def broadcast(site: Site, value: Array, _: Array, mapping: Array | None = None) -> Array:
    if mapping is not None:
        sizes = dict(zip(mapping.reshape(-1).tolist(), value.shape))
        value = value.reshape([sizes.get(axis, 1) for axis in range(len(site.shape))])
    return np.broadcast_to(value, site.shape)


@kernel("Pad")
def pad(site: Site, value: Array) -> Array:
    margins = [
        (getattr(site.p, f"before{axis}"), getattr(site.p, f"after{axis}")) for axis in reversed(range(value.ndim))
    ]
    expect(
        tuple(size + sum(margin) for size, margin in zip(value.shape, margins)) == site.shape, "its margins do not fit"
    )
    if not site.p.mode:
        return np.pad(value, margins, constant_values=site.p.value)
    return np.pad(value, margins, {1: "edge", 2: "reflect", 3: "symmetric"}[site.p.mode])  # type: ignore[call-overload,no-any-return]


@kernel("StridedSlice", moves=True)
def strided_slice(site: Site, value: Array, begin: Array, end: Array, strides: Array | None) -> Array:
    """Its bounds are outermost first. A bit that is set in a mask means that the bound counts."""
    p = site.p
    if p.new_axis_mask or p.shrink_mask or p.ellipsis_mask:
        raise NotCovered("StridedSlice that adds, removes or skips axes")
    steps = [1] * begin.size if strides is None else strides.reshape(-1).tolist()
    bounds = enumerate(zip(begin.reshape(-1).tolist(), end.reshape(-1).tolist(), steps))
    return value[
        tuple(
            slice(start if p.begin_mask >> axis & 1 else None, stop if p.end_mask >> axis & 1 else None, step)
            for axis, (start, stop, step) in bounds
        )
    ]


def _inside(indices: Array, size: int | Array) -> tuple[Array, Array]:
    """Return the indices made safe, and which were out of range. The firmware takes no negative index."""
    indices = indices.astype(np.int64)
    outside = (indices < 0) | (indices >= size)
    return np.where(outside, 0, indices), outside


def _unknown(result: Array, where: Array | np.bool_) -> Array:
    """Mark what the device reads out of range, which is not known, so that it is plain to see."""
    if not where.any():
        return result
    return np.where(where, np.nan if result.dtype.kind == "f" else np.iinfo(np.int32).min, result)


@kernel("Gather", moves=True)
def gather(site: Site, value: Array, indices: Array) -> Array:
    axis = inner(value, site.p.axis)
    safe, outside = _inside(indices.reshape(-1), value.shape[axis])
    expect(value.size * safe.size == math.prod(site.shape) * value.shape[axis], "its output has another size")
    if not value.size:
        return _unknown(np.zeros(site.shape, value.dtype), np.ones(site.shape, bool))
    return _unknown(value.take(safe, axis), outside.reshape(-1, *[1] * (value.ndim - 1 - axis)))


@kernel("GatherElements", planar=True, moves=True)
def gather_elements(site: Site, value: Array, indices: Array, rows: Array | None = None) -> Array:
    if rows is not None:
        raise NotCovered("GatherElements with row indices")
    axis = site.p.axis % value.ndim
    safe, outside = _inside(indices, value.shape[axis])
    reach = tuple(slice(None if index == axis else size) for index, size in enumerate(indices.shape))
    return _unknown(np.take_along_axis(value[reach], safe, axis), outside)


@kernel("GatherND", planar=True, moves=True)
def gather_nd(site: Site, value: Array, indices: Array) -> Array:
    batch, depth = site.p.batch_dims, indices.shape[-1]
    count, picked = math.prod(value.shape[:batch]), value.shape[batch : batch + depth]
    safe, outside = _inside(indices.reshape(count, -1, depth), np.array(picked))
    table = value.reshape(count, *picked, -1)
    expect_size(site, safe.size // depth * table.shape[-1])
    return _unknown(table[(np.arange(count)[:, None], *np.moveaxis(safe, -1, 0))], outside.any(-1, keepdims=True))


@kernel("ScatterUpdate", planar=True, moves=True)
def scatter(_: Site, value: Array, indices: Array, updates: Array, axes: Array) -> Array:
    axis, result = int(axes.flat[0]) % value.ndim, value.copy()
    safe, outside = _inside(indices.reshape(-1), value.shape[axis])
    result[(slice(None),) * axis + (safe,)] = updates.reshape(*value.shape[:axis], safe.size, *value.shape[axis + 1 :])
    return _unknown(result, outside.any())


@kernel("ScatterElementsUpdate", planar=True, moves=True)
def scatter_elements(_: Site, value: Array, indices: Array, updates: Array, axes: Array) -> Array:
    axis, result = int(axes.flat[0]) % value.ndim, value.copy()
    grid: list[Array] = list(np.indices(indices.shape, sparse=True))
    grid[axis], outside = _inside(indices, value.shape[axis])
    result[tuple(grid)] = updates
    return _unknown(result, outside.any())


@kernel("ReverseSequence", moves=True)
def reverse_sequence(site: Site, value: Array, lengths: Array) -> Array:
    axes = inner(value, site.p.batch_axis), inner(value, site.p.sequence_axis)
    result = value.copy()
    for row, length in zip(np.moveaxis(result, axes, (0, 1)), lengths.reshape(-1).astype(np.int64).tolist()):
        row[:length] = row[:length][::-1].copy()
    return result


@kernel("OneHot")
def one_hot(site: Site, indices: Array) -> Array:
    expect_size(site, indices.size * site.p.depth)
    hot = indices[..., None] == np.arange(site.p.depth)
    return np.asarray(np.where(np.moveaxis(hot, -1, inner(hot, site.p.axis)), site.p.on, site.p.off))


@kernel("TopK", moves=True)
def top_k(site: Site, value: Array, count: Array) -> tuple[Array, ...]:
    """Of equal values, the one with the lower index comes first."""
    p, axis = site.p, inner(value, site.p.axis)
    ranked = np.argsort(value if p.mode else -value, axis, kind="stable")
    best = ranked[(slice(None),) * axis + (slice(int(count.flat[0])),)]
    best = np.sort(best, axis) if p.sort == 2 else best
    return (np.take_along_axis(value, best, axis),) * bool(p.has_values) + (best,) * bool(p.has_indices)


@kernel("NonZero", planar=True, moves=True, sizes_itself=True)
def non_zero(site: Site, value: Array) -> tuple[Array, ...]:
    places = np.array(np.nonzero(value))
    padded = np.zeros(site.shape or places.shape, np.int64)
    padded[:, : places.shape[1]] = places
    return padded, np.array(places.shape)


@kernel("OutShapeOfReshape", moves=True)
def shape_after_reshape(site: Site, before: Array, pattern: Array) -> Array:
    old, new = before.reshape(-1).tolist(), pattern.reshape(-1).tolist()
    new = [old[axis] if size == 0 and site.p.special_zero else size for axis, size in enumerate(new)]
    known = math.prod(size for size in new if size != -1)
    return np.array([size if size != -1 else math.prod(old) // known if known else 0 for size in new])
