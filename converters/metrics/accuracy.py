"""The share of samples whose class is among the model's best."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..contracts import ClassOutOfRange, WrongAnnotation
from ..scoring.metric import Mean, Predictions, need


class Metric(Mean):
    def __init__(self, top_k: int, ranked: bool = False) -> None:
        """With `ranked`, the model gives its best classes in order, and no scores."""
        self._top, self._ranked = top_k, ranked
        self.name = f"accuracy@top{self._top}"

    def add(self, predictions: Predictions, truth: Any) -> None:
        scores = need(predictions, "scores", "accuracy")
        if not isinstance(truth[0], int):
            raise WrongAnnotation("accuracy", "classes")
        classes = np.array(truth)
        if self._ranked:
            self.take((scores[:, : self._top] == classes[:, None]).any(axis=1).sum(), len(classes))
            return
        if scores.shape[1] == 1:  # The model gives the class itself, or the probability of class 1.
            self.take((np.rint(scores[:, 0]) == classes).sum(), len(classes))
            return
        if classes.max() >= scores.shape[1] or classes.min() < 0:
            raise ClassOutOfRange(int(classes.max()), scores.shape[1], None)
        own = scores[np.arange(len(classes)), classes][:, None]
        ahead = (scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < classes[:, None]))
        self.take(((ahead.sum(axis=1) < self._top) & ~np.isnan(scores).any(axis=1)).sum(), len(classes))
