"""Chooses which samples to use, so that a part of the data stands for the whole."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ...runtime.streams import Feed
from .contracts import Split

CALIBRATION_STRIDE = 5
"""One of so many samples, or sequences, may calibrate an INT8 model that has no data of its own for that."""


class Unit(NamedTuple):
    """Stands for a sample, or for a whole sequence if the model has state."""

    positions: range
    stratum: int | None
    """The unit's class, or 0 if it has none, or None if it cannot be used."""


def _spread(total: int, count: int) -> list[int]:
    """Return a seeded place in each of `count` equal stretches, as a fixed stride could always meet one class."""
    edges = np.arange(min(count, total) + 1) * total // max(min(count, total), 1)
    return [int(place) for place in RandomState(0).randint(edges[:-1], edges[1:])]


def _part(units: list[Unit], split: Split) -> list[Unit]:
    """Both parts are found without the annotation, and a smaller count takes some of what a larger one takes."""
    pool = _spread(len(units), -(-len(units) // CALIBRATION_STRIDE))
    calibrating = set(RandomState(0).permutation(pool)[: split["count"]].tolist())
    return [unit for place, unit in enumerate(units) if (place in calibrating) == (split["part"] == "calibration")]


def choose(units: list[Unit], split: Split | None, samples: int | None) -> set[int]:
    """Return the positions to use. Each class, and each stretch of the data, gets its share of `samples`."""
    usable = [unit for unit in (_part(units, split) if split else units) if unit.stratum is not None]
    usable.sort(key=lambda unit: unit.stratum or 0)
    total = sum(len(unit.positions) for unit in usable)
    wanted = min(samples or total, total)
    count = wanted * len(usable) // max(total, 1)
    positions: list[int] = []
    while len(positions) < wanted:
        positions = sorted(position for place in _spread(len(usable), count) for position in usable[place].positions)
        count += 1
    return set(positions[:wanted])


def fingerprint(feed: Feed, name: str = "") -> str:
    """Return what tells a prepared sample from any other, whichever file it came from."""
    digest = hashlib.sha256(name.encode(errors="replace"))
    for _, array in sorted(feed.items()):
        digest.update(np.ascontiguousarray(array, np.float32).tobytes())
    return digest.hexdigest()[:16]
