"""Measures intersection over union of each class's pixels in all samples, averaged over the classes that occur."""

from __future__ import annotations

from collections import Counter

from ..scoring.confusion import Confusion


class Metric(Confusion):
    name = "mean_iou"

    def figure(self, counted: Counter[tuple[int, int]]) -> float | None:
        unions: Counter[int] = Counter()
        for pair, count in counted.items():
            unions.update({label: count for label in pair if label >= 0 and label != self._ignored})
        return sum(counted[label, label] / union for label, union in unions.items()) / len(unions) if unions else None
