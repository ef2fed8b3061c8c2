"""Lower pooling and resizing."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ....base.half import HALF_MAX
from ....graphs.api import Node, Value, ops
from .making import NEARLY_ZERO, along, like, make, older, reshape, sliced, take
from .reading import consumers, evaluate, is_real, known, opset_of, producer, shape
from .toolkit import Replacement, is_settled, late_rule, rule, settled


def _windows(node: Node) -> list[list[list[int]]]:
    """Return, for each spatial axis and output position, the input positions that it pools. Some lie in the padding."""
    attributes, sizes = node.get_attributes(), shape(node.input_value(0))[2:]
    windows = []
    for axis, (size, count) in enumerate(zip(sizes, shape(node.output(0))[2:])):
        kernel, stride = attributes["kernel"][axis], attributes["strides"][axis]
        dilation = (attributes.get("dilations") or [1] * len(sizes))[axis]
        before = 0 if attributes["auto_pad"] == "valid" else attributes["pads_begin"][axis]
        if attributes["auto_pad"].startswith("same"):
            total = max((count - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
            before = total // 2 if attributes["auto_pad"] == "same_upper" else total - total // 2
        windows.append([[place * stride - before + tap * dilation for tap in range(kernel)] for place in range(count)])
    return windows


def _is_native(node: Node) -> bool:
    attributes = node.get_attributes()
    return len(attributes["kernel"]) == 2 and set(attributes.get("dilations") or [1]) == {1} and is_real(node.output(0))


def _native_pool(node: Node) -> Node | None:
    """Return the opset 1 form, if it is the same operation and one that the plugin has."""
    roundings = [node.get_attributes()["rounding_type"].removesuffix("_torch"), "floor"] if _is_native(node) else []
    for rounding in dict.fromkeys(roundings):
        if shape(pool := older(node, 1, rounding_type=rounding)) == shape(node.output(0)):
            return pool
    return None


def _taps(places: list[list[int]], size: int) -> list[list[int]]:
    """Return, for each tap of the kernel, the position that it reads in each window. No tap reads the padding."""
    inside = [[index for index in place if 0 <= index < size] or [0] for place in places]
    return [[place[min(tap, len(place) - 1)] for place in inside] for tap in range(max(map(len, inside)))]


def _maximum_over(value: Value, windows: list[list[list[int]]]) -> Value:
    for axis, places in enumerate(windows, 2):
        value = functools.reduce(ops.maximum, (take(value, axis, tap) for tap in _taps(places, shape(value)[axis])))
    return value


def _mean_over(value: Value, windows: list[list[list[int]]], padded: list[range] | None = None) -> Value:
    """Average each window. `padded` has, for each axis, the positions in the divisor, if not those inside."""
    for axis, places in enumerate(windows, 2):
        size = shape(value)[axis]
        matrix = np.zeros((size, len(places)))
        for column, place in enumerate(places):
            count = sum(index in (padded[axis - 2] if padded else range(size)) for index in place)
            matrix[[index for index in place if 0 <= index < size], column] = 1 / max(count, 1)
        value = along(value, axis, matrix)
    return value


def _maximum_and_place(node: Node) -> list[Value]:
    """Return the first of each window's largest elements, and its index among those from the attribute's axis on."""
    value, windows, sizes = node.input_value(0), _windows(node), shape(node.input_value(0))
    numbers = np.arange(math.prod(sizes)).reshape(sizes) % math.prod(sizes[node.get_attributes()["axis"] :])
    places = ops.constant(numbers.astype(np.int32))
    for axis in reversed(range(2, len(sizes))):
        first, *others = _taps(windows[axis - 2], sizes[axis])
        best, where = take(value, axis, first), take(places, axis, first)
        for indices in others:
            candidate = take(value, axis, indices)
            best, where = (
                ops.maximum(best, candidate),
                ops.select(ops.greater(candidate, best), take(places, axis, indices), where),
            )
        value, places = best, where
    return [value, ops.convert(places, node.get_output_element_type(1))]


def _margins(value: Value, windows: list[list[list[int]]]) -> tuple[list[int], list[int]]:
    """Return how far the windows reach past the start and the end of each axis."""
    after = [max(places[-1][-1] + 1 - size, 0) for places, size in zip(windows, shape(value)[2:])]
    return [-places[0][0] for places in windows], after


def _pools_padding(node: Node) -> bool:
    """Tell whether a window lies wholly in the padding, which the firmware does not take."""
    before, after = _margins(node.input_value(0), _windows(node))
    return any(max(pads) >= size for *pads, size in zip(before, after, node.get_attributes()["kernel"]))


def _padded(value: Value, before: list[int], after: list[int], fill: float) -> Node:
    return make("Pad", 1, [value, [0, 0, *before], [0, 0, *after], like(value, fill)], pad_mode="constant")


@rule("MaxPool")
def max_pool(node: Node) -> Replacement:
    """MaxPool(x) -> MaxPool-1(x) if it is 2-D, real and undilated, or else max(x at tap 0, x at tap 1, ...) along each
    axis
    """
    if node.get_output_size() > 1 and consumers(node.output(1)):
        return _maximum_and_place(node)
    if _is_native(node) and _pools_padding(node):
        whole = _padded(node.input_value(0), *_margins(node.input_value(0), _windows(node)), -HALF_MAX)
        return [older(node, 1, [whole], rounding_type="floor", auto_pad="valid", pads_begin=[0, 0], pads_end=[0, 0])]
    if pool := _native_pool(node):
        return [pool] if opset_of(node) > 1 else None
    return [_maximum_over(node.input_value(0), _windows(node))]


def _counted(node: Node, windows: list[list[list[int]]]) -> list[range]:
    """Return, for each axis, the positions that count in an average's divisor."""
    attributes, sizes = node.get_attributes(), shape(node.input_value(0))[2:]
    if attributes["exclude-pad"] or attributes["auto_pad"] == "valid":
        return [range(size) for size in sizes]
    if attributes["auto_pad"].startswith("same"):
        return [range(places[0][0], places[-1][-1] + 1) for places in windows]
    return [range(places[0][0], size + pad) for places, size, pad in zip(windows, sizes, attributes["pads_end"])]


