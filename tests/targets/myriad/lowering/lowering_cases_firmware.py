"""Cases for the rules that keep to what the firmware runs, and to what Intel tested on devices."""

import numpy as np

from tests.targets.myriad.cases import make, ops, random
from tests.targets.myriad.lowering.lowering_kit import case, floats, number, refused, weights


def resized(placing, *plane):
    def build(x):
        sizes, axes = ops.constant(list(plane)), ops.constant([2, 3])
        return ops.interpolate(x, sizes, "linear_onnx", "sizes", coordinate_transformation_mode=placing, axes=axes)

    return build


def best(count, mode, sort):
    def build(x):
        values, places = ops.topk(x, count, 1, mode, sort).outputs()
        return [ops.reduce_sum(own, [1]) if sort == "none" else own for own in (values, number(places))]

    return build


def pooled(kind, kernel, pads, **attributes):
    window = {"kernel": [kernel] * 2, "strides": [1, 1], "pads_begin": [pads] * 2, "pads_end": [pads] * 2}
    return lambda x: ops.maximum(make(kind, 1, [x], **window, **attributes), floats(-9))


def regions(count):
    corners = np.sort(random.uniform(0, 7, (count, 2, 2)), 1).reshape(count, 4)
    return ops.constant(np.pad(corners, [(0, 0), (1, 0)]).astype(np.float32))


for plane in ([8, 10], [12, 20], [4, 15], [24, 5], [7, 3]):
    for placing in ("half_pixel", "pytorch_half_pixel", "asymmetric"):
        case(f"{placing} resize to {plane}", [2, 3, 4, 5], resized(placing, *plane))
case("half-pixel resize of a row", [1, 2, 1, 5], resized("half_pixel", 4, 10))
case("half-pixel resize of planes", [3, 4, 5], lambda x: resized("half_pixel", 7, 3)(ops.unsqueeze(x, 0)))
for count, mode, sort in ((3, "max", "none"), (3, "min", "index"), (1, "min", "index")):
    case(f"{count} by {mode}, sorted by {sort}", [2, 9], best(count, mode, sort))
refused("too many of the best", [1, 7000], best(6401, "max", "value"), "TopK")
case("long softmax", [2, 70000], lambda x: ops.softmax(x, -1))
case("tall softmax", [2, 3000, 3], lambda x: ops.softmax(x, 1))
case("many factors", [1, 13000, 1, 2], lambda x: ops.divide(weights(1, 13000, 1, 1), ops.exp(x)))
case("wide product", [2, 3], lambda x: ops.matmul(x, weights(3, 26000), False, False))
case("many regions", [1, 2, 8, 8], lambda x: ops.roi_pooling(x, regions(1030), [2, 2], 1.0, "bilinear"))
case("maximum of padding alone", [1, 2, 4, 4], pooled("MaxPool", 2, 2))
case("average with a kernel of the input's size", [1, 2, 3, 3], pooled("AvgPool", 3, 1, **{"exclude-pad": True}))
case("small leak", [3, 4], lambda x: ops.prelu(x, floats(0.01)))
case("SoftPlus", [200], lambda x: ops.softplus(ops.multiply(x, floats(3))))
case("spelt SoftPlus", [3, 4], lambda x: ops.log(ops.add(floats(1), ops.exp(x))))
case("regions that a layer reads", [2, 8, 3, 5], lambda x: ops.exp(ops.region_yolo(x, 4, 3, 3, False, [0], 1, 3)))
case("spelt Mish", [3, 4], lambda x: ops.multiply(ops.tanh(ops.softplus(x)), x))
case("broadcast squared difference", [3, 4], lambda x: ops.squared_difference(x, weights(4)))
