"""Decodes the camera's heads as DepthAI does, and arranges the result as the stock model has it.

So every candidate's box and scores are compared with the source's, and not only those that pass a threshold.
"""

import numpy as np

from ....contracts import Nothing
from ....runtime import streams
from ....runtime.streams import Array, Feed
from ..contracts import RESTORE, Restoring, YoloHead

PROTOTYPES = "protos_output"
_STEP = 2.0**-10
"""The step from 1 to the next value of FP16."""


def names(head: YoloHead) -> tuple[list[str], list[str]]:
    """Name each scale's detections, and its masks or points. DepthAI looks for these words, and sorts the names."""
    kind = "yolov5" if head["anchors"] else "yolov8" if head["masks"] or head["points"] else "yolov6r2"
    more = "output{}_masks" if head["masks"] else "kpt_output{}" if head["points"] else ""
    numbers = range(1, len(head["strides"]) + 1)
    return [f"output{number}_{kind}" for number in numbers], [more.format(number) for number in numbers if more]


def cells(head: YoloHead, stride: int) -> Array:
    """Return the column and the row of each cell, as [2, cells]."""
    rows, columns = (side // stride for side in head["size"])
    return np.asarray(np.indices((rows, columns))[::-1].reshape(2, -1), np.float32)


def _anchored(grid: Array, places: Array, anchors: Array, stride: int) -> tuple[Array, Array]:
    values = grid.reshape(len(anchors), -1, places.shape[1]).transpose(1, 0, 2)
    centres, sizes = (2 * values[:2] - 0.5 + places[:, None]) * stride, 4 * values[2:4] ** 2 * anchors.T[..., None]
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2])
    return corners.reshape(4, -1), values[4:].reshape(len(values) - 4, -1)


def _distances(grid: Array, places: Array, stride: int) -> tuple[Array, Array]:
    """Decode a grid. The camera passes over a cell by channel 4, so a fault there is made to show in its scores."""
    values, centres = grid.reshape(-1, places.shape[1]), places + 0.5
    corners = np.concatenate([centres - values[:2], centres + values[2:4]]) * stride
    gap = values[4] - values[5:].max(axis=0)
    return corners, values[5:] + np.where(np.abs(gap) > _STEP, gap, 0)


def _points(values: Array, head: YoloHead) -> Array:
    points = values.reshape(head["points"], 3, -1).copy()
    points[:, 2] = 0.5 + 0.5 * np.tanh(points[:, 2] / 2)
    return points[:, : head["point_values"]].reshape(-1, points.shape[2])


def _best(corners: Array, scores: Array, more: Array, count: int) -> Array:
    """Pick the best cells, and then their best classes."""
    kept = np.argsort(-scores.max(axis=0), kind="stable")[:count]
    order = np.argsort(-scores[:, kept].T.reshape(-1), kind="stable")[:count]
    places, classes = kept[order // len(scores)], order % len(scores)
    return np.column_stack([corners[:, places].T, scores[classes, places], classes, more[:, places].T])


def restored(outputs: Feed, head: YoloHead) -> Feed:
    outputs = {name: np.asarray(values, np.float32) for name, values in outputs.items()}
    scales, (detections, others) = [], names(head)
    for index, stride in enumerate(head["strides"]):
        grid, places = outputs[detections[index]], cells(head, stride)
        if head["anchors"]:
            decoded = _anchored(grid, places, np.array(head["anchors"][index], np.float32), stride)
        else:
            decoded = _distances(grid, places, stride)
        more = outputs[others[index]].reshape(-1, places.shape[1]) if others else np.zeros((0, decoded[0].shape[1]))
        scales.append((*decoded, _points(more, head) if head["points"] else more))
    corners, scores, more = (np.concatenate(part, axis=1) for part in zip(*scales))
    centred = np.concatenate([(corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]])
    if head["table"] == "best":
        table = _best(corners, scores, more, head["rows"])
    elif head["table"] == "rows":
        table = np.concatenate([centred, np.ones_like(scores[: int(not head["anchors"])]), scores, more]).T
    else:
        table = np.concatenate([corners if head["table"] == "corners" else centred, scores, more])
    result = {head["output"]: table[None].astype(np.float32)}
    return result | {head["prototypes"]: outputs[PROTOTYPES]} if head["prototypes"] else result


@RESTORE.serve
def run(options: Restoring) -> Nothing:
    with open("out/outputs.stream", "wb") as file:
        for chunk in streams.read("outputs"):
            steps = [restored(feed, options["head"]) for feed in chunk.feeds()]
            streams.write(file, chunk.meta, streams.stack_steps(steps))
    return {}
