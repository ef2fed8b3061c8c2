"""Measures mean average precision, as VOC or COCO define it."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ...runtime.streams import Array
from ..data.failures import WrongAnnotation
from ..scoring import boxes, coco
from ..scoring.metric import Predictions, need


class _Voc:
    def __init__(self, threshold: float, integral: str) -> None:
        self._threshold, self._integral = threshold, integral
        self._positives: Counter[int] = Counter()
        self._found: dict[int, array[float]] = defaultdict(lambda: array("f"))
        """The score of each detection that counts, and 1 for a hit, by class."""

    def add(self, detections: Array, truth: Array, order: int) -> None:
        self._positives.update(int(row[0]) for row in truth if not row[5])
        taken = np.zeros(len(truth), bool)
        for row in detections[np.argsort(-detections[:, 1], kind="stable")]:
            overlap = np.where(truth[:, 0] == row[0], boxes.overlaps(row[2:], truth[:, 1:5], truth[:, 5] == 2), -1)
            best = int(overlap.argmax()) if len(overlap) else -1  # VOC looks at no other, even if this one is taken.
            if best < 0 or not overlap[best] >= self._threshold:
                self._found[int(row[0])].extend([row[1], 0])
            elif not truth[best, 5]:
                self._found[int(row[0])].extend([row[1], float(not taken[best])])
                taken[best] = True

    def _of_class(self, label: int) -> float:
        table = np.array(self._found[label]).reshape(-1, 2)
        hits = np.cumsum(table[np.argsort(-table[:, 0], kind="stable"), 1], dtype=np.float64)
        recall = hits / self._positives[label]
        precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
        if self._integral == "max":
            return float((np.diff(recall, prepend=0) * precision).sum())
        places = np.searchsorted(recall, np.linspace(0, 1, 11 if self._integral == "11point" else 101) - 1e-9)
        return float(np.append(precision, 0)[places].mean())

    def value(self) -> float | None:
        return float(np.mean([self._of_class(label) for label in self._positives])) if self._positives else None


class Metric:
    def __init__(self, overlap_threshold: float | str, integral: str) -> None:
        self.name = "map" if overlap_threshold == 0.5 else f"map@{overlap_threshold}"
        self._rule: _Voc | coco.Precision
        if isinstance(overlap_threshold, str):
            self._rule = coco.Precision(None)
        elif integral == "coco":
            self._rule = coco.Precision([overlap_threshold])
        else:
            self._rule = _Voc(overlap_threshold, integral)

    def add(self, predictions: Predictions, truth: Any) -> None:
        for detections, marked in zip(need(predictions, "detections", "map"), truth):
            if not isinstance(marked, dict) or "boxes" not in marked:
                raise WrongAnnotation("map", "boxes")
            self._rule.add(detections, np.array(marked["boxes"], np.float64).reshape(-1, 6), marked["order"] or 0)

    def value(self) -> float | None:
        return self._rule.value()
