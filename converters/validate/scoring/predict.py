"""Says what a model sees in each sample."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data import labels
from ..data.failures import LabelCount
from .contracts import PREDICT, Predicted, Predicting, Prediction
from .scorer import Predictor, stored


def _best(field: str, prediction: Any, top: int, names: dict[int, str]) -> list[Prediction]:
    def named(index: Any, score: Any, box: list[float] | None = None) -> Prediction:
        return {"index": int(index), "label": names.get(int(index)), "score": float(score), "box": box}

    if field == "masks":
        classes, pixels = np.unique(prediction.classes, return_counts=True)
        return [named(classes[at], pixels[at] / pixels.sum()) for at in np.argsort(-pixels, kind="stable")[:top]]
    rows = np.nan_to_num(prediction)
    if field == "keypoints":
        return [{**named(index, row[2]), "point": row[:2].round(1).tolist()} for index, row in enumerate(rows)]
    if field == "detections":
        return [named(row[0], row[1], row[2:].round(1).tolist()) for row in rows[np.argsort(-rows[:, 1])[:top]]]
    scores = rows.reshape(-1)
    return [named(index, scores[index]) for index in np.argsort(-scores, kind="stable")[:top]]


@PREDICT.serve
def run(request: Predicting) -> Predicted:
    """Return each sample's best classes or detections, the classes that cover most of its mask, or its keypoints."""
    predictor, names = Predictor(request), labels.given().names
    predicted: Predicted = {"predictions": []}
    for chunk, got in stored():
        field, rows = next(iter(predictor(chunk, got).items()))
        predicted["predictions"] += [_best(field, prediction, request["top_k"], names) for prediction in rows]
        if field == "scores" and names and 1 < rows.shape[1] != max(names) + 1:
            raise LabelCount(max(names) + 1, rows.shape[1])
    return predicted
