"""Metrics that are fed a chunk of predictions at a time."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any, Protocol

import numpy as np

from ..protocol import Failure, Json
from ..streams import Array
from . import boxes

Predictions = dict[str, Any]
"""One of `scores` [samples, classes], `detections` and `values` (a list with an array for each sample)."""

MAX_PSNR = 200.0
_CONFIDENT = 0.3


class Metric(Protocol):
    name: str

    def add(self, predictions: Predictions, truth: Any) -> None: ...

    def value(self) -> float | None: ...


def _need(predictions: Predictions, field: str, metric: str) -> Any:
    if field not in predictions:
        raise Failure(f"The metric {metric} needs {field}, and the adapter gives {next(iter(predictions))}.", "adapter")
    return predictions[field]


class _Mean:
    name = ""
    _total = 0.0
    _count = 0

    def _take(self, total: float, count: int) -> None:
        self._total += float(total)
        self._count += count

    def value(self) -> float | None:
        return self._total / self._count if self._count and math.isfinite(self._total) else None


class Accuracy(_Mean):
    def __init__(self, options: Json) -> None:
        self._top = options["top_k"]
        self.name = f"accuracy@top{self._top}"

    def add(self, predictions: Predictions, truth: Any) -> None:
        scores = _need(predictions, "scores", "accuracy")
        if not isinstance(truth[0], int):
            raise Failure("accuracy needs an annotation with a class for each sample.", "validate.annotation")
        classes = np.array(truth)
        if scores.shape[1] == 1:  # The model gives the class itself, or the probability of class 1.
            self._take((np.rint(scores[:, 0]) == classes).sum(), len(classes))
            return
        if classes.max() >= scores.shape[1] or classes.min() < 0:
            message = f"The annotation has class {classes.max()}, and the model has {scores.shape[1]}. Count from 0."
            raise Failure(message, "validate.annotation")
        own = scores[np.arange(len(classes)), classes][:, None]
        ahead = (scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < classes[:, None]))
        self._take(((ahead.sum(axis=1) < self._top) & ~np.isnan(scores).any(axis=1)).sum(), len(classes))


class Psnr(_Mean):
    """Against the annotation's arrays, or else against the reference."""

    name = "psnr"

    def __init__(self, options: Json) -> None:
        self._peak = options["peak"]

    def add(self, predictions: Predictions, truth: Any) -> None:
        for got, wanted in zip(_need(predictions, "scores" if "scores" in predictions else "values", "psnr"), truth):
            if np.size(got) != np.size(wanted):
                raise Failure(
                    f"psnr cannot compare {list(got.shape)} with {list(np.shape(wanted))}.", "validate.annotation"
                )
            if wanted.dtype == np.uint8 and (self._peak == 1 or (not self._peak and np.abs(got).max() <= 2)):
                wanted = wanted / 255  # A picture, for a model that works from 0 to 1.
            peak = self._peak or (255.0 if np.abs(wanted).max() > 2 else 1.0)
            squared = np.mean((got.reshape(-1).astype(np.float64) - wanted.reshape(-1)) ** 2)
            self._take(min(MAX_PSNR, 10 * math.log10(peak**2 / squared)) if squared else MAX_PSNR, 1)


class Agreement(_Mean):
    """The share of samples with the reference's top class, or of confident detections that the other side has too."""

    name = "agreement"

    def __init__(self, options: Json) -> None:
        self._detections = False

    def add(self, predictions: Predictions, truth: Any) -> None:
        if "detections" in predictions:
            self._detections = True
            for pair in zip(predictions["detections"], truth["detections"]):
                for own, other in (pair, pair[::-1]):
                    for row in own[own[:, 1] >= _CONFIDENT]:
                        alike = other[(other[:, 0] == row[0]) & (np.abs(other[:, 1] - row[1]) <= 0.1)]
                        self._take(bool((boxes.overlaps(row[2:], alike[:, 2:]) >= 0.8).any()), 1)
        elif "scores" in predictions:
            same = predictions["scores"].argmax(axis=1) == truth["scores"].argmax(axis=1)
            self._take(same.sum(), len(same))
        else:
            for got, wanted in zip(predictions["values"], truth["values"]):
                self._take(got.argmax() == wanted.argmax(), 1)

    def value(self) -> float | None:
        return 1.0 if self._detections and not self._count else super().value()


class MeanAveragePrecision:
    def __init__(self, options: Json) -> None:
        self._coco = options["overlap_threshold"] == "coco"
        self._thresholds = np.linspace(0.5, 0.95, 10) if self._coco else np.array([options["overlap_threshold"]])
        self._integral = "101point" if self._coco else options["integral"]
        default = options["overlap_threshold"] == 0.5
        self.name = "map" if default else f"map@{options['overlap_threshold']}"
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
        for detections, rows in zip(_need(predictions, "detections", "map"), truth):
            if not isinstance(rows, list):
                raise Failure("map needs an annotation with boxes: COCO JSON or VOC XML.", "validate.annotation")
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


KINDS: dict[str, Any] = {"accuracy": Accuracy, "psnr": Psnr, "agreement": Agreement, "map": MeanAveragePrecision}
