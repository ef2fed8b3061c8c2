"""Sums up how far one output is from an earlier artifact's, a sample at a time."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np

from ...runtime.streams import Array
from ..compare import parts
from ..compare.contracts import MASKED, Kinds
from .contracts import Distance

_NO_ROW = -1
_LEAST_PROBABILITY = 0.1
"""A sample's probabilities count as at least this much, so that a change from 0.001 to 0.002 is a small one."""


class Gap:
    def __init__(self, output: str, kinds: Kinds) -> None:
        self._output, layout = output, kinds["outputs"].get(output)
        self._rows = next((table["axes"][output] for table in kinds["rows"] if output in table["axes"]), None)
        self._kinds = [part["kind"] for part in layout["parts"]] if layout else ["values"]
        self._places: Callable[[tuple[int, ...]], Any] = functools.cache(functools.partial(parts.elements, layout))
        self._changes: dict[int, float] = defaultdict(float)
        self._sizes: dict[int, float] = defaultdict(float)
        self._largest = self._squared = self._size = 0.0
        self._count = 0

    def _pairs(self, before: Array, after: Array) -> Iterator[tuple[str, Array, Array]]:
        """Yield each part with its kind. In a list of rows, whose order rounding changes, a sorted column is one."""
        if self._rows is None or after.ndim < -self._rows:
            for kind, places in zip(self._kinds, self._places(after.shape) or (slice(None),)):
                yield kind, before.ravel()[places], after.ravel()[places]
        elif after.size:
            tables = (np.moveaxis(np.where(array == _NO_ROW, 0, array), self._rows, 0) for array in (before, after))
            columns = math.prod(after.shape[after.ndim + self._rows + 1 :])
            old, new = (np.sort(table, axis=0).reshape(-1, columns).T for table in tables)
            yield from zip(["values"] * columns, old, new)

    def _add_by_part(self, before: Array, after: Array) -> None:
        """Count each part on its own scale, so that boxes in pixels do not hide the scores beside them."""
        for index, (kind, old, new) in enumerate(self._pairs(before, after)):
            kept = np.isfinite(old + new) & (np.maximum(old, new) > MASKED)
            old, new = old[kept], new[kept]
            if kind == "labels":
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
        changes = self._changes.items()
        shares = (change / self._sizes[part] if self._sizes[part] else change > 0 for part, change in changes)
        share = float(max(shares, default=0))
        return {"output": self._output, "largest": largest, "rms": rms, "earlier_rms": size, "share": share}
