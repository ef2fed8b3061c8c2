"""Recipes for operations that the compiler lacks, as detectors' heads, warps and audio front ends have them."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from benchmarks.random_graphs.graph import Builder
from benchmarks.random_graphs.recipes import broadcastable, indices_of, recipe


@recipe(1)
def inverse_trigonometry(g: Builder) -> Any:
    if g.chance(0.5):
        return g.add("Atan", g.add("Mul", g.pick(), g.one(1.0, 8.0)))
    return g.add(g.one("Asin", "Acos"), g.add("Clip", g.pick(exact=True), -1.0, 1.0))


@recipe(1.5)
def grid_sample(g: Builder) -> Any:
    x = g.pick("f", [4])
    places = g.random.integers(-24, 25, [g.shape(x)[0], g.between(1, 12), g.between(1, 12), 2]) / g.one(8, 16, 16)
    mode, padding = g.one("bilinear", "bilinear", "nearest", "bicubic"), g.one("zeros", "border", "reflection")
    # ONNX Runtime moves a place that is outside before it finds the pixels around it, and not each of those.
    places = places.clip(-0.5, 0.5) if mode == "bicubic" and padding == "border" else places
    # It also rounds before it reflects, where PyTorch reflects first. They differ in a tie.
    places = places.clip(-1, 1) if mode == "nearest" and padding == "reflection" else places
    grid = g.one(g.input, g.input, g.constant)(places.astype(np.float32))
    return g.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.between(0, 1))


@recipe(2)
def scatter_with_reduction(g: Builder) -> Any:
    x, reduction = g.pick("fi"), g.one("none", "add", "add", "mul", "max", "min")
    shape, axis = g.shape(x), g.axis(x)
    if math.prod(shape) > 20_000:
        return []
    if reduction == "none" or g.chance(0.5):
        sizes = shape[: g.between(1, len(shape))]
        rows = g.random.choice(math.prod(sizes), g.between(1, min(math.prod(sizes), 5)), reduction != "none")
        places = indices_of(g, np.stack(np.unravel_index(rows, sizes), -1), np.array(sizes))
        updates = g.operand([len(rows), *shape[len(sizes) :]], g.dtype(x))
        return g.add("ScatterND", x, places, updates, reduction=reduction)
    counts = [g.between(1, 4) if own == axis % len(shape) else g.one(n, n, -(-n // 2)) for own, n in enumerate(shape)]
    places = indices_of(g, g.random.integers(0, shape[axis], counts), shape[axis])
    return g.add("ScatterElements", x, places, g.operand(counts, g.dtype(x)), axis=axis, reduction=reduction)


@recipe(1.5)
def fourier(g: Builder) -> Any:
    if g.chance(0.4):
        size = g.one(8, 12, 20, 64)
        x = g.input(g.numbers([g.one(1, 2), size + g.between(0, 90), 1]))
        return g.add("STFT", x, g.between(1, size), g.weights([size]), size)
    x = g.pick("f", [2, 3, 4])
    rank, real = len(g.shape(x)), g.chance(0.5)
    x = g.add("Unsqueeze", x, [rank])
    x = x if real else g.add("Concat", x, g.operand(g.shape(x)), axis=-1)
    mode = g.one({}, {"onesided": 1}) if real else {"inverse": g.between(0, 1)}
    return g.add("DFT", x, axis=g.between(1, rank - 1), **mode)


@recipe(0.5)
def fold(g: Builder) -> Any:
    size, kernel, strides, pad = ([g.between(*own) for _ in range(2)] for own in ((4, 12), (1, 3), (1, 3), (0, 1)))
    blocks = math.prod((n + 2 * p - k) // s + 1 for n, k, s, p in zip(size, kernel, strides, pad, strict=True))
    x = g.input(g.numbers([g.one(1, 2), g.between(1, 4) * math.prod(kernel), blocks]))
    return g.add("Col2Im", x, size, kernel, strides=strides, pads=pad * 2)


@recipe(2.5)
def integer_layer(g: Builder) -> Any:
    x = g.pick("i")
    shape, dtype, axis = g.shape(x), g.dtype(x), g.axis(x)
    match g.between(0, 5) if math.prod(shape) < 5000 else None:
        case 0:
            kind = g.one("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot")
            return g.add(kind, x, *[g.operand(broadcastable(g, x), dtype)] * (kind != "BitwiseNot"))
        case 1:
            base = g.add("Clip", x, np.array(-9, dtype), np.array(9, dtype))
            exponents = np.asarray(g.random.integers(0, 7, broadcastable(g, x)), dtype)
            return g.add("Pow", base, g.input(exponents) if exponents.ndim and g.chance(0.5) else exponents)
        case 2:
            return g.add("MatMul", x, g.operand(g.one([shape[-1]], [shape[-1], g.between(1, 6)]), dtype))
        case 3:
            both = g.several(2, "TopK", x, [g.between(1, shape[axis])], axis=axis, largest=g.between(0, 1))
            return g.one(both, both[:1], both[1:])
        case 4:
            return g.add(g.one("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.between(0, 1))
        case 5 if len(shape) > 1:
            time = g.between(0, 1)
            lengths = g.one(g.constant, g.input)(g.random.integers(1, shape[time] + 1, shape[1 - time]))
            return g.add("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)
    return []


@recipe(0.5)
def places_of_maxima(g: Builder) -> Any:
    x, size = g.pick("f", [4], exact=True), g.one(2, 2, 3)
    if min(g.shape(x)[2:]) < size:
        return []
    return g.several(2, "MaxPool", x, kernel_shape=[size] * 2, strides=[g.one(1, 2)] * 2, pads=[g.between(0, 1)] * 4)


@recipe(1.5)
def suppression(g: Builder) -> Any:
    """With its usual tail, padded so that the reference has the blob's shape."""
    images, count, classes, most = g.one(1, 1, 2), g.one(5, 60, 2500), g.one(1, 3), g.between(1, 20)
    corners = g.random.integers(0, 32, [images, count, 2]) / 4
    sizes = g.random.integers(1, 16, [images, count, 2]) / 4
    centred = g.between(0, 1)
    boxes = g.input(np.concatenate([corners, sizes if centred else corners + sizes], 2).astype(np.float32))
    scores = g.input(g.numbers([images, classes, count]))
    limits = [most], [g.one(0.2137, 0.5137)], [g.one(0.03, 2.03)]
    kept = g.add("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)
    room = g.one(images * classes * most, g.between(1, 12))
    kept = g.add("Slice", kept, [0], [room], [0])
    chosen = g.add("GatherND", boxes, g.add("Gather", kept, [0, 2], axis=1))
    score = g.add("Unsqueeze", g.add("GatherND", scores, kept), [1])
    label = g.add("Cast", g.add("Slice", kept, [1], [2], [1]), to=TensorProto.FLOAT)
    rows = g.add("Concat", chosen, score, label, axis=1)
    spare = g.add("Sub", [room], g.add("Shape", rows, end=1))
    return g.add("Pad", rows, g.add("Concat", [0, 0], spare, [0], axis=0), g.one(0.0, -1.0))


@recipe(1)
def spectrum(g: Builder) -> Any:
    """A magnitude, or the logarithm of a power or of bands of it, as audio front ends take them."""
    real = g.pick("f", [2, 3, 4], exact=True)
    imaginary, guard = g.operand(g.shape(real), exact=True), g.one(1e-10, 1e-6)
    power = g.add("Add", g.add("Mul", real, real), g.add("Pow", imaginary, 2.0))
    if g.chance(0.3):
        return g.add("Sqrt", power)
    if g.chance(0.5):
        power = g.add("MatMul", power, np.abs(g.numbers([g.shape(power)[-1], g.between(1, 9)])))
    return g.add("Log", g.add(g.one("Add", "Max"), power, guard))
