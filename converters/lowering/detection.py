"""Operations of detection networks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..ir.api import Node, Output, ops
from ..protocol import Failure
from .toolkit import consumers, known, like, older, opset_of, part, reshape, rule, scaled, shape, take, transpose


@rule("DetectionOutput")
def detection_output(node: Node) -> Any:
    if opset_of(node) < 8:
        return None
    priors = shape(node.input_value(2))[-1] // (4 if node.get_attributes()["normalized"] else 5)
    return older(node, 1, num_classes=shape(node.input_value(1))[-1] // priors)


def _places(regions: Any, axis: int, count: int) -> tuple[Any, Any]:
    """The centres of `count` equal parts of each region along x or y, [regions, count], and the size of a part."""
    start = part(regions, 1, axis, axis + 1)
    size = ops.subtract(part(regions, 1, axis + 2, axis + 3), start)
    return ops.add(start, ops.multiply(size, like(size, [(np.arange(count) + 0.5) / count]))), scaled(size, 1 / count)


def _piecemeal(node: Node, regions: Any) -> Any:
    """Each sample as a region of one pixel around it. If their number adapts, each bin as a region of at least that."""
    (maps, _, batches), attributes = node.input_values(), node.get_attributes()
    (count, channels, rows, columns), samples = shape(node), attributes["sampling_ratio"]
    each = max(samples, 1)
    grid = [count, rows * each, columns * each, 1]
    starts, stops, sizes = [], [], []
    for axis, own in enumerate(([count, 1, grid[2], 1], [count, grid[1], 1, 1])):
        centres, size = _places(regions, axis, grid[2 - axis])
        start = ops.subtract(centres, like(size, 0.5) if samples else scaled(ops.maximum(size, like(size, 1)), 0.5))
        starts.append(ops.broadcast(reshape(start, own), grid))
        stops.append(starts[-1] if samples else ops.broadcast(reshape(ops.add(start, size), own), grid))
        sizes.append(size)
    pieces = reshape(ops.concat(starts + stops, 3), [math.prod(grid), 4])
    images = take(batches, 0, np.repeat(range(count), grid[1] * grid[2]).tolist())
    changes = {"pooled_h": 1, "pooled_w": 1, "sampling_ratio": min(samples, 1), "spatial_scale": 1.0}
    pooled = older(node, 3, [maps, pieces, images], **changes)
    if each > 1:
        combine = ops.reduce_mean if attributes["mode"] == "avg" else ops.reduce_max
        pooled = combine(reshape(pooled, [count * rows, each, grid[2] * channels]), [1], True)
        pooled = combine(reshape(pooled, [count * rows * columns, each, channels]), [1], True)
    result = transpose(reshape(pooled, [count, rows, columns, channels]), [0, 3, 1, 2])
    if samples:
        return result
    sampled = ops.greater(ops.minimum(*sizes), like(maps, 0))  # An empty region has no samples, and gives zeros.
    return ops.multiply(result, reshape(ops.convert(sampled, maps.get_element_type()), [count, 1, 1, 1]))


@rule("ROIAlign")
def roi_align(node: Node) -> Any:
    """The old form has only asymmetric coordinates, and widens every region to a pixel."""
    if opset_of(node) < 9:
        return None
    (maps, regions, batches), attributes = node.input_values(), node.get_attributes()
    if attributes["aligned_mode"] == "asymmetric":
        return older(node, 3)
    scale = attributes["spatial_scale"]
    shift = scale / 2 - 0.5 if attributes["aligned_mode"] == "half_pixel" else -0.5
    pixels, fixed = scaled(regions, scale, shift), known(regions)
    if fixed is not None and ((fixed[:, 2:] - fixed[:, :2]) * scale >= 1).all():
        return older(node, 3, [maps, pixels, batches], spatial_scale=1.0)
    return _piecemeal(node, pixels)


@rule("ROIPooling", "PSROIPooling")
def roi_pooling(node: Node) -> Any:
    """The firmware's maximum never reads a map's last row or column, so the map gets a copy of each."""
    maps, regions = node.input_values()
    if node.get_attributes().get("mode", "average") != "average":
        raise Failure(
            f"MYRIAD would average in the PSROIPooling {node.get_friendly_name()}, which interpolates. Cut the model "
            "before it with mo_params.output, and do the rest on the host."
        )
    if node.get_attributes().get("method") != "max" or "padded" in node.get_rt_info():
        return None
    larger = ops.pad(maps, [0] * 4, [0, 0, 1, 1], "edge")
    pooled = ops.roi_pooling(larger, regions, shape(node)[2:], node.get_attributes()["spatial_scale"], "max")
    pooled.get_rt_info()["padded"] = "yes"
    return pooled


@rule("ExperimentalDetectronPriorGridGenerator")
def prior_grid(node: Node) -> Any:
    """The compiler cannot read this operation's attributes, and the grid depends on nothing but shapes."""
    (priors, maps, image), attributes = node.input_values(), node.get_attributes()
    height, width = attributes["h"] or shape(maps)[2], attributes["w"] or shape(maps)[3]
    if [height, width] != shape(maps)[2:]:
        return None
    strides = [attributes["stride_x"] or shape(image)[3] / width, attributes["stride_y"] or shape(image)[2] / height]
    centres = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * strides
    return reshape(ops.add(like(priors, np.tile(centres, 2)[:, None]), priors), shape(node))


def _is_result(value: Output) -> bool:
    return all(
        user.get_type_name() == "Result" or (user.get_type_name() == "Convert" and _is_result(user.output(0)))
        for user in consumers(value)
    )


@rule("NonMaxSuppression")
def non_max_suppression(node: Node) -> Any:
    """The forms differ in soft suppression. The oldest has room for every box, and the blob says how many it found."""
    sigma = known(node.input_value(5)) if node.get_input_size() > 5 else np.zeros(1)
    if opset_of(node) < 5 or sigma is None or sigma.any():
        return None
    if _is_result(node.output(0)) and not consumers(node.output(1)) and not consumers(node.output(2)):
        inputs = [*node.input_values()[:2], *(reshape(limit, []) for limit in node.input_values()[2:5])]
        rows = older(node, 4, inputs)
        return [ops.maximum(rows, like(rows, -1))]  # Without a layer after it, the compiler would rename the output.
    return older(node, 5).outputs() if opset_of(node) >= 9 else None
