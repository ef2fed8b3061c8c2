"""Summarises one output's errors so that any atol and rtol can be applied later, with no second run."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np

from ...contracts import Note
from ...runtime.streams import Array, Chunk
from . import parts
from .contracts import MASKED, OutputErrors, PartErrors, Parts, Point
from .failures import NotFinite, OtherShape

LOWEST, BINS = -8, 24
"""The histogram has two bins for each power of ten."""
_FEWEST_SAMPLES = 3


def _squares(array: Array) -> float:
    with np.errstate(over="ignore"):
        total = float(np.einsum("ij,ij->i", array, array).sum(dtype=np.float64))
    return total if math.isfinite(total) else min(float(np.square(array, dtype=np.float64).sum()), 1e300)


def _hull(points: list[Point]) -> list[Point]:
    """Return the points that maximise error - rtol * size for some rtol of 0 or more: the rising upper hull."""
    hull: list[Point] = []
    for point in sorted(points, key=lambda point: (point["size"], -point["error"])):
        if hull and point["error"] <= hull[-1]["error"]:
            continue
        while len(hull) > 1:
            (x0, y0), (x1, y1) = ((p["size"], p["error"]) for p in hull[-2:])
            if (y1 - y0) * (point["size"] - x0) > (point["error"] - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append(point)
    return hull


class _Pattern:
    """Gathers what tells a fault from rounding, whose errors have no offset, no gain and no favourite element."""

    def __init__(self) -> None:
        self._products = np.zeros((3, 3))
        """The sums of the products of 1, the reference and the signed error with each other."""
        self._squares: Array | None = None
        self._steps = 0

    def add(self, other: Array, signed: Array) -> None:
        columns = np.stack([np.ones(other.size), other.reshape(-1), signed.reshape(-1)])
        self._products += columns @ columns.T
        if self._squares is None or len(self._squares) == other.shape[1]:
            self._squares = np.square(signed, dtype=np.float64).sum(axis=0) + (self._squares if self._steps else 0)
            self._steps += len(other)

    def figures(self) -> tuple[float, float]:
        if self._squares is None:
            return 0.0, 0.0
        means = self._products / self._products[0, 0]
        explained = float(means[2, :2] @ np.linalg.pinv(means[:2, :2]) @ means[:2, 2])
        return math.sqrt(max(explained, 0)), math.sqrt(self._squares.max() / self._steps)


class _Part:
    def __init__(self, kind: str) -> None:
        self._labels = kind == "labels"
        self.pattern = _Pattern() if kind == "quantised" else None
        self._sums: Array | None = None
        self._steps, self._squares = 0, 0.0
        """`_sums`, `_steps` and `_squares` cover the samples that have the size of the first."""
        self.found: PartErrors = {
            "front": [],
            "lowest": math.inf,
            "highest": -math.inf,
            "count": 0,
            "unequal": 0,
            "uncommon": 0,
            "squared_error": 0.0,
            "squared_size": 0.0,
            "variance": None,
            "trend": 0.0,
            "worst_element": 0.0,
        }

    def add(self, other: Array, error: Array, point: Callable[[int, int], Point]) -> None:
        """Add the reference's values and the errors, each as [steps, elements]. `point` describes one element."""
        errors, size = self.found, np.abs(other)
        errors["lowest"] = min(errors["lowest"], float(other.min()))
        errors["highest"] = max(errors["highest"], float(other.max()))
        errors["count"] += error.size
        # A label that is a fraction is still itself once it is rounded to FP16.
        errors["unequal"] += int(np.count_nonzero(error > np.minimum(size * 1e-3, 0.5)))
        if self._labels:
            errors["uncommon"] += int(np.count_nonzero(other != np.median(other)))
        errors["squared_error"] += _squares(error)
        errors["squared_size"] += (squares := _squares(size))
        if self._sums is None or len(self._sums) == other.shape[1]:
            self._sums = other.sum(axis=0, dtype=np.float64) + (0 if self._sums is None else self._sums)
            self._steps, self._squares = self._steps + len(other), self._squares + squares
        beyond = self._beyond_front(size.reshape(-1), error.reshape(-1))
        errors["front"] = _hull(errors["front"] + [point(*divmod(int(index), error.shape[1])) for index in beyond])

    def summary(self) -> PartErrors:
        if self.pattern:
            self.found["trend"], self.found["worst_element"] = self.pattern.figures()
        if not self.found["count"]:
            return {**self.found, "lowest": 0.0, "highest": 0.0}
        if self._sums is None or self._steps < _FEWEST_SAMPLES:
            return self.found
        spread = self._squares - min(float(np.square(self._sums).sum()) / self._steps, self._squares)
        return {**self.found, "variance": spread / (self._steps - 1) / len(self._sums)}

    def _beyond_front(self, size: Array, error: Array) -> Array:
        """Return the indices of the few elements that may belong to the front."""
        if front := self.found["front"]:
            sizes, errors = [point["size"] for point in front], [point["error"] for point in front]
            indices = np.flatnonzero((error > errors[0]) | (size < sizes[0]))
            indices = indices[error[indices] > np.interp(size[indices], sizes, errors, left=-1)]
        else:
            indices = np.flatnonzero(size <= size[error.argmax()])
        indices = indices[np.argsort(size[indices], kind="stable")]
        record = np.maximum.accumulate(error[indices])
        return indices[np.diff(record, prepend=-1) > 0]


