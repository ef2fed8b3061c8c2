"""Counts pixels by their true and their predicted class, for the metrics of segmentation."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ...runtime.streams import Array
from .failures import MaskOutOfRange
from .metric import Predictions, need

WHITE = 255


def _pairs(wanted: Array, got: Array) -> dict[tuple[int, int], int]:
    """Count each pair of a true and a predicted class. Masks are mostly long runs, so those are what is sorted."""
    if not len(got):
        return {}
    starts = np.flatnonzero(np.append(True, (wanted[1:] != wanted[:-1]) | (got[1:] != got[:-1])))
    span = int(got.max()) + 2
    codes, places = np.unique(wanted[starts].astype(np.int64) * span + got[starts] + 1, return_inverse=True)
    counts = np.bincount(places, np.diff(starts, append=len(got)))
    return {(code // span, code % span - 1): int(count) for code, count in zip(codes.tolist(), counts)}


class Confusion:
    name = ""

    def __init__(self, ignore_label: int | None) -> None:
        self._ignored = ignore_label
        self._pixels: Counter[tuple[int, int]] = Counter()
        self._classes: int | None = None
        self._annotated = False

    def add(self, predictions: Predictions, truth: Any) -> None:
        self._annotated = not isinstance(truth, dict)
        for index, mask in enumerate(need(predictions, "masks", self.name)):
            got, wanted = mask.over(truth[index]) if self._annotated else (mask.classes, truth["masks"][index].classes)
            self._classes = mask.known or self._classes
            if got.shape != wanted.shape:
                got = np.full(wanted.shape, -1)
            self._pixels.update(_pairs(wanted.ravel(), got.ravel()))

    def figure(self, counted: Counter[tuple[int, int]]) -> float | None:
        raise NotImplementedError

    def value(self) -> float | None:
        return self.figure(self.counted())

    def chance(self) -> float | None:
        """Return the figure of as many pixels of each class, given with no regard to the truth."""
        true: Counter[int] = Counter()
        predicted: Counter[int] = Counter()
        for (wanted, got), count in self.counted().items():
            true[wanted] += count
            predicted[got] += count
        pairs = {(wanted, got): true[wanted] * predicted[got] for wanted in true for got in predicted}
        return self.figure(Counter(pairs)) if len(true) > 1 else None

    def counted(self) -> Counter[tuple[int, int]]:
        """Return the counts without ignored pixels. Only all the masks together tell what white means in them."""
        true = {wanted for wanted, _ in self._pixels}
        if not self._annotated:
            one_class = len(true | {got for _, got in self._pixels}) < 2  # Any model that gives a constant agrees.
            return Counter({pair: n for pair, n in self._pixels.items() if pair[0] != self._ignored and not one_class})
        classes = self._classes or max((got + 1 for _, got in self._pixels), default=0)
        ignored = WHITE if self._ignored is None and classes <= WHITE else self._ignored
        black_and_white = self._ignored is None and classes <= WHITE and WHITE in true and true <= {0, WHITE}
        if black_and_white and classes > 2:
            raise MaskOutOfRange(WHITE, classes)
        counted: Counter[tuple[int, int]] = Counter()
        for (wanted, got), count in self._pixels.items():
            wanted = 1 if black_and_white and wanted == WHITE else wanted
            if wanted >= 0 and wanted != ignored:
                if self._classes and wanted >= self._classes:
                    raise MaskOutOfRange(wanted, self._classes)
                counted[wanted, got] += count
        return counted
