"""Mean average precision, as VOC or COCO define it."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..contracts import WrongAnnotation
from ..runtime.streams import Array
from ..scoring import boxes
from ..scoring.metric import Predictions, need


class Metric:
    def __init__(self, overlap_threshold: float | str, integral: str) -> None:
        self._coco = overlap_threshold == "coco"
        self._thresholds = np.linspace(0.5, 0.95, 10) if self._coco else np.array([overlap_threshold])
        self._integral = "101point" if self._coco else integral
        default = overlap_threshold == 0.5
        self.name = "map" if default else f"map@{overlap_threshold}"
        self._positives: Counter[int] = Counter()
        self._found: dict[int, list[Array]] = defaultdict(list)

    def _match(self, box: Array, truth: Array, taken: Array) -> list[int]:
        """For each threshold: 1 for a hit, 0 for a miss, -1 for a match with a box that does not count."""
        overlap, ignored = boxes.overlaps(box, truth[:, 1:5], truth[:, 5] == 2), truth[:, 5] > 0
        marks = []
        for level, threshold in enumerate(self._thresholds):
            # VOC looks only at the best box, even if it is taken; COCO goes on to the next.
            free = np.where(taken[level] | ignored, -1, overlap) if self._coco else overlap
            best = int(free.argmax()) if len(free) else -1
            if best >= 0 and free[best] >= threshold:
                marks.append(-1 if ignored[best] else int(not taken[level, best]))
                taken[level, best] = True
            else:
                marks.append(-1 if self._coco and (overlap[ignored] >= threshold).any() else 0)
        return marks

    def add(self, predictions: Predictions, truth: Any) -> None:
        for detections, rows in zip(need(predictions, "detections", "map"), truth):
            if not isinstance(rows, list):
                raise WrongAnnotation("map", "boxes")
            marked = np.array(rows, np.float64).reshape(-1, 6)
            self._positives.update(int(row[0]) for row in marked if not row[5])
            detections = detections[np.argsort(-detections[:, 1], kind="stable")][: 100 if self._coco else None]
            for label in set(detections[:, 0].astype(int).tolist()):
                own, wanted = detections[detections[:, 0] == label], marked[marked[:, 0] == label]
                taken = np.zeros((len(self._thresholds), len(wanted)), bool)
                marks = [[row[1], *self._match(row[2:], wanted, taken)] for row in own]
                self._found[label].append(np.array(marks, np.float32))

    def _average_precision(self, marks: Array, positives: int) -> float:
        hits = np.cumsum(marks[marks >= 0], dtype=np.float64)
        recall = hits / positives
        precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
        if self._integral == "max":
            return float((np.diff(recall, prepend=0) * precision).sum())
        places = np.searchsorted(recall, np.linspace(0, 1, 11 if self._integral == "11point" else 101) - 1e-9)
        return float(np.append(precision, 0)[places].mean())

    def value(self) -> float | None:
        scores = []
        for label, positives in self._positives.items():
            table = np.concatenate(self._found[label] or [np.zeros((0, 1 + len(self._thresholds)))])
            table = table[np.argsort(-table[:, 0], kind="stable")]
            scores += [self._average_precision(column, positives) for column in table[:, 1:].T]
        return float(np.mean(scores)) if scores else None
