"""Measures the share of all pixels that have the right class."""

from __future__ import annotations

from collections import Counter

from ..scoring.confusion import Confusion


class Metric(Confusion):
    name = "pixel_accuracy"

    def figure(self, counted: Counter[tuple[int, int]]) -> float | None:
        right = sum(count for (wanted, got), count in counted.items() if wanted == got >= 0)
        return right / sum(counted.values()) if counted else None
