"""Measures the share of points that lie within a distance of the true ones."""

from typing import Any

from ..scoring import poses
from ..scoring.metric import Mean, Predictions


class Metric(Mean):
    def __init__(self, within: float, normalize: poses.Normalize) -> None:
        self._within, self._normalize = within, normalize
        self.name = f"pck@{within:g}"

    def add(self, predictions: Predictions, truth: Any) -> None:
        for distances in poses.nearest(predictions, truth, "pck", self._normalize):
            self.take((distances <= self._within).sum(), len(distances))
