"""Emulate the stages that pool regions of a feature map."""

import math

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, kernel, nchw, rounded

_REPACKING = 0
_MOST_SAMPLES = 1 << 31
_AT_ONCE = 1 << 20
"""Values that are interpolated in one go."""


def _sampled(maps: Array, images: Array, down: Array, across: Array, margin: int) -> Array:
    """Return bilinear samples [regions, down, across, channels]. Further than `margin` outside a map they are zero."""
    taps = []
    for places, size in zip((down, across), maps.shape[2:]):
        inside = (places >= -margin) & (places <= size - 1 + margin)
        places = np.clip(np.where(inside, places, 0), 0, size - 1)
        low = places.astype(np.int64)
        share = (places - low).astype(np.float32)
        taps.append([(low, (1 - share) * inside), (np.minimum(low + 1, size - 1), share * inside)])
    return np.asarray(
        sum(
            maps[images[:, None, None], :, rows[:, :, None], columns[:, None]] * (a[:, :, None] * b[:, None])[..., None]
            for rows, a in taps[0]
            for columns, b in taps[1]
        )
    )


def _aligned(site: Site, maps: Array, images: Array, regions: Array, largest: bool = False) -> Array:
    """Regions are in the maps' pixels, and count as at least one of them wide and high."""
    p, channels = site.p, maps.shape[1]
    bins = np.array([p.pooled_w, p.pooled_h])
    expect(site.shape[1:] == (channels, p.pooled_h, p.pooled_w), "its output has another shape")
    result = np.full((len(regions), *site.shape[1:]), np.nan, np.float32)
    sizes = np.maximum(regions[:, 2:] - regions[:, :2], 1) / bins.astype(np.float32)
    sound = np.isfinite(regions).all(1) & (images >= 0) & (images < len(maps))
    grids = np.full(sizes.shape, p.sampling_ratio) if p.sampling_ratio > 0 else np.ceil(sizes)
    samples = grids[sound].prod(1, dtype=float) * math.prod(site.shape[1:])
    expect(samples.sum() <= _MOST_SAMPLES and samples.max(initial=0) <= _AT_ONCE << 6, "it takes too many samples")
    for grid in np.unique(grids[sound], axis=0).astype(np.int64):
        alike = np.flatnonzero(sound & (grids == grid).all(1))
        step = max(_AT_ONCE // int(grid.prod() * math.prod(site.shape[1:])), 1)
        for batch in (alike[start : start + step] for start in range(0, len(alike), step)):
            across, down = (
                regions[batch, axis, None] + sizes[batch, axis, None] * (np.arange(count) + 0.5) / grid[axis]
                for axis, count in enumerate(bins * grid)
            )
            values = _sampled(maps, images[batch], down, across, 1)
            values = values.reshape(len(batch), p.pooled_h, grid[1], p.pooled_w, grid[0], channels)
            result[batch] = (values.max((2, 4)) if largest else values.mean((2, 4))).transpose(0, 3, 1, 2)
    return result


@kernel("ROIAlign", planar=True)
def roi_align(site: Site, maps: Array, *rest: Array) -> Array:
    """A wide map is first repacked, into an order that only the next step reads. Here that is a copy."""
    if site.p.step == _REPACKING:
        return maps
    regions, images = rest
    scaled = regions * np.float32(site.p.spatial_scale)
    return _aligned(site, nchw(site, maps), images.reshape(-1), scaled, largest=bool(site.p.mode))


@kernel("ROIFeatureExtractor", planar=True)
def pyramid_features(site: Site, regions: Array, *levels: Array) -> tuple[Array, ...]:
    """A region of 224 pixels a side reads level 2, and each doubling the next. An empty one gives zeros."""
    areas = (regions[:, 2:] - regions[:, :2]).prod(1)
    chosen = np.clip(np.floor(np.log2(np.sqrt(areas) / 224 + np.float32(1e-6)) + 2), 0, len(levels) - 1)
    result = np.zeros(site.shape, np.float32)
    for level, maps in enumerate(levels):
        members = np.flatnonzero((areas > 0) & (chosen == level))
        result[members] = _aligned(
            site, maps, np.zeros_like(members), regions[members] / np.float32(site.p.scales[level])
        )
    return result, regions


def _one_image(site: Site, maps: Array) -> Array:
    maps = nchw(site, maps)
    if len(maps) > 1:  # Intel's references do not read a region's image number as one.
        raise NotCovered(f"{site.stage.kind} over a batch")
    return maps


def _spans(starts: Array, stops: Array, limit: int) -> list[list[slice]]:
    bounds = (np.clip(np.nan_to_num(edges), 0, limit).astype(np.int64).tolist() for edges in (starts, stops))
    return [list(map(slice, *pair)) for pair in zip(*bounds)]


def _pooled(site: Site, planes: Array, spans: list[list[list[slice]]], combine: str) -> Array:
    """Pool `planes`, which is [channels, bins down, bins across, height, width]. An empty bin gives zero."""
    expect(math.prod(site.shape) * planes[0, 0, 0].size <= _MOST_SAMPLES << 10, "it pools too much")
    result = np.zeros(site.shape, np.float32)
    for bins, columns, rows in zip(result, *spans):
        for down, across in np.ndindex(*bins.shape[1:]):
            if (window := planes[:, down, across, rows[down], columns[across]]).size:
                bins[:, down, across] = getattr(window, combine)((1, 2))
    return result


@kernel("ROIPooling", planar=True)
def roi_pooling(site: Site, maps: Array, regions: Array) -> Array:
    """The maximum never reads a map's last row or column, as in the reference that Intel's devices matched."""
    p, maps, corners = site.p, _one_image(site, maps), regions.reshape(-1, 5)[:, 1:]
    expect(site.shape == (len(corners), maps.shape[1], p.pooled_h, p.pooled_w), "its output has another shape")
    axes = list(enumerate(zip((p.pooled_w, p.pooled_h), maps.shape[:1:-1])))
    if p.method:  # Bilinear, with regions in shares of the map.
        if min(p.pooled_w, p.pooled_h) == 1:
            raise NotCovered("bilinear ROIPooling to a single row or column")
        across, down = (
            np.linspace(corners[:, axis], corners[:, axis + 2], count, axis=1) * (size - 1)
            for axis, (count, size) in axes
        )
        return _sampled(maps, np.zeros(len(corners), np.int64), down, across, 0).transpose(0, 3, 1, 2)
    corners, spans = rounded(corners * np.float32(p.spatial_scale)), []
    for axis, (count, size) in axes:
        start, stop = corners[:, axis::2].T[:, :, None]
        edges = np.arange(count + 1) * (stop - start + 1) / count
        spans.append(_spans(start + np.trunc(edges[:, :-1]), start + np.ceil(edges[:, 1:]), size - 1))
    planes = np.broadcast_to(maps[0, :, None, None], (*site.shape[1:], *maps.shape[2:]))
    return _pooled(site, planes, spans, "max")


@kernel("PSROIPooling", planar=True)
def position_sensitive_pooling(site: Site, maps: Array, regions: Array) -> Array:
    """Each bin averages a channel of its own."""
    p, maps, corners = site.p, _one_image(site, maps), regions.reshape(-1, 5)[:, 1:]
    expect(site.shape == (len(corners), p.output_dim, p.group_size, p.group_size), "its output has another shape")
    corners, spans = rounded(corners + np.array([0, 0, 1, 1], np.float32)) * np.float32(p.spatial_scale), []
    for axis, size in enumerate(maps.shape[:1:-1]):
        start, stop = corners[:, axis::2].T[:, :, None]
        edges = start + np.arange(p.group_size + 1, dtype=np.float32) * np.maximum(stop - start, 0.1) / p.group_size
        spans.append(_spans(np.floor(edges[:, :-1]), np.ceil(edges[:, 1:]), size))
    return _pooled(site, maps.reshape(*site.shape[1:], *maps.shape[2:]), spans, "mean")
