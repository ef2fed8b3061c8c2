"""Intersection over union of each class's pixels in all the samples, averaged over the classes that occur."""

from __future__ import annotations

from collections import Counter

from ..scoring.confusion import Confusion


class Metric(Confusion):
    name = "mean_iou"

    def figure(self, counted: Counter[tuple[int, int]]) -> float | None:
        unions: Counter[int] = Counter()
        for pair, count in counted.items():
            unions.update({own: count for own in pair if own >= 0 and own != self._ignored})
        return sum(counted[own, own] / union for own, union in unions.items()) / len(unions) if unions else None
