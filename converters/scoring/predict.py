"""The action that says what a model sees in each sample."""

from __future__ import annotations

import os

import numpy as np

from ..contracts import PREDICT, Predicted, Predicting, Prediction
from ..data import text
from .scorer import Predictor, Runs, stored


def predictions(options: Predicting, runs: Runs) -> Predicted:
    """The best classes or detections of each sample."""
    predictor, top = Predictor(options), options["top_k"]
    labels = text.read_labels("in/labels") if os.path.exists("in/labels") else {}
    found: list[list[Prediction]] = []
    for chunk, got in runs:
        field, rows = next(iter(predictor(chunk, got).items()))
        for row in (np.nan_to_num(row) for row in rows):
            if field == "detections":
                best = [(int(d[0]), d[1], d[2:].round(1).tolist()) for d in row[np.argsort(-row[:, 1])[:top]]]
            else:
                scores = row.reshape(-1)
                best = [(int(index), scores[index], None) for index in np.argsort(-scores, kind="stable")[:top]]
            found.append([{"index": i, "label": labels.get(i), "score": float(s), "box": box} for i, s, box in best])
    return {"predictions": found}


@PREDICT.serve
def run(options: Predicting) -> Predicted:
    return predictions(options, stored())
