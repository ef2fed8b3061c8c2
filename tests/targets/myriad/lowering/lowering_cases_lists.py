"""Cases for suppression, and the layers that follow it. The input has a row for each box: four corners, three scores."""

import numpy as np

from tests.targets.myriad.cases import make, ops
from tests.targets.myriad.lowering.lowering_kit import case, floats, number, refused, weights

TABLE = [30, 7]


def candidates(x, images=1):
    table = ops.reshape(ops.sigmoid(x), [images, -1, 7], False)
    starts, sizes, scores = ops.variadic_split(table, 2, [2, 2, 3]).outputs()
    return ops.concat([starts, ops.add(starts, sizes)], 2), ops.transpose(scores, [0, 2, 1])


def suppression(x, least=0.6, sort=False, images=1, sigma=None):
    return ops.non_max_suppression(*candidates(x, images), [20], floats(0.3), floats(least), sigma, "corner", sort)


def kept(x, least=0.6):
    return ops.gather(x, ops.gather(suppression(x, least).output(0), 2, 1), 0)


def length(rows):
    return ops.gather(ops.shape_of(rows), [0], 0)


def first(rows, count):
    return ops.slice(rows, [0], [count], [1], [0])


def to_length(rows, count):
    after = ops.concat([ops.subtract(ops.constant([count]), length(rows)), ops.constant([0])], 0)
    return ops.pad(rows, [0, 0], after, "constant", floats(9))


def flattened(rows):
    """PyTorch pads like this."""
    flat = ops.reshape(rows, [-1], False)
    margins = ops.concat([ops.constant([0]), ops.subtract(ops.constant([280]), length(flat))], 0)
    return ops.reshape(ops.pad(flat, *ops.split(margins, 0, 2).outputs(), "constant"), [40, 7], False)


def tails(least):
    def build(x):
        rows = kept(x, least)
        pairs = ops.reshape(
            ops.slice(rows, [1], [7], [1], [1]), ops.concat([length(rows), ops.constant([2, 3])], 0), False
        )
        ones = ops.broadcast(floats(1), ops.concat([length(rows), ops.constant([1])], 0))
        return [
            ops.transpose(ops.unsqueeze(ops.softmax(pairs, -1), [0]), [0, 2, 1, 3]),
            ops.concat([ones, ops.matmul(rows, weights(7, 2), False, False), ops.reduce_max(rows, [1], True)], 1),
            ops.add(ops.reduce_sum(rows, [0]), floats(1)),
            number(length(rows)),
            first(rows, 4),
            first(rows, 50),
            to_length(first(rows, 40), 40),
            flattened(first(rows, 40)),
        ]

    return build


def best_first(x):
    found = suppression(x).output(0)
    rows = ops.gather(x, ops.gather(found, 2, 1), 0)
    count = ops.squeeze(ops.minimum(length(rows), ops.constant([8])), [0])
    scores = ops.add(ops.gather(rows, 4, 1), ops.multiply(number(ops.gather(found, 1, 1)), floats(0.1)))
    return ops.gather(rows, ops.topk(scores, count, 0, "max", "value").output(1), 0)


def thresholded(x):
    """As Ultralytics exports it: a threshold, a suppression with an offset for each class, and padding."""
    places = ops.transpose(ops.non_zero(ops.greater(ops.gather(x, 4, 1), floats(-0.3))), [1, 0])
    rows = ops.gather_nd(x, places)
    boxes, scores = candidates(x)
    boxes = ops.gather_nd(ops.squeeze(boxes, [0]), places)
    boxes = ops.unsqueeze(ops.add(boxes, ops.reduce_max(boxes, [0, 1])), [0])
    scores = ops.reshape(ops.gather(rows, 4, 1), [1, 1, -1], False)
    found = ops.non_max_suppression(boxes, scores, [2**62], floats(0.3), floats(-3e38), None, "corner", False)
    return to_length(ops.gather(rows, first(ops.gather(found.output(0), 2, 1), 20), 0), 20)


def offset(labels):
    """As torchvision's batched_nms."""

    def build(x):
        boxes, scores = (ops.squeeze(own, [0]) for own in candidates(x))
        best = ops.topk(scores, 1, 0, "max", "value")
        step = ops.add(ops.reduce_max(boxes, [0, 1]), floats(1))
        moved = ops.add(boxes, ops.reshape(ops.multiply(number(labels(best.output(1))), step), [-1, 1], False))
        inputs = [ops.unsqueeze(moved, [0]), ops.unsqueeze(best.output(0), [0]), [2**62], floats(0.2), floats(0)]
        found = ops.non_max_suppression(*inputs, None, "corner", False)
        return ops.gather(x, first(ops.gather(found.output(0), 2, 1), 25), 0)

    return build


def by_class(**settings):
    def build(x):
        boxes, scores = candidates(x)
        attributes = {"iou_threshold": 0.3, "score_threshold": 0.5, "sort_result_type": "score"} | settings
        return [
            number(own)
            for own in make("MulticlassNms", 9, [ops.multiply(boxes, floats(4)), scores], **attributes).outputs()
        ]

    return build


case("rows after a suppression", TABLE, tails(0.6))
case("no rows after a suppression", TABLE, lambda x: [ops.concat([kept(x, 1.0)] * 2, 1), number(length(kept(x, 1.0)))])
case("sorted suppression", TABLE, lambda x: list(map(number, suppression(x, sort=True, images=2).outputs())))
case("best rows first", TABLE, best_first)
case("threshold before a suppression", TABLE, thresholded)
case("boxes offset by class", TABLE, offset(lambda labels: labels))
refused("offsets of unknown classes", TABLE, offset(lambda labels: ops.add(labels, labels)), "NonMaxSuppression")
case("suppression by class", TABLE, by_class())
case("few by class", TABLE, by_class(keep_top_k=6, nms_top_k=9, background_class=1, normalized=False))
case("in order of class", TABLE, by_class(keep_top_k=8, sort_result_type="classid"))
refused("mean of the rows", TABLE, lambda x: ops.reduce_mean(kept(x), [0]), "ReduceMean")
refused("softmax over the rows", TABLE, lambda x: ops.softmax(kept(x), 0), "Softmax")
refused("last row", TABLE, lambda x: ops.gather(kept(x), -1, 0), "Gather")
refused("rows reversed", TABLE, lambda x: ops.slice(kept(x), [-1], [-(2**62)], [-1], [0]), "Slice")
refused("last rows", TABLE, lambda x: ops.slice(kept(x), [-3], [2**62], [1], [0]), "Slice")
refused("rows as columns", TABLE, lambda x: ops.reshape(kept(x), [7, -1], False), "Reshape")
refused("two lists joined", TABLE, lambda x: ops.concat([kept(x), kept(x, 0.7)], 0), "Concat")
refused(
    "at least one row",
    TABLE,
    lambda x: ops.broadcast(floats(1), ops.maximum(length(kept(x)), ops.constant(np.array([1])))),
    "Broadcast",
)
refused("soft suppression", TABLE, lambda x: suppression(x, sigma=floats(0.5)).output(1), "NonMaxSuppression")
