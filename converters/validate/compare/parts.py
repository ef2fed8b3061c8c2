"""Records which part of its output each element is in, in a form that is small and stretches with dynamic axes."""

from __future__ import annotations

import math

import numpy as np

from ...runtime.streams import Array
from .contracts import Part, Parts


def single(part: Part) -> Parts:
    return {"parts": [part], "runs": [], "table": [0], "masked": False}


def packed(parts: list[Part], places: Array) -> Parts:
    """Return the parts in that form. `places` has the index of each element's part."""
    if len(parts) == 1:
        return single(parts[0])
    runs = []
    for axis, size in enumerate(places.shape):
        others = tuple(other for other in range(places.ndim) if other != axis)
        starts = np.flatnonzero([True, *(np.diff(places, axis=axis) != 0).any(axis=others)])
        runs.append(np.diff(starts, append=size).tolist())
        places = places.take(starts, axis)
    return {"parts": parts, "runs": runs, "table": places.reshape(-1).tolist(), "masked": False}


def elements(parts: Parts | None, shape: tuple[int, ...]) -> list[Array] | None:
    """Return each part's flat indices. Along an axis of another length than was surveyed, the first stretch counts."""
    if not parts or not (runs := parts["runs"]):
        return None
    places = np.array(parts["table"], np.int16).reshape([len(lengths) for lengths in runs])
    if math.prod(map(sum, runs)) == math.prod(shape):
        shape = tuple(map(sum, runs))
    elif len(runs) != len(shape):
        return None
    for axis, (lengths, size) in enumerate(zip(runs, shape)):
        places = places.repeat(lengths if sum(lengths) == size else [size] + [0] * (len(lengths) - 1), axis)
    return [np.flatnonzero(places == index) for index in range(len(parts["parts"]))]
