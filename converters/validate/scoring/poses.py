"""Gives the metrics of keypoints the objects that a prediction may be of, and its distances from them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Union

import numpy as np

from ...runtime.streams import Array
from ..data.failures import BadAnnotation
from .metric import Predictions, need

Normalize = Union[str, list[int]]


class Pose(NamedTuple):
    points: Array
    """The points, as rows of x, y, and 0 for one that is not marked."""
    box: list[float]
    area: float

    def distances(self, got: Array, normalize: Normalize) -> Array | None:
        """Return the distances of the marked points, as shares of the object's size, or None if it has no size."""
        marked, (left, top, right, bottom) = self.points[:, 2] > 0, self.box
        if isinstance(normalize, str):
            sides = (right - left, bottom - top)
            unit = {"box": math.sqrt(abs(math.prod(sides))), "diagonal": math.hypot(*sides), "pixel": 1}[normalize]
        else:
            if max(normalize) >= len(got):
                raise BadAnnotation(
                    f"normalize names point {max(normalize)}, and the model gives {len(got)}. Count from 0."
                )
            unit = math.dist(*self.points[normalize, :2]) if marked[normalize].all() else 0
        return np.linalg.norm(got[marked, :2] - self.points[marked, :2], axis=1) / unit if unit > 0 else None


def _pose(points: Any, box: list[float] | None = None, area: float | None = None) -> Pose:
    rows = np.array(points, np.float64)
    marked = rows[rows[:, 2] > 0, :2]
    box = box if box and box[:2] != box[2:] else [*marked.min(axis=0), *marked.max(axis=0)]
    return Pose(rows, box, area or (box[2] - box[0]) * (box[3] - box[1]))


def candidates(predictions: Predictions, truth: Any, metric: str) -> Iterator[tuple[Array, list[Pose]]]:
    """Yield each sample's points, with the annotation's objects or else the reference's one."""
    for index, got in enumerate(need(predictions, "keypoints", metric)):
        if isinstance(truth, dict):
            poses = [_pose([[x, y, 1] for x, y, _ in truth["keypoints"][index]])]
        else:
            poses = [_pose(**item) for item in truth[index]["objects"]]
        if other := [len(pose.points) for pose in poses if len(pose.points) != len(got)]:
            raise BadAnnotation(
                f"The model gives {len(got)} keypoints, and the annotation has {other[0]}. Check the adapter's options."
            )
        yield got, poses


def nearest(predictions: Predictions, truth: Any, metric: str, normalize: Normalize) -> Iterator[Array]:
    """Yield each sample's distances from the object that its points are nearest to."""
    for got, poses in candidates(predictions, truth, metric):
        if measured := [gaps for gaps in (pose.distances(got, normalize) for pose in poses) if gaps is not None]:
            yield min(measured, key=lambda distances: float(distances.mean()))
