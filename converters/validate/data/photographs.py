"""Makes seeded views of four photographs, for a model that has no data. docs/data.md credits them."""

import functools
import os

import numpy as np
from numpy.random import RandomState

from ...runtime.streams import Array

FILE = "photographs-9f40eb0a.npz"
"""The file's name has its hash, so other pictures give another key."""
_GRAIN = 0.02
"""Noise stands in for the detail that a small photograph lacks, and leaves no area flat."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@functools.cache
def _originals() -> Array:
    with np.load(os.path.join(os.path.dirname(__file__), FILE)) as arrays:
        return np.asarray(arrays["rgb"])


def _stretched(pixels: Array, size: int) -> Array:
    """Resize the first axis, linearly."""
    places = np.linspace(0, len(pixels) - 1, size, dtype=np.float32)
    below = np.minimum(places.astype(int), len(pixels) - 2)
    weights = (places - below).astype(np.float32)[:, None, None]
    return np.asarray(pixels[below] * (1 - weights) + pixels[below + 1] * weights)


def _framed(random: RandomState, index: int) -> Array:
    """Return each photograph whole, and after those, parts of them that may be mirrored."""
    pixels = _originals()[index % len(_originals())]
    if index < len(_originals()):
        return np.asarray(pixels)
    side = int(len(pixels) * random.uniform(0.4, 0.9))
    top, left = (random.rand(2) * (0.5, 1) * (len(pixels) - side)).astype(int)  # Faces are in the upper half.
    return np.asarray(pixels[top : top + side, left : left + side][:, :: random.choice((1, -1))])


def view(random: RandomState, index: int, height: int, width: int, channels: int) -> Array:
    """Return a picture from 0 to 1, in RGB or grey. A further channel comes from the next photograph."""
    layers = [_framed(random, index + more) for more in range(-(-channels // 3))]
    resized = [_stretched(_stretched(layer, height).swapaxes(0, 1), width).swapaxes(0, 1) for layer in layers]
    pixels = np.concatenate(resized, axis=2) / 255
    pixels = (pixels * _LUMA).sum(axis=2, keepdims=True) if channels == 1 else pixels[..., :channels]
    return np.asarray(pixels * (1 - _GRAIN) + random.rand(height, width, channels) * _GRAIN)
