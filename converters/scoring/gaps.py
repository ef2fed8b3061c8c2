"""Sums up how far one output is from an earlier artifact's, a sample at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..comparing import parts
from ..contracts import MASKED, Distance, Kinds
from ..runtime.streams import Array

_LEAST_PROBABILITY = 0.1
"""A sample's probabilities count as at least this much, so that a change from 0.001 to 0.002 is a small one."""


class Gap:
    def __init__(self, output: str, kinds: Kinds) -> None:
        self._output, self._layout = output, kinds["outputs"].get(output)
        self._rows = next((table["axes"][output] for table in kinds["rows"] if output in table["axes"]), None)
        self._kinds = [part["kind"] for part in self._layout["parts"]] if self._layout else ["values"]
        self._places: dict[tuple[int, ...], list[Array] | None] = {}
        self._changes, self._sizes = np.zeros(len(self._kinds)), np.zeros(len(self._kinds))
        self._largest = self._squared = self._size = 0.0
        self._count = 0

    def _parts(self, shape: tuple[int, ...]) -> Sequence[Array | slice]:
        if shape not in self._places:
            self._places[shape] = parts.elements(self._layout, shape) if self._layout and self._layout["runs"] else None
        return self._places[shape] or (slice(None),)

    def _add_by_part(self, before: Array, after: Array) -> None:
        """Count each part on its own scale, so that boxes in pixels do not hide the scores beside them."""
        if self._rows is not None and after.ndim >= abs(self._rows):  # Rounding changes the order of such rows.
            before, after = (np.sort(array, axis=self._rows) for array in (before, after))
        for index, places in enumerate(self._parts(after.shape)):
            old, new = before.ravel()[places], after.ravel()[places]
            kept = np.isfinite(old + new) & (np.maximum(old, new) > MASKED)
            old, new, kind = old[kept], new[kept], self._kinds[index]
            if kind == "labels" and self._rows is None:
                self._changes[index] += np.count_nonzero(old != new)
                self._sizes[index] += old.size
            else:
                self._changes[index] += np.abs(new - old).sum()
                self._sizes[index] += max(np.abs(old).sum(), _LEAST_PROBABILITY * (kind == "probabilities"))

    def add(self, before: Array, after: Array) -> None:
        before, after = before.astype(np.float64).reshape(after.shape), after.astype(np.float64)
        finite = np.isfinite(before) & np.isfinite(after)
        same = np.array_equal(before[~finite], after[~finite], equal_nan=True)
        errors = np.abs(after[finite] - before[finite])
        self._largest = max(self._largest, float(errors.max(initial=0)) if same else math.inf)
        self._squared += float(errors @ errors)
        self._size += float(before[finite] @ before[finite])
        self._count += len(errors)
        with np.errstate(invalid="ignore"):
            self._add_by_part(before, after)

    def distance(self) -> Distance:
        rms, size = (math.sqrt(total / max(self._count, 1)) for total in (self._squared, self._size))
        largest = self._largest if math.isfinite(self._largest) else None
        shares = (change / size if size else float(change > 0) for change, size in zip(self._changes, self._sizes))
        return {
            "output": self._output,
            "largest": largest,
            "rms": rms,
            "earlier_rms": size,
            "share": float(max(shares)),
        }
