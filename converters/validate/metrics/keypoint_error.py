"""Measures the mean distance of a sample's points from the true ones, as a share of the object's size."""

from typing import Any

from ..scoring import poses
from ..scoring.metric import Mean, Predictions


class Metric(Mean):
    name = "keypoint_error"

    def __init__(self, normalize: poses.Normalize) -> None:
        self._normalize = normalize

    def add(self, predictions: Predictions, truth: Any) -> None:
        for distances in poses.nearest(predictions, truth, self.name, self._normalize):
            self.take(distances.mean(), 1)
