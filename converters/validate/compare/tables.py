"""Joins the outputs of a selection into tables of rows, and tells from the reference's what each column is."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...runtime.streams import Array, Feed
from .contracts import Columns, Selection

MOST_ROWS = 2048
"""The number of a list's first rows that are matched."""
_UNSORTED = 0.3
"""Scores that are sorted class by class rise between fewer than this share of their rows."""
_PIXELS = 32


def _rows(array: Array, axis: int) -> Array:
    """Return the array as [lists, rows, columns]."""
    array = np.asarray(array, np.float64)
    array = array.reshape((1,) * (-axis - array.ndim) + array.shape)
    before, after = array.shape[:axis], array.shape[array.ndim + axis + 1 :]
    return array.reshape(math.prod(before), array.shape[axis], math.prod(after))


class Table(NamedTuple):
    rows: Array
    full: bool


def tables(selection: Selection, outputs: Feed, score: int | None = None) -> list[Table] | None:
    """Return each list's valid rows, or None if the outputs do not fit side by side."""
    pieces = [_rows(outputs[name], axis) for name, axis in selection["axes"].items()]
    if len({piece.shape[:2] for piece in pieces}) > 1:
        return None
    whole, lists = np.concatenate(pieces, axis=2), []
    counts = np.reshape(outputs[selection["count"]], -1) if selection["count"] else None
    for index, rows in enumerate(whole):
        if selection["marked"]:
            valid = (np.cumsum(rows[:, 0] < 0) == 0) & rows[:, 2:].any(axis=1)
        elif counts is not None and len(counts) == len(whole):
            valid = np.arange(len(rows)) < counts[index]
        else:  # Indices have no padding of zeros, as they may be a row.
            valid = (rows != -1).any(axis=1) & (rows.any(axis=1) | (score is None))
        if score is not None and (rows[:, score] >= -1).all() and rows[:, score].max(initial=0) <= 1:
            valid &= ~np.isin(rows[:, score], (0, -1))
        lists.append(Table(rows[valid][:MOST_ROWS], bool(valid.sum() >= min(len(rows), MOST_ROWS))))
    return lists


def probability_scale(highest: float, classes: int = 1) -> float:
    """An error of the score behind a small probability is an error of its logarithm. The host has this rule too."""
    return highest * max(1.0, -math.log(highest * classes)) if highest > 0 else 0.0


class Survey:
    """Gathers what the reference's rows show of each column."""

    def __init__(self, selection: Selection, first: Feed) -> None:
        widths = [_rows(first[name], axis).shape[2] for name, axis in selection["axes"].items()]
        self._selection, self._widths, count = selection, widths, sum(widths)
        self._lowest, self._highest = np.full(count, np.inf), np.full(count, -np.inf)
        self._whole, self._rises = np.ones(count, bool), np.zeros(count)
        self._growing = np.zeros(max(count - 2, 0))
        self._rows = self._pairs = 0

    def add(self, rows: Array) -> None:
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        if len(rows):
            self._lowest = np.minimum(self._lowest, rows.min(axis=0))
            self._highest = np.maximum(self._highest, rows.max(axis=0))
            self._whole &= (rows == np.rint(rows)).all(axis=0)
            self._rises += (np.diff(rows, axis=0) > 0).sum(axis=0)
            self._growing += (rows[:, 2:] >= rows[:, :-2]).sum(axis=0)
            self._rows, self._pairs = self._rows + len(rows), self._pairs + len(rows) - 1

    def _score(self, unit: Array) -> int | None:
        starts = np.cumsum([0, *self._widths])
        alone = [start for start, width in zip(starts, self._widths) if width == 1]
        usual = [*alone, *(start + 4 for start, width in zip(starts, self._widths) if width > 4)]
        moving = np.flatnonzero(~self._whole & ((self._lowest < self._highest) | (self._rows == 1)))
        ordered = [column for column in moving if self._rises[column] <= _UNSORTED * self._pairs]
        if self._pairs < 8:  # Too few to tell by their order.
            ordered = [column for column in ordered if column in usual and unit[column]]
        best = min(
            ordered, key=lambda column: (self._rises[column], column not in usual, not unit[column]), default=None
        )
        return None if best is None else int(best)

    def _box(self, score: int | None, sizes: Array) -> int | None:
        """Find four columns of one output that are no score, classes or indices, unless they look like pixels."""
        starts = np.cumsum([0, *self._widths])
        for start, stop in sorted(zip(starts, starts[1:]), key=lambda pair: pair[1] - pair[0] != 4):
            firsts = [first for first in range(start, min(stop - 3, start + 4)) if score not in range(first, first + 4)]
            for first in sorted(firsts, key=lambda first: self._whole[first : first + 4].sum()):
                if not self._whole[first : first + 4].all() or sizes[first + 2 : first + 4].min() > _PIXELS:
                    return int(first)
        return None

    def columns(self) -> Columns:
        sizes = np.maximum(-self._lowest, self._highest).clip(0)
        unit = (self._lowest >= 0) & (self._highest <= 1)
        score, box = (2, 3) if self._selection["marked"] else (self._score(unit), None)
        box = box or (self._box(score, sizes) if self._rows else None)
        boxed = np.isin(np.arange(len(sizes)), [] if box is None else range(box, box + 4))
        exact = self._whole & ~boxed & (np.arange(len(sizes)) != score)
        scales = np.ones(len(sizes))
        owners = np.repeat(np.arange(len(self._widths)), self._widths)
        for owner in range(len(self._widths)):
            if (wide := (owners == owner) & ~(exact | boxed | unit)).any():
                scales[wide] = sizes[wide].max()
                small = wide & (sizes * _PIXELS < scales)  # An angle or a depth beside points in pixels.
                scales[small] = np.minimum(scales[small], sizes[small].max(initial=1))
        scales[boxed] = sizes[boxed].max(initial=0) or 1
        if score is not None:
            scales[score] = (probability_scale(sizes[score]) if unit[score] else sizes[score]) or 1
        ordered = score is not None and self._pairs >= 8 and not self._rises[score] and not self._selection["marked"]
        return {
            "scales": scales.tolist(),
            "exact": np.flatnonzero(exact).tolist(),
            "score": score,
            "ordered": ordered,
            "box": box,
            "corners": box is not None and bool(self._growing[box : box + 2].min() >= 0.9 * self._rows),
        }
