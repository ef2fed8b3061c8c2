"""Measures COCO's object keypoint similarity with pycocotools, averaged over the samples."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.failures import BadAnnotation
from ..scoring import coco, poses
from ..scoring.metric import Mean, Predictions


class Metric(Mean):
    name = "oks"

    def __init__(self, sigmas: float | list[float] | None) -> None:
        self._sigmas = sigmas

    def add(self, predictions: Predictions, truth: Any) -> None:
        for got, objects in poses.candidates(predictions, truth, self.name):
            wanted = [
                coco.item(0, pose.box, area=pose.area, keypoints=pose.points.ravel().tolist(), num_keypoints=1)
                for pose in objects
                if pose.area > 0
            ]
            if wanted:
                judge = coco.judge(wanted, [coco.item(0, [0] * 4, score=1, keypoints=got.ravel())], "keypoints")
                sigmas = judge.params.kpt_oks_sigmas if self._sigmas is None else np.array(self._sigmas)
                if sigmas.ndim and len(sigmas) != len(got):
                    raise BadAnnotation(
                        f"The model gives {len(got)} keypoints, and oks has {len(sigmas)} sigmas. Give sigmas: one, "
                        "or one for each."
                    )
                judge.params.kpt_oks_sigmas = np.broadcast_to(sigmas, len(got))
                coco.quietly(judge.evaluate)
                self.take(judge.ious[0, 0].max(), 1)
