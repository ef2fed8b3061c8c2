"""Cases for the rules of normalisation, masks and detection."""

import numpy as np

from tests.targets.myriad.cases import make, ops
from tests.targets.myriad.lowering.lowering_kit import case, floats, weights


def rms_norm(x):
    spread = ops.add(ops.reduce_mean(ops.multiply(x, x), [-1], True), floats(0.1))
    return ops.multiply(x, ops.multiply(ops.power(spread, floats(-0.5)), weights(5)))


def masked(low, guarded=False):
    def build(x):
        scores = ops.divide(ops.matmul(x, x, False, True), floats(4))
        hidden = ops.greater(ops.reduce_max(x, [-1], True), floats(0.5))
        result = ops.softmax(ops.add(scores, ops.select(hidden, floats(low), floats(0))), -1)
        return ops.select(ops.is_nan(result), floats(0), result) if guarded else result

    return build


def prior_grid(x):
    inputs = [x, weights(1, 2, 3, 4), weights(1, 3, 24, 48)]
    return make(
        "ExperimentalDetectronPriorGridGenerator", 6, inputs, flatten=True, h=0, w=0, stride_x=0.0, stride_y=4.0
    )


def proposals(x):
    settings = {"base_size": 16, "pre_nms_topn": 20, "post_nms_topn": 12, "nms_thresh": 0.3, "feat_stride": 16}
    settings |= {"min_size": 1, "ratio": [1.0], "scale": [1.0, 2.0]}
    return make("Proposal", 4, [ops.sigmoid(x), weights(2, 8, 3, 3), floats(48, 48, 1)], **settings).output(0)


def mxnet_detections(x):
    priors = ops.constant(np.array([[np.tile([0.1, 0.1, 0.4, 0.5], 4) + np.repeat(range(4), 4) / 8, [0.1] * 16]], "f4"))
    settings = {"keep_top_k": [5], "top_k": 3, "nms_threshold": 0.5, "normalized": True, "decrease_label_id": True}
    return ops.detection_output(weights(1, 16), ops.sigmoid(x), priors, settings)


def regions(*corners):
    return ops.constant(np.array(corners, np.float32))


case("rms norm", [2, 3, 5], rms_norm)
case("lengths", [2, 3, 5], lambda x: [ops.reduce_l2(x, [1]), ops.sqrt(ops.reduce_sum(ops.multiply(x, x), [0, 2]))])
case(
    "unit lengths",
    [2, 3, 5],
    lambda x: [ops.grn(x, 0.5), *(make("NormalizeL2", 1, [x, [2]], eps=4.0, eps_mode=mode) for mode in ("add", "max"))],
)
case("lrn", [2, 6, 5], lambda x: [ops.lrn(x, ops.constant([1]), alpha, 0.75, 1.0, 4) for alpha in (1e-7, 3e-5, 0.5)])
case("log sum exp", [2, 3, 5], lambda x: ops.log(ops.reduce_sum(ops.exp(x), [0, 2])))
case("finite mask", [8, 3], masked(-3.4e38))
case("guarded mask", [8, 3], masked(-np.inf, guarded=True))
case(
    "regions under a pixel",
    [1, 2, 9, 9],
    lambda x: ops.roi_align(x, regions([2, 2, 3, 14], [5, 6, 9, 7]), [0, 0], 2, 3, 2, 0.5, "avg", "half_pixel_for_nn"),
)
case("roi pooling", [1, 2, 9, 9], lambda x: ops.roi_pooling(x, regions([0, 2, 4, 16, 16]), [2, 2], 0.5, "max"))
case("prior grid", [3, 4], prior_grid)
case(
    "regions of a batch",
    [2, 2, 9, 9],
    lambda x: ops.roi_pooling(x, regions([1, 0.1, 0.2, 0.6, 0.9], [0, 0, 0.3, 1, 0.5]), [1, 2], 1.0, "bilinear"),
)
case("proposals of a batch", [2, 4, 3, 3], proposals)
case("mxnet's detections", [1, 16], mxnet_detections)
case("text of a batch", [6, 2, 3], lambda x: ops.ctc_greedy_decoder(x, ops.constant(np.ones((6, 2), np.float32))))
case(  # The CPU plugin does not antialias, so only flat planes agree with it. special_cases.py has ONNX Runtime's.
    "antialias",
    [1, 2, 1, 1],
    lambda x: ops.interpolate(ops.tile(x, [1, 1, 6, 6]), [3, 2], "linear_onnx", "sizes", antialias=True, axes=[2, 3]),
)


def squared(x):
    return ops.multiply(x, x)


def decibels(x):
    power = ops.transpose(ops.add(squared(x), ops.power(ops.relu(x), floats(2))), [1, 0])
    bands = ops.matmul(
        power, ops.constant(np.float32([[1, 0, 0], [0.5, 0.2, 0], [0, 3, 0], [0, 0.1, 0]])), False, False
    )
    return ops.log(ops.maximum(bands, floats(1e-10)))


case("log of bands", [4, 5], decibels)
case("log of energy", [4, 5], lambda x: ops.log(ops.add(ops.reduce_mean(squared(x), [1], False), floats(1e-6))))
case(
    "log of a magnitude",
    [4, 5],
    lambda x: ops.log(ops.add(ops.sqrt(ops.multiply(squared(x), floats(3))), floats(1e-9))),
)
case("guarded log", [4, 5], lambda x: ops.log(ops.add(ops.relu(x), floats(1e-10))))
case("hypotenuse", [4, 5], lambda x: ops.sqrt(ops.add(ops.add(squared(x), squared(ops.relu(x))), floats(0.01))))
case("centred sigmoid", [4, 5], lambda x: ops.subtract(ops.multiply(ops.sigmoid(x), floats(2)), floats(1)))
