"""Summarises one output's errors so that any atol and rtol can be applied later, with no second run."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..contracts import Note, NotFinite, OtherShape, OutputErrors, Point
from ..runtime.streams import Array, Chunk

LOWEST, BINS = -8, 24
"""The histogram has two bins for each power of ten."""


def _hull(points: list[Point]) -> list[Point]:
    """The points that maximise error - rtol * size for some rtol of 0 or more: the rising part of the upper hull."""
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


class Errors:
    def __init__(self) -> None:
        self.counts = np.zeros(BINS, np.int64)
        self._front: list[Point] = []
        self._fault: Note | None = None
        self._fault_step: int | None = None
        self._scale = self._squared_error = self._squared_size = 0.0
        self._integer = False

    def fail(self, fault: Note, step: int) -> None:
        if not self._fault:
            self._fault, self._fault_step = fault, step

    def add(self, got: Array, expected: Array | None, chunk: Chunk, first: int, offset: int) -> Array:
        """Takes a chunk's steps from `first` on; `offset` steps came before it. Returns each one's largest error."""
        count = len(got)
        if expected is not None and [n for n in got.shape[1:] if n != 1] != [n for n in expected.shape[1:] if n != 1]:
            self.fail(OtherShape(list(got.shape[1:]), list(expected.shape[1:]), chunk.sample_id(first)), offset + first)
            return np.full(count, np.inf)
        if not got.size:
            return np.zeros(count)
        self._integer = expected is not None and expected.dtype.kind != "f" and got.dtype.kind != "f"
        dtype: Any = np.float64 if self._integer else np.float32
        own = np.asarray(got, dtype).reshape(count, -1)
        other = own if expected is None else np.asarray(expected, dtype).reshape(count, -1)
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(own - other)
        worst = error.max(axis=1)
        if not np.isfinite(worst).all():
            return self._with_non_finite(own, other, got.shape, chunk, first, offset, expected is not None)
        if expected is not None:
            size = np.abs(other)
            self._scale = max(self._scale, float(size.max()))
            self._squared_error += float(np.einsum("ij,ij->i", error, error).sum(dtype=np.float64))
            self._squared_size += float(np.einsum("ij,ij->i", size, size).sum(dtype=np.float64))
            bins = np.clip((np.log10(worst + 1e-30) - LOWEST) * 2, 0, BINS - 1).astype(np.int64)
            self.counts += np.bincount(bins, minlength=BINS)
            for index in self._beyond_front(size.reshape(-1), error.reshape(-1)):
                step, inner = divmod(int(index), own.shape[1])
                where = [int(n) for n in np.unravel_index(inner, got.shape[1:] or (1,))]
                self._front.append(
                    {
                        "size": float(size[step, inner]),
                        "error": float(error[step, inner]),
                        "got": float(own[step, inner]),
                        "expected": float(other[step, inner]),
                        "step": offset + first + step,
                        "sample": chunk.sample_id(first + step, where[0] if chunk.meta["batch"] > 1 else 0),
                        "index": where,
                    }
                )
            self._front = _hull(self._front)
        return np.asarray(worst)

    def _with_non_finite(
        self, own: Array, other: Array, shape: tuple[int, ...], chunk: Chunk, first: int, offset: int, compared: bool
    ) -> Array:
        """NaN always fails. An infinity passes only where the reference has the same one."""
        with np.errstate(invalid="ignore", over="ignore"):
            odd = ~np.isfinite(own - other)
        wrong = odd & (own != other if compared else True)
        if wrong.any():
            step, inner = (int(axis[0]) for axis in np.nonzero(wrong))
            against = f"{other[step, inner]:.6g}" if compared else None
            value = "NaN" if np.isnan(own[step, inner]) else f"{own[step, inner]:.6g}"
            self.fail(NotFinite(value, against, chunk.sample_id(first + step)), offset + first + step)
        cleaned = [np.where(odd, 0, array).reshape(shape) for array in (own, other)]
        worst = self.add(cleaned[0], cleaned[1] if compared else None, chunk, first, offset)
        return np.where(wrong.any(axis=1), np.inf, worst)

    def _beyond_front(self, size: Array, error: Array) -> Array:
        """Indices of the few elements that may belong to the front."""
        if self._front:
            sizes, errors = [point["size"] for point in self._front], [point["error"] for point in self._front]
            found = np.flatnonzero((error > errors[0]) | (size < sizes[0]))
            found = found[error[found] > np.interp(size[found], sizes, errors, left=-1)]
        else:
            found = np.flatnonzero(size <= size[error.argmax()])
        found = found[np.argsort(size[found], kind="stable")]
        record = np.maximum.accumulate(error[found])
        return found[np.diff(record, prepend=-1) > 0]

    def summary(self) -> OutputErrors:
        largest = self._front[-1]["error"] if self._front and not self._fault else None
        ratio = math.sqrt(self._squared_error / self._squared_size) if self._squared_size else 0.0
        return {
            "fault": self._fault.told() if self._fault else None,
            "fault_step": self._fault_step,
            "front": self._front,
            "max_abs_error": largest,
            "scale": self._scale,
            "relative_rms": ratio if math.isfinite(ratio) else 1e30,
            "integer": self._integer,
        }
