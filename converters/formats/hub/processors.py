"""Finds what a Hub model's own processor does to a picture by running it. Its config has too many ways to say that."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from PIL import Image

from ...runtime.streams import Array
from .contracts import Pictures

Processor = Callable[[Any], Any]
"""A processor takes a picture of Pillow's, and returns what the model gets for it, with any batch axis."""

_WHITE = 255
_OFF = 1.0
"""A measured pixel may be this far from what the measured steps predict, on the scale of 0 to 255."""
_SQUARE = 224
_SAME_LENGTH = 1.005
"""The slope of a ramp gives its length to this factor."""


def _through(process: Processor, pixels: Array) -> Array:
    picture = Image.fromarray(np.rint(pixels if pixels.shape[2] == 3 else pixels[..., 0]).astype(np.uint8))
    result = np.asarray(process(picture), np.float64)
    return result.reshape(result.shape[-3:])


def _colours(process: Processor, channels: int) -> tuple[Array, Array, bool] | None:
    """Return the mean, the scale and whether red comes first, or None if those do not tell what it does to colours."""

    def plain(colour: Any) -> Array:
        result = _through(process, np.full((_SQUARE, _SQUARE, channels), colour))
        return result[:, result.shape[1] // 2, result.shape[2] // 2]

    black, white, colour = plain(0), plain(_WHITE), np.array([200, 110, 40])[:channels]
    if len(black) != channels or not (white > black).all():
        return None
    scale = _WHITE / (white - black)
    seen = (plain(colour) - black) * scale
    fitting = [order for order in (1, -1) if np.abs(seen - colour[::order]).max() < _OFF]
    return (-black * scale, scale, fitting[0] == 1) if fitting else None


def _resized(process: Processor, mean: Array, scale: Array, size: tuple[int, int]) -> tuple[list[int], bool] | None:
    """Return the height and width that a picture of this size is given, and whether its middle is then cropped.

    A ramp from black to white across the picture shows, by its slope, how many pixels its whole length has become.
    """
    sides, cropped = [], False
    for axis, length in enumerate(size):
        ramp = np.expand_dims((np.arange(length) + 0.5) / length * _WHITE, (1 - axis, 2))
        # Each line of the picture rounds the ramp at other places, so that their mean has no steps.
        dither = np.expand_dims(np.linspace(-4, 4, size[1 - axis]), (axis, 2))
        pixels = np.broadcast_to((ramp + dither).clip(0, _WHITE), (*size, len(mean)))
        line = (_through(process, pixels)[0] * scale[0] + mean[0]).mean(axis=1 - axis)
        places = np.arange(len(line)) + 0.5 - len(line) / 2
        inner = slice(len(line) // 8, -(len(line) // 8) or None)  # The edges of a resized picture are blurred.
        slope, middle = np.polyfit(places[inner], line[inner], 1)
        straight = np.abs(line - slope * places - middle).max() < 2 * _OFF + slope
        if slope <= 0 or not straight or abs(middle - _WHITE / 2) > _OFF + slope:
            return None
        whole = _WHITE / slope < len(line) * _SAME_LENGTH
        sides.append(len(line) if whole else round(_WHITE / slope))
        cropped |= not whole
    return sides, cropped


def _steps(process: Processor, mean: Array, scale: Array, interpolation: str) -> list[dict[str, Any]] | None:
    """Return the steps of validate.preprocessing that it takes, or None if there are none for it, as for padding."""
    side = 2 * max(_through(process, np.zeros((_SQUARE, _SQUARE, len(mean)))).shape) + 3
    sizes = ((side, 3 * side), (3 * side, side))
    wide, tall = (_resized(process, mean, scale, size) for size in sizes)
    if not (wide and tall):
        return None
    resize: dict[str, Any] = {"type": "resize", "interpolation": interpolation}
    if not (wide[1] or tall[1]):
        return [resize]
    sides = np.array([wide[0], tall[0]])
    height, width = sides.min(axis=0).tolist()
    resize |= {"size": height} if height == width else {"dst_height": height, "dst_width": width}
    covering = [np.multiply(size, max(height / size[0], width / size[1])) for size in sizes]
    for expected, more in (([height, width], {}), (covering, {"aspect_ratio_scale": "greater"})):
        if np.allclose(sides, expected, rtol=0.02, atol=1):
            return [resize | more, {"type": "crop"}]
    return None


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") if abs(value) > 1e-4 else 0.0 for value in values]


def measured(process: Processor, channels: int, interpolation: str) -> Pictures | None:
    """Return what the processor does, or None if a mean and a scale cannot do it."""
    if channels not in (1, 3) or not (colours := _colours(process, channels)):
        return None
    mean, scale, rgb = colours
    steps = _steps(process, mean, scale, interpolation)
    return Pictures(mean=_rounded(mean), scale=_rounded(scale), rgb=rgb and channels == 3, steps=steps)
