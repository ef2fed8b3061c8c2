"""Builds TFLite_Detection_PostProcess, with which the Object Detection API's SSD and EfficientDet-Lite end."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graphs.api import Node, ops
from .graph import Graph, Operation
from .toolkit import Builder, part, real, whole

_ABSENT = -4000.0
"""The score of a row that holds no detection."""


def _corners(encodings: Any, anchors: Any, options: dict[str, Any]) -> Node:
    """Anchors and encodings have y and x of the centre, then height and width. Keypoints may follow."""
    centres, sizes = part(anchors, 1, 0, 2), part(anchors, 1, 2, 4)
    shifts = ops.multiply(part(encodings, 2, 0, 2), real([1 / options["y_scale"], 1 / options["x_scale"]]))
    growth = ops.multiply(part(encodings, 2, 2, 4), real([1 / options["h_scale"], 1 / options["w_scale"]]))
    middles = ops.add(ops.multiply(shifts, sizes), centres)
    halves = ops.multiply(ops.exp(growth), ops.multiply(sizes, real(0.5)))
    return ops.concat([ops.subtract(middles, halves), ops.add(middles, halves)], 2)


def _suppressed(boxes: Any, scores: Any, each: int, room: int, options: dict[str, Any]) -> tuple[Node, Node]:
    """Return `room` rows of image, class and box, and the score of each."""
    least = np.nextafter(np.float32(options["nms_score_threshold"]), np.float32(-np.inf))  # TFLite keeps its equals.
    limits = whole(each), real(options["nms_iou_threshold"]), real(least)
    kept = ops.non_max_suppression(boxes, scores, *limits, sort_result_descending=False, output_type="i32")
    spare = ops.subtract(whole([room]), ops.gather(ops.shape_of(kept.output(0), "i32"), whole([0]), whole(0)))
    after = ops.concat([spare, whole([0])], 0)
    rows = ops.pad(kept.output(0), whole([0, 0]), after, "constant", whole(0))
    values = ops.pad(part(kept.output(1), 1, 2, 3), whole([0, 0]), after, "constant", real(_ABSENT))
    return ops.reshape(rows, [room, 3], False), ops.reshape(values, [room], False)


def post_process(graph: Graph, operation: Operation) -> Builder | None:
    """Build the boxes, classes and scores, best first and then zeros, and their count."""
    from flatbuffers import flexbuffers  # Only here, as a user's own interpreter may lack it.

    options = flexbuffers.Loads(operation.custom_options)
    if options["max_classes_per_detection"] != 1:
        return None
    most, classes, by_class = options["max_detections"], options["num_classes"], options.get("use_regular_nms")
    each = min(most, options.get("detections_per_class", 100)) if by_class else most
    room = max(most, each * classes) if by_class else most

    def pick(table: Any, places: Any) -> Node:
        return ops.gather(table, places, whole(0))

    def build(encodings: Any, predictions: Any, anchors: Any) -> list[Node]:
        boxes, scores = _corners(encodings, anchors, options), part(predictions, 2, -classes)
        rivals = scores if by_class else ops.reduce_max(scores, whole([2]), True)
        rows, values = _suppressed(boxes, ops.transpose(rivals, whole([0, 2, 1])), each, room, options)
        best = ops.topk(values, most, 0, "max", "value", stable=True)
        chosen = pick(rows, best.output(1))
        places = ops.reshape(part(chosen, 1, 2, 3), [most], False)
        if by_class:
            labels = part(chosen, 1, 1, 2).output(0)
        else:
            class_scores = pick(ops.reshape(scores, [-1, classes], False), places)
            labels = ops.topk(class_scores, 1, 1, "max", "value", stable=True).output(1)
        present = ops.reshape(ops.greater(best.output(0), real(_ABSENT)), [1, most], False)
        corners = ops.reshape(pick(ops.reshape(boxes, [-1, 4], False), places), [1, most, 4], False)
        columns = (
            ops.reshape(column, [1, most], False) for column in (ops.convert(labels, np.float32), best.output(0))
        )
        return [
            ops.select(ops.reshape(present, [1, most, 1], False), corners, real(0)),
            *(ops.select(present, column, real(0)) for column in columns),
            ops.reduce_sum(ops.convert(present, np.float32), whole([1]), False),
        ]

    return build
