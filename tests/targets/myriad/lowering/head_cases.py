"""Forms of the IR that no ONNX model gives, for the real compiler."""

import numpy as np

from tests.targets.myriad.cases import make, ops, random
from tests.targets.myriad.emulator.blob_cases import constant, distinct, from_ir, normal

LOW, HIGH = np.array([1, 0.25, -1]), np.array([-1, 0.25, 1])


def quantised(x):
    """By the specification. The CPU plugin gives one value for an inverted range, and NaN for an empty one."""
    levels = np.rint((x - LOW) / np.where(LOW == HIGH, 1, HIGH - LOW) * 4)
    return [np.where(x <= np.minimum(LOW, HIGH), 0, np.where(x > np.maximum(LOW, HIGH), 8, levels * 2))]


def short_lstm(x, lengths):
    states = [constant(normal(2, 2, 3)) for _ in range(2)]
    weights = [constant(normal(2, 12, *own, size=0.5)) for own in ([5], [3], [])]
    return ops.lstm_sequence(x, *states, lengths, *weights, 3, "bidirectional").outputs()


def by_class(boxes, scores):
    settings = {"iou_threshold": 0.3, "score_threshold": 0.5, "sort_result_type": "score", "keep_top_k": 6}
    return make("MulticlassNms", 9, [boxes, scores], output_type="i32", **settings).outputs()


from_ir(
    "gather-by-batch",
    lambda x, rows, one: [ops.gather(x, rows, 2, 1), ops.gather(x, rows, 1, 1), ops.gather(x, one, 1, 1)],
    normal(3, 4, 900),
    random.integers(-4, 4, (3, 5)),
    [3, 0, -2],
)
from_ir(
    "mvn-2",
    lambda x: [make("MVN", 2, [x], across_channels=own, normalize_variance=True, eps=1e-3) for own in (True, False)],
    normal(2, 3, 4, 5),
)
from_ir(
    "integer-remainders",
    lambda x, y: [ops.subtract(own(x, y), y) for own in (ops.mod, ops.floor_mod)],
    random.integers(-700_000, 700_000, 40),
    random.choice([-7, 3, 80], 40),
)
from_ir("integer-reversal", lambda x, n: ops.reverse_sequence(x, n, 0, 1), random.integers(0, 99, (2, 5, 3)), [5, 2])
from_ir("short-lstm", short_lstm, normal(2, 4, 5), [3, 1])
from_ir(
    "inverted-range",
    lambda x: ops.fake_quantize(x, constant(LOW), constant(HIGH), constant(0), constant(8), 5),
    np.tile(np.arange(-15, 16)[:, None] / 8, 3),
    expected=quantised,
)
from_ir("suppression-by-class", by_class, distinct(1, 40, 4) + np.array([0, 0, 1, 1]), distinct(1, 3, 40))
from_ir(
    "wide-grid",
    lambda x, grid: make("GridSample", 9, [x, grid], align_corners=False, mode="bilinear", padding_mode="zeros"),
    normal(1, 2, 90, 501),
    random.uniform(-1.1, 1.1, (1, 9, 9, 2)),
)
