"""Computes MediaPipe's custom operations in numpy, after its util/tflite/operations. Tensors are NHWC."""

from typing import Callable

import numpy as np

from ...runtime.streams import Array

Kernel = Callable[[list[Array], list[int], list[list[int]]], list[Array]]
"""A kernel takes the inputs, the options as C integers, and the file's shapes of the first input and output."""
_SAME = 1


def _transposed(inputs: list[Array], options: list[int], stated: list[list[int]]) -> list[Array]:
    """The size of a padded result is the file's, as in XNNPACK, on which MediaPipe runs it by default."""
    (image, weights, bias), (padding, across, down) = inputs, options[:3]
    (count, height, width, _), (channels, rows, columns, _) = image.shape, weights.shape
    canvas = np.zeros((count, height * down + rows, width * across + columns, channels), np.float32)
    for y, x in np.ndindex(rows, columns):
        canvas[:, y : y + height * down : down, x : x + width * across : across] += image @ weights[:, y, x].T
    for axis, stride in ((1, down), (2, across)):
        reach = (image.shape[axis] - 1) * stride + weights.shape[axis]
        size = stated[1][axis] + (image.shape[axis] - stated[0][axis]) * stride if padding == _SAME else reach
        canvas = canvas.take(np.arange(size) + max(reach - size, 0) // 2, axis)
    return [canvas + bias]


def _pooled(inputs: list[Array], options: list[int], _: list[list[int]]) -> list[Array]:
    (image,), (padding, across, down, columns, rows, activation) = inputs, options[:6]
    margins = [(0, 0)] * 4
    for axis, stride, extent in ((1, down, rows), (2, across, columns)) if padding == _SAME else ():
        total = max((-(-image.shape[axis] // stride) - 1) * stride + extent - image.shape[axis], 0)
        margins[axis] = total // 2, total - total // 2
    padded = np.pad(image, margins, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (rows, columns), (1, 2))[:, ::down, ::across]
    windows = windows.reshape(*windows.shape[:4], -1)
    low, high = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}.get(activation, (-np.inf, np.inf))
    return [windows.max(-1).clip(low, high), (windows.argmax(-1) + 0.1).astype(np.float32)]


def _unpooled(inputs: list[Array], options: list[int], _: list[list[int]]) -> list[Array]:
    """Unpool windows that lie side by side, and so have no padding."""
    (values, indices), (across, down, columns, rows) = inputs, options[1:5]
    result = np.zeros(np.multiply(values.shape, (1, rows, columns, 1)), np.float32)
    image, y, x, channel = np.indices(values.shape)
    row, column = np.divmod(indices.astype(int), columns)
    result[image, y * down + row, x * across + column, channel] = values
    return [result]


KERNELS: dict[bytes, Kernel] = {
    b"Convolution2DTransposeBias": _transposed,
    b"MaxPoolingWithArgmax2D": _pooled,
    b"MaxUnpooling2D": _unpooled,
}
