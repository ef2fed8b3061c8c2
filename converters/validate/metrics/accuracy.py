"""Measures the share of samples whose class is among the model's best."""

from collections import Counter
from typing import Any

import numpy as np

from ...runtime.streams import Array
from ..data.failures import WrongAnnotation
from ..scoring.failures import ClassOutOfRange
from ..scoring.metric import Mean, Predictions, need


class Metric(Mean):
    def __init__(self, top_k: int, ranked: bool = False) -> None:
        """With `ranked`, the model gives its best classes in order, and no scores."""
        self._top, self._ranked = top_k, ranked
        self.name = f"accuracy@top{self._top}"
        self._true: Counter[int] = Counter()
        self._given: Counter[int] = Counter()
        self._classes = 0

    def _best(self, scores: Array, truth: Array) -> Array:
        """Return the best classes of each sample. One with a NaN has none."""
        if self._ranked:
            return scores[:, : self._top]
        self._classes = max(scores.shape[1], 2)
        if scores.shape[1] == 1:  # The model gives the class itself, or the probability of class 1.
            return np.rint(scores)
        if truth.max() >= scores.shape[1] or truth.min() < 0:
            raise ClassOutOfRange(int(truth.max()), scores.shape[1], None)
        best = scores.argmax(axis=1)[:, None] if self._top == 1 else np.argsort(-scores, kind="stable")[:, : self._top]
        return np.where(np.isnan(scores).any(axis=1, keepdims=True), -1, best)

    def add(self, predictions: Predictions, truth: Any) -> None:
        scores = need(predictions, "scores", "accuracy")
        if not isinstance(truth[0], int):
            raise WrongAnnotation("accuracy", "classes")
        best = self._best(scores, classes := np.array(truth))
        self.take((best == classes[:, None]).any(axis=1).sum(), len(classes))
        self._true.update(truth)
        self._given.update(best[np.isfinite(best)].astype(int).tolist())

    def chance(self) -> float:
        """Data of a single class cannot tell a good model from one that always says the same."""
        if len(self._true) < 2:
            return self._top / self._classes if self._classes else 0.0
        return sum(count * self._given[label] for label, count in self._true.items()) / self._count**2
