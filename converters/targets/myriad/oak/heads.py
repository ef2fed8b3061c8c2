"""Build the outputs that DepthAI's YOLO decoder takes, from the last convolutions of each scale."""

from __future__ import annotations

import numpy as np

from ....graphs.api import Node, Output, ops, shape_of
from ..contracts import YoloHead
from . import restoring

_VISIBLE = 10.0
"""The logit that a point gets if the model gives it no visibility."""


def _shaped(value: Output | Node, *shape: int) -> Node:
    return ops.reshape(value, np.array(shape, np.int64), False)


def _distances(box: Output, bins: int) -> Output | Node:
    """Return each side's mean, as a convolution over its softmax."""
    _, _, rows, columns = shape_of(box) or []
    if bins == 1:
        return box
    shares = _shaped(ops.softmax(_shaped(box, 1, 4, bins, rows * columns), 2), 1, 4 * bins, rows, columns)
    weights = np.kron(np.eye(4), np.arange(bins)).astype(np.float32)[..., None, None]
    return ops.convolution(shares, weights, [1, 1], [0, 0], [0, 0], [1, 1])


def _points(raw: Output, head: YoloHead, stride: int) -> Node:
    """Return the points in pixels, with the visibility as a logit."""
    places, count, gain = restoring.cells(head, stride), head["points"], head["point_gain"]
    values = _shaped(raw, 1, count, head["point_values"], places.shape[1])
    if head["point_values"] == 2:
        values = ops.concat([values, ops.constant(np.full((1, count, 1, places.shape[1]), _VISIBLE, np.float32))], 2)
    factors = np.array([gain * stride, gain * stride, 1], np.float32).reshape(1, 1, 3, 1)
    origins = np.concatenate([(places + (0.5 if gain == 1 else 0)) * stride, np.zeros_like(places[:1])])
    return _shaped(ops.add(ops.multiply(values, factors), origins[None, None].astype(np.float32)), 1, 3 * count, -1)


def build(scales: list[list[Output]], head: YoloHead) -> dict[str, Node | Output]:
    """Build the outputs. A scale has its boxes, its classes and any masks or points in turn, or with anchors all in
    one.
    """
    detections, others = restoring.names(head)
    outputs: dict[str, Node | Output] = {}
    for name, branches in zip(detections, scales):
        if head["anchors"]:
            outputs[name] = ops.sigmoid(branches[0])
            continue
        scores = ops.sigmoid(branches[1])
        best = ops.reduce_max(scores, np.array([1], np.int64), True)
        outputs[name] = ops.concat([_distances(branches[0], head["bins"]), best, scores], 1)
    for name, branches, stride in zip(others, scales, head["strides"]):
        outputs[name] = _points(branches[2], head, stride) if head["points"] else branches[2]
    return outputs
