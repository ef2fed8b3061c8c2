"""Measures peak signal-to-noise ratio, against the annotation's arrays or else the reference's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..data.failures import BadAnnotation
from ..scoring.metric import Mean, Predictions, need

MAX_PSNR = 200.0


class Metric(Mean):
    name = "psnr"

    def __init__(self, peak: float | None) -> None:
        self._peak = peak

    def add(self, predictions: Predictions, truth: Any) -> None:
        for got, wanted in zip(need(predictions, "scores" if "scores" in predictions else "values", "psnr"), truth):
            if np.size(got) != np.size(wanted):
                raise BadAnnotation(f"psnr cannot compare {list(got.shape)} with {list(np.shape(wanted))}.")
            white = {"uint8": 255.0, "uint16": 65535.0}.get(wanted.dtype.name)
            if white and (self._peak == 1 or (not self._peak and np.abs(got).max() <= 2)):
                wanted = wanted / white  # A picture, for a model that works from 0 to 1.
            peak = self._peak or (1.0 if np.abs(wanted).max() <= 2 else white or 255.0)
            squared = np.mean((got.reshape(-1).astype(np.float64) - wanted.reshape(-1)) ** 2)
            self.take(min(MAX_PSNR, 10 * math.log10(peak**2 / squared)) if squared else MAX_PSNR, 1)
