"""Finds what a Hub model's own processor does to a picture by running it. Its config has too many ways to say that."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from PIL import Image

from ..contracts import Pictures
from ..runtime.streams import Array

Processor = Callable[[Any], Any]
"""It takes a picture of Pillow's, and returns what the model gets for it, with any batch axis."""

_WHITE = 255
_OFF = 1.0
"""A measured pixel may be this far from what the measured steps predict, on the scale of 0 to 255."""
_SQUARE = 224


def _through(process: Processor, pixels: Array) -> Array:
    picture = Image.fromarray(np.rint(pixels if pixels.shape[2] == 3 else pixels[..., 0]).astype(np.uint8))
    found = np.asarray(process(picture), np.float64)
    return found.reshape(found.shape[-3:])


def _colours(process: Processor, channels: int) -> tuple[Array, Array, bool] | None:
    """Return the mean, the scale and whether red comes first, or None if those do not tell what it does to colours."""

    def plain(colour: Any) -> Array:
        found = _through(process, np.full((_SQUARE, _SQUARE, channels), colour))
        return np.asarray(found[:, found.shape[1] // 2, found.shape[2] // 2])

    black, white, colour = plain(0), plain(_WHITE), np.array([200, 110, 40])[:channels]
    if len(black) != channels or not (white > black).all():
        return None
    scale = _WHITE / (white - black)
    seen = (plain(colour) - black) * scale
    fitting = [order for order in (1, -1) if np.abs(seen - colour[::order]).max() < _OFF]
    return (-black * scale, scale, fitting[0] == 1) if fitting else None


def _resized(process: Processor, mean: Array, scale: Array, size: tuple[int, int]) -> list[int] | None:
    """Return the height and width that a picture of this size has before its middle is cropped.

    A ramp from black to white across the picture shows, by its slope, how many pixels its whole length has become.
    """
    sides = []
    for axis, length in enumerate(size):
        ramp = (np.arange(length) + 0.5) / length * _WHITE
        pixels = np.broadcast_to(np.expand_dims(ramp, (1 - axis, 2)), (*size, len(mean)))
        line = (_through(process, pixels)[0] * scale[0] + mean[0]).mean(axis=1 - axis)
        places = np.arange(len(line)) + 0.5 - len(line) / 2
        inner = slice(len(line) // 8, -(len(line) // 8) or None)  # The edges of a resized picture are blurred.
        slope, middle = np.polyfit(places[inner], line[inner], 1)
        straight = np.abs(line - slope * places - middle).max() < 2 * _OFF + slope
        if slope <= 0 or not straight or abs(middle - _WHITE / 2) > _OFF + slope:
            return None
        sides.append(max(round(_WHITE / slope), len(line)))
    return sides


def _steps(process: Processor, mean: Array, scale: Array, interpolation: str) -> list[dict[str, Any]] | None:
    """Return the steps of validate.preprocessing that it takes, or None if there are none for it, as for padding."""
    height, width = _through(process, np.zeros((_SQUARE, _SQUARE, len(mean)))).shape[1:]
    side = 2 * max(height, width) + 3
    wide, tall = (_resized(process, mean, scale, size) for size in ((side, 2 * side), (2 * side, side)))
    if not (wide and tall):
        return None
    resize: dict[str, Any] = {"type": "resize", "interpolation": interpolation}
    # The slope gives a length to about half a percent, so one that near to the input's is the input's.
    if np.allclose(wide, tall, rtol=0.01):
        if np.allclose(wide, [height, width], rtol=0.005):
            return [resize]
        return [resize | {"dst_height": wide[0], "dst_width": wide[1]}, {"type": "crop"}]
    if np.allclose([wide[1], *tall], [2 * wide[0], 2 * wide[0], wide[0]], rtol=0.02, atol=1):
        return [resize | {"size": max(wide[0], height, width), "aspect_ratio_scale": "greater"}, {"type": "crop"}]
    return None


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") if abs(value) > 1e-4 else 0.0 for value in values]


def measured(process: Processor, channels: int, interpolation: str) -> Pictures | None:
    """Return what the processor does, or None if a mean and a scale cannot do it."""
    if not (colours := _colours(process, channels)):
        return None
    mean, scale, rgb = colours
    steps = _steps(process, mean, scale, interpolation)
    return Pictures(mean=_rounded(mean), scale=_rounded(scale), rgb=rgb and channels == 3, steps=steps)
