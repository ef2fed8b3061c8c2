"""Measures the cosine of the angle between each embedding and the annotation's, or else the reference's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.failures import BadAnnotation, WrongAnnotation
from ..scoring.metric import Mean, Predictions, need


class Metric(Mean):
    def __init__(self, over: str) -> None:
        self._worst, self._lowest = over == "worst", 1.0
        self.name = "cosine@worst" if self._worst else "cosine"

    def add(self, predictions: Predictions, truth: Any) -> None:
        field = "scores" if "scores" in predictions else "values"
        for got, wanted in zip(need(predictions, field, "cosine"), truth[field] if isinstance(truth, dict) else truth):
            if not isinstance(wanted, np.ndarray):
                raise WrongAnnotation("cosine", "arrays")
            if got.size != wanted.size:
                raise BadAnnotation(f"cosine cannot compare {list(got.shape)} with {list(wanted.shape)}.")
            ours, theirs = (array.reshape(-1).astype(np.float64) for array in (got, wanted))
            if ours.any() or theirs.any():  # Two vectors of zeros have no angle.
                lengths = np.linalg.norm(ours) * np.linalg.norm(theirs)
                cosine = float(np.clip(ours @ theirs / lengths, -1, 1)) if lengths else 0.0
                self._lowest = min(self._lowest, cosine)
                self.take(cosine, 1)

    def value(self) -> float | None:
        mean = super().value()
        return self._lowest if self._worst and mean is not None else mean