def _plane_average(node: Node, windows: list[list[list[int]]], counted: list[range]) -> Value | None:
    """Return a 2-D average in a form that the device computes correctly.

    The accelerator divides by the whole kernel, and pads all sides or none. The shaves know only the leading pads. So
    any other padding is written out, every sum is divided by the whole kernel, and the edges are then corrected. So is
    padding that the firmware forbids: with a kernel of the input's size, or with a window wholly in it.
    """
    value, attributes = node.input_value(0), node.get_attributes()
    kernel, strides, grid = attributes["kernel"], attributes["strides"], shape(node)[2:]
    before, after = _margins(value, windows)
    down, across = (
        [sum(i in counting for i in place) for place in places] for places, counting in zip(windows, counted)
    )
    counts = np.outer(down, across)
    whole, padded = bool((counts == math.prod(kernel)).all()), any(before + after)
    on_shaves = max(grid) <= 5 or (kernel == [3, 3] and strides[1] == 2)
    forbidden = padded and (_pools_padding(node) or (kernel == shape(value)[2:] and strides[1] == 1))
    excludes = attributes["exclude-pad"] and (not padded or on_shaves) and not forbidden
    lopsided = padded and any(last > first or first != size // 2 for first, last, size in zip(before, after, kernel))
    if opset_of(node) == 1 and not any(attributes["pads_end"]) and not padded:
        return None
    if forbidden or (lopsided and not excludes):
        value, before, after = _padded(value, before, after, NEARLY_ZERO), [0, 0], [0, 0]
    pads = {"pads_begin": before, "pads_end": after, "auto_pad": "explicit", "exclude-pad": excludes}
    pool = settled(older(node, 1, [value], rounding_type="floor", **pads))
    if excludes or whole:
        return pool
    return ops.multiply(pool, like(pool, (math.prod(kernel) / np.maximum(counts, 1))[None, None]))


@rule("AvgPool")
def average_pool(node: Node) -> Replacement:
    """AvgPool(x) -> AvgPool-1(Pad(x)) * kernel / count if it is 2-D, or else x @ matrix along each axis"""
    if is_settled(node):
        return None
    windows = _windows(node)
    if _is_native(node):
        return _plane_average(node, windows, _counted(node, windows))
    return _mean_over(node.input_value(0), windows, _counted(node, windows))


@rule("AdaptiveAvgPool", "AdaptiveMaxPool")
def adaptive_pool(node: Node) -> Replacement:
    """AdaptivePool(x) -> Pool(x, kernel = strides = size / count) if that is whole, or else window by window"""
    value, average = node.input_value(0), node.get_type_name() == "AdaptiveAvgPool"
    if not average and consumers(node.output(1)):
        return None
    pairs = list(zip(shape(value)[2:], shape(node.output(0))[2:]))
    if len(pairs) == 2 and not any(size % count for size, count in pairs):
        kernel = [size // count for size, count in pairs]
        attributes = {
            "kernel": kernel,
            "strides": kernel,
            "pads_begin": [0, 0],
            "pads_end": [0, 0],
            "exclude-pad": True,
        }
        return [make("AvgPool" if average else "MaxPool", 1, [value], **attributes)]
    windows = [
        [list(range(place * size // count, -(-(place + 1) * size // count))) for place in range(count)]
        for size, count in pairs
    ]
    return [(_mean_over if average else _maximum_over)(value, windows)]


def _resize_inputs(node: Node) -> tuple[list[int], list[float]] | None:
    """Return the axes that are resized, and each one's factor."""
    inputs, newest = [known(value) for value in node.input_values()[1:]], opset_of(node) >= 11
    if any(value is None for value in inputs):
        return None
    lists = [value.reshape(-1).tolist() for value in inputs if value is not None]
    before, after = shape(node.input_value(0)), shape(node)
    axes = [axis % len(before) for axis in (lists[-1] if len(lists) > (1 if newest else 2) else range(len(before)))]
    by_scale = node.get_attributes()["shape_calculation_mode"] == "scales"
    return axes, lists[0 if newest else 1] if by_scale else [after[axis] / before[axis] for axis in axes]


def _resized(node: Node, value: Value, plane: list[int], **changes: Any) -> Node:
    """Return the stage, over the last two axes."""
    rank, scales = len(shape(value)), ops.constant((np.array(plane) / shape(value)[-2:]).astype(np.float32))
    changes = {"shape_calculation_mode": "sizes", "pads_begin": [0] * rank, "pads_end": [0] * rank, **changes}
    return settled(older(node, 4, [value, plane, scales, [rank - 2, rank - 1]], **changes))


def _half_pixel(node: Node, factors: list[int]) -> Value:
    """Resize by whole factors. Intel tested no half-pixel centres, which lie at asymmetric ones or midway."""
    value, plane = node.input_value(0), shape(node)[2:]
    leads = [int(factor > 1 and size > 1) for factor, size in zip(factors, shape(value)[2:])]
    value = make("Pad", 1, [value, [0, 0, *leads], [0] * 4], pad_mode="edge") if any(leads) else value
    larger = [size * factor for size, factor in zip(shape(value)[2:], factors)]
    value = _resized(node, value, larger, mode="linear", coordinate_transformation_mode="asymmetric")
    kernel = [1 + (lead and not factor % 2) for lead, factor in zip(leads, factors)]
    starts = [lead * (factor + 1) // 2 for lead, factor in zip(leads, factors)]
    value = sliced(value, {2 + i: range(starts[i], starts[i] + plane[i] + kernel[i] - 1) for i in (0, 1)})
    window = {"kernel": kernel, "strides": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0], "exclude-pad": True}
    return make("AvgPool", 1, [value], **window) if 2 in kernel else value


@late_rule("Interpolate")
def planar_resize(node: Node) -> Replacement:
    """Interpolate(x, linear_onnx) -> Reshape(Interpolate(Reshape(x), linear_onnx))

    The firmware has the mode linear_onnx only for planar pictures, and a reshape gives one.
    """
    value = node.input_value(0)
    if not is_settled(node) or node.get_attributes()["mode"] != "linear_onnx" or producer(value, "Reshape"):
        return None
    *stack, height, width = shape(value)
    planes = reshape(value, [*[1] * (len(stack) == 1), math.prod(stack), height, width])
    return reshape(_resized(node, planes, shape(node)[-2:]), shape(node))


@rule("Interpolate")
def interpolate(node: Node) -> Replacement:
    """Interpolate(x) -> Interpolate-4(x) in one of the plugin's few 2-D modes, or else x @ matrix along each axis

    Every mode is linear along each axis, and a run on a unit matrix gives the matrix.
    """
    if opset_of(node) == 1 or is_settled(node) or not (resized := _resize_inputs(node)):
        return None
    value, attributes = node.input_value(0), node.get_attributes()
    before, after = shape(value), shape(node)
    factors = {axis: factor for axis, factor in zip(*resized) if factor != 1 or before[axis] != after[axis]}
    if any(attributes["pads_begin"]) or any(attributes["pads_end"]):
        return None
    mode, placing = attributes["mode"], attributes["coordinate_transformation_mode"]
    whole = all(factor == after[axis] / before[axis] for axis, factor in factors.items())
    if len(before) == 4 and set(factors) <= {2, 3} and whole and not attributes["antialias"]:
        multiples, linear = all(factor == int(factor) for factor in factors.values()), mode in ("linear", "linear_onnx")
        floors = placing == "asymmetric" and attributes["nearest_mode"] in ("floor", "simple")
        if mode == "nearest" and multiples and floors:
            return _resized(node, value, after[2:], nearest_mode="floor")
        if linear and placing in ("asymmetric", "align_corners"):  # This mode takes both memory orders.
            return _resized(node, value, after[2:], mode="linear")
        if linear and multiples and placing in ("half_pixel", "pytorch_half_pixel"):
            return _half_pixel(node, [int(factors.get(axis, 1)) for axis in (2, 3)])
        if linear and placing == "half_pixel":
            return _resized(node, value, after[2:], mode="linear_onnx")
    for axis, factor in factors.items():
        unit = ops.constant(np.eye(before[axis], dtype=np.float32).reshape(1, before[axis], 1, before[axis]))
        by_scale = attributes["shape_calculation_mode"] == "scales"
        target = ops.constant(np.array([1, factor], np.float32)) if by_scale else [1, after[axis]]
        probe = older(node, 11, [unit, target, [2, 3]], pads_begin=[0] * 4, pads_end=[0] * 4)
        if (matrix := evaluate(probe)) is None:
            return None
        value = along(value, axis, matrix.reshape(before[axis], after[axis]))
    return value
