"""Has pycocotools match one picture at a time, so that only scores and their marks are kept."""

from __future__ import annotations

import contextlib
import io
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from ...runtime.streams import Array

Item = dict[str, Any]


def quietly(step: Callable[[], Any]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        step()


def item(label: float, box: Sequence[float], **more: Any) -> Item:
    left, top, right, bottom = box
    bbox = [left, top, right - left, bottom - top]
    return {"image_id": 0, "category_id": int(label), "bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": 0, **more}


def judge(wanted: list[Item], got: list[Item], kind: str) -> Any:
    """Return a COCOeval for one picture, and for objects of all sizes."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    categories = [{"id": label} for label in {entry["category_id"] for entry in wanted + got}]
    sides = COCO(), COCO()
    for side, items in zip(sides, (wanted, got)):
        annotations = [{**entry, "id": number} for number, entry in enumerate(items, 1)]
        side.dataset = {"images": [{"id": 0}], "categories": categories, "annotations": annotations}
        quietly(side.createIndex)
    made = COCOeval(*sides, kind)
    made.params.areaRng = made.params.areaRng[:1]
    return made


class Precision:
    """Measures COCO's average precision."""

    def __init__(self, thresholds: list[float] | None) -> None:
        """`thresholds` of None stand for COCO's ten."""
        self._thresholds = thresholds
        self._positives: Counter[int] = Counter()
        self._scores: dict[int, array[float]] = defaultdict(lambda: array("d"))
        """The place of each detection's picture in the order, and its score, by class."""
        self._marks: dict[int, bytearray] = defaultdict(bytearray)
        """A mark for each detection and threshold, by class: 1 if it is matched, and 2 more if it does not count."""

    def _judge(self, wanted: list[Item], got: list[Item]) -> Any:
        made = judge(wanted, got, "bbox")
        made.params.iouThrs = np.array(self._thresholds or made.params.iouThrs)
        quietly(made.evaluate)
        return made

    def add(self, detections: Array, truth: Array, order: int) -> None:
        # A box with no area that counts is how pycocotools can be told that it is difficult.
        flags: dict[float, Item] = {0: {}, 1: {"area": -1}, 2: {"iscrowd": 1}}
        wanted = [item(label, box, **flags[flag]) for label, *box, flag in truth.tolist()]
        got = [item(label, box, score=score) for label, score, *box in detections.tolist()]
        for matched in filter(None, self._judge(wanted, got).evalImgs):
            label = int(matched["category_id"])
            self._positives[label] += int(np.count_nonzero(matched["gtIgnore"] == 0))
            self._scores[label].extend(value for score in matched["dtScores"] for value in (order, score))
            self._marks[label] += ((matched["dtMatches"] > 0) + 2 * matched["dtIgnore"]).T.astype(np.uint8).tobytes()

    def _of_class(self, label: int) -> float:
        """Return one class's precision, by handing all its detections back as those of one picture."""
        made = self._judge([item(label, [0, 0, 1, 1])], [])
        scores = np.array(self._scores[label]).reshape(-1, 2)
        marks = np.array(self._marks[label], np.uint8).reshape(len(scores), len(made.params.iouThrs))
        order = np.argsort(scores[:, 0], kind="stable")
        whole = {"dtScores": scores[order, 1], "dtMatches": marks[order].T & 1, "dtIgnore": marks[order].T > 1}
        made.evalImgs = [{**whole, "gtIgnore": np.zeros(self._positives[label])}]
        made.params.maxDets = made._paramsEval.maxDets = [len(scores)]
        quietly(made.accumulate)
        return float(made.eval["precision"].mean())

    def value(self) -> float | None:
        precisions = [self._of_class(label) for label, count in self._positives.items() if count]
        return float(np.mean(precisions)) if precisions else None