class Errors:
    """Gathers the errors of one output."""

    def __init__(self, layout: Parts | None = None) -> None:
        self.counts = np.zeros(BINS, np.int64)
        self._elements = functools.lru_cache(1)(functools.partial(parts.elements, layout))
        kinds = [part["kind"] for part in layout["parts"]] if layout else ["values"]
        self._parts = list(map(_Part, kinds))
        self._fault: Note | None = None
        self._fault_step: int | None = None
        self._masked = bool(layout and layout["masked"])
        self._of_rows = False
        self._not_finite = 0

    def fail(self, fault: Note, step: int, *, of_rows: bool = False) -> None:
        if not self._fault or (of_rows and not self._of_rows):
            self._fault, self._fault_step, self._of_rows = fault, step, of_rows

    def add(self, got: Array, expected: Array | None, chunk: Chunk, first: int, offset: int) -> Array:
        """Add a chunk's steps from `first` on, after `offset` earlier ones. Return each step's largest error."""
        count, shape = len(got), got.shape[1:]
        if expected is not None and [n for n in shape if n != 1] != [n for n in expected.shape[1:] if n != 1]:
            self.fail(OtherShape(list(shape), list(expected.shape[1:]), chunk.sample_id(first)), offset + first)
            return np.full(count, np.inf)
        if not got.size:
            return np.zeros(count)
        dtype: Any = np.float64 if expected is not None and expected.dtype.kind != "f" else np.float32
        ours = np.asarray(got, dtype).reshape(count, -1)
        other = ours if expected is None else np.asarray(expected, dtype).reshape(count, -1)
        if self._masked:
            ours, other = (np.where(array < MASKED, -np.inf, array) for array in (ours, other))
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(ours - other)
        worst = error.max(axis=1)
        if not np.isfinite(worst).all():
            odd = ~np.isfinite(error)
            wrong = self._not_alike(ours, None if expected is None else other, odd, chunk, first, offset)
            ours, other, error = (np.where(odd, 0, array) for array in (ours, other, error))
            worst = np.where(wrong.any(axis=1), np.inf, error.max(axis=1))
        if expected is None:
            return np.asarray(worst)
        bins = np.clip((np.log10(error.max(axis=1) + 1e-30) - LOWEST) * 2, 0, BINS - 1).astype(np.int64)
        self.counts += np.bincount(bins, minlength=BINS)

        def point(places: Array | None, step: int, inner: int) -> Point:
            inner = inner if places is None else int(places[inner])
            where = [int(n) for n in np.unravel_index(inner, shape or (1,))]
            return {
                "size": abs(float(other[step, inner])),
                "error": float(error[step, inner]),
                "got": float(ours[step, inner]),
                "expected": float(other[step, inner]),
                "step": offset + first + step,
                "sample": chunk.sample_id(first + step, where[0] if chunk.meta["batch"] > 1 else 0),
                "index": where,
            }

        for part, places in zip(self._parts, self._elements(shape) or (None,)):
            if places is None or len(places):
                wanted, off = (array if places is None else array.take(places, axis=1) for array in (other, error))
                part.add(wanted, off, functools.partial(point, places))
                if part.pattern:
                    part.pattern.add(wanted, (ours if places is None else ours.take(places, axis=1)) - wanted)
        return np.asarray(worst)

    def _not_alike(self, ours: Array, other: Array | None, odd: Array, chunk: Chunk, first: int, offset: int) -> Array:
        """Return where NaN or an infinity is wrong, which is wherever the reference does not have the same."""
        wrong = odd if other is None else odd & (ours != other) & ~(np.isnan(ours) & np.isnan(other))
        self._not_finite += int(odd.sum() - wrong.sum())
        if wrong.any():
            step, inner = (int(axis[0]) for axis in np.nonzero(wrong))
            against = None if other is None else f"{other[step, inner]:.6g}"
            value = "NaN" if np.isnan(ours[step, inner]) else f"{ours[step, inner]:.6g}"
            self.fail(NotFinite(value, against, chunk.sample_id(first + step)), offset + first + step)
        return wrong

    def summary(self) -> OutputErrors:
        return {
            "fault": self._fault.told() if self._fault else None,
            "fault_step": self._fault_step,
            "of_rows": self._of_rows,
            "parts": [part.summary() for part in self._parts],
            "not_finite": self._not_finite,
        }
