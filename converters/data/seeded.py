"""Inputs for a model that has no data: always the same, and in the range that each input expects."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState  # numpy would import it late, in every fork.

from ..contracts import Fed
from ..runtime.streams import DTYPES, Array
from . import fitting
from .narrowing import LEVELS
from .readers import Sample

SAMPLES = 16
SEQUENCES, FRAMES = 3, 24
DYNAMIC_SIZE = 64
_LARGE = 1 << 20


def _range(tensor: Fed) -> tuple[float, float, bool]:
    """Lowest, highest, and whether the values are whole numbers."""
    own = np.dtype(DTYPES[tensor["type"]])
    dtype = np.dtype(DTYPES[tensor["taken_as"] or tensor["precision"] or tensor["type"]])
    steps = tensor.get("preprocessing")
    if tensor["range"]:
        low, high = tensor["range"]
        given = np.dtype(DTYPES[tensor["precision"] or tensor["type"]])
        return low, high, given.kind != "f" or (dtype.kind != "f" and high - low >= LEVELS)
    if own.kind == "b" or (own.kind != "f" and re.search("mask|type|segment", tensor["name"])):
        return 0, 1, True
    if (dtype.kind != "f" and dtype.itemsize == 1) or own == dtype == np.int16:
        return np.iinfo(dtype).min, np.iinfo(dtype).max, True
    if steps and (values := (steps["mean"] or []) + (steps["scale"] or [])):
        return (0, 255, True) if max(map(abs, values)) > 2 or dtype.kind != "f" else (0, 1, False)
    return (-1, 1, False) if dtype.kind == "f" else (0, 7, True)


def _stretched(knots: Array, size: int) -> Array:
    """Linearly, along the first axis."""
    places = np.linspace(0, len(knots) - 1, size)
    below = np.minimum(places.astype(int), len(knots) - 2)
    near, far = (knots[own] * (1 - np.abs(places - own))[:, None, None] for own in (below, below + 1))
    return np.asarray(near + far)


def _picture(random: RandomState, height: int, width: int, channels: int) -> Array:
    """From 0 to 1. Pure noise looks the same to a network however its channels or axes are swapped; this does not."""
    coarse = random.rand(random.randint(2, 9), random.randint(2, 9), channels).astype(np.float32)
    smooth = _stretched(_stretched(coarse, height).swapaxes(0, 1), width).swapaxes(0, 1)
    noise = random.rand() * 0.5
    return np.asarray(smooth * (1 - noise) + random.rand(height, width, channels) * noise)


def shape_of(tensor: Fed) -> list[int]:
    return [
        size if size >= 0 else DYNAMIC_SIZE if axis else 1 for axis, size in enumerate(fitting.wanted_shape(tensor))
    ]


def _draw(random: RandomState, tensor: Fed) -> Array:
    shape, layout = shape_of(tensor), tensor["layout"] or ""
    if fitting.is_image(tensor) and len(layout) == 4 and shape[layout.index("C")] <= 4:
        count, *sizes = (shape[layout.index(axis)] if axis in layout else 1 for axis in "NHWC")
        unit = np.stack([_picture(random, *sizes) for _ in range(count)])
        unit = unit.transpose(["NHWC".index(axis) if axis in "HWC" else 0 for axis in layout])
    else:
        unit = random.random_sample(shape)
    low, high, whole = _range(tensor)
    values = np.asarray(np.floor(low + unit * (high - low + 1 - 1e-6)) if whole else low + unit * (high - low))
    if "mask" in tensor["name"] and values.ndim and not tensor["range"] and high == 1 and whole:
        values = np.sort(values, axis=-1)[..., ::-1].copy()  # Tokens, then padding.
        values[..., 0] = 1
    return values.astype(np.float32 if tensor["type"].startswith("FP") else np.int64)


def samples(tensors: list[Fed], count: int | None, *, stateful: bool = False) -> Iterator[Sample]:
    random = RandomState(0)
    large = sum(math.prod(shape_of(tensor)) for tensor in tensors) > _LARGE
    count = count or (SEQUENCES * FRAMES if stateful else SAMPLES // 4 if large else SAMPLES)
    feed: dict[str, Array] = {}
    for index in range(count):
        sequence, frame = divmod(index, FRAMES) if stateful else (index, 0)
        kept = {name: array for name, array in feed.items() if name == "ivector" and frame}
        feed = {**{tensor["name"]: _draw(random, tensor) for tensor in tensors}, **kept}
        name = f"seeded sequence {sequence} frame {frame}" if stateful else f"seeded sample {index}"
        yield Sample(name, str(sequence), feed)
