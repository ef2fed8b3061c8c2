"""The share of samples with the reference's top class, or of confident detections that the other side has too."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..scoring import boxes
from ..scoring.metric import Mean, Predictions

_CONFIDENT = 0.3


class Metric(Mean):
    name = "agreement"

    def __init__(self) -> None:
        self._detections = False

    def add(self, predictions: Predictions, truth: Any) -> None:
        if "detections" in predictions:
            self._detections = True
            for pair in zip(predictions["detections"], truth["detections"]):
                for own, other in (pair, pair[::-1]):
                    for row in own[own[:, 1] >= _CONFIDENT]:
                        alike = other[(other[:, 0] == row[0]) & (np.abs(other[:, 1] - row[1]) <= 0.1)]
                        self.take(bool((boxes.overlaps(row[2:], alike[:, 2:]) >= 0.8).any()), 1)
        elif "scores" in predictions:
            same = predictions["scores"].argmax(axis=1) == truth["scores"].argmax(axis=1)
            self.take(same.sum(), len(same))
        else:
            for got, wanted in zip(predictions["values"], truth["values"]):
                self.take(got.argmax() == wanted.argmax(), 1)

    def value(self) -> float | None:
        return 1.0 if self._detections and not self._count else super().value()
