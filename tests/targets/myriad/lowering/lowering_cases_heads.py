"""Cases for sampling, scattering, Fourier transforms, integers and constants."""

import itertools

import numpy as np

from tests.targets.myriad.cases import make, ops, ov, random
from tests.targets.myriad.lowering.lowering_kit import case, floats, indices, number, refused, weights


def whole(x, factor=9):
    return ops.convert(ops.floor(ops.multiply(x, floats(factor))), np.int32)


def sampled(mode, padding):
    def build(x):
        grid = ops.reshape(ops.multiply(x, floats(1.5)), [2, 6, -1, 2], False)
        settings = {"mode": mode, "padding_mode": padding}
        return [make("GridSample", 9, [x, grid], align_corners=aligned, **settings) for aligned in (False, True)]

    return build


def deformed(x):
    offsets = ops.tile(ops.slice(ops.multiply(x, floats(2)), [0], [3], [1], [2]), [1, 3, 1, 1])
    window = {"strides": [2, 1], "pads_begin": [1, 1], "pads_end": [1, 1], "dilations": [2, 1]}
    window |= {"deformable_group": 2, "bilinear_interpolation_pad": True}
    return [
        make("DeformableConvolution", 8, [x, offsets, weights(3, 8, 2, 3)], group=1, **window),
        make("DeformableConvolution", 8, [x, offsets, weights(6, 4, 2, 3), weights(2, 12, 3, 5)], group=2, **window),
    ]


def scattered(reduction):
    def build(x):
        rows, places = ops.slice(x, [0], [3], [1], [0]), ops.constant(random.integers(-4, 4, (3, 5)))
        some = [(weights(6, 5), ops.constant(random.integers(-4, 4, (6, 1))))]
        some += [(rows, indices(x, 4, [3, 1])), (ops.reshape(rows, [5, 3], False), indices(x, 4, [5, 3, 2]))]
        found = [make("ScatterNDUpdate", 15, [x, where, updates], reduction=reduction) for updates, where in some]
        pairs = [(rows, places, 0), (rows, indices(x, 4, [3, 5]), 0), (weights(2, 4), indices(x, 5, [2, 4]), -1)]
        for updates, where, axis in pairs if reduction != "sub" else ():
            found.append(make("ScatterElementsUpdate", 12, [x, where, updates, axis], reduction=reduction))
        return found

    return build


def ranked(x):
    forms = [(1, 1, "max", "value"), (1, 0, "min", "value"), (3, 1, "max", "value"), (2, 0, "min", "index")]
    found = [ops.topk(whole(x, 2), *form, stable=True) for form in forms]
    return [number(value) for own in found for value in own.outputs()]


def either(x):
    test = ops.greater(ops.reduce_max(x, [0, 1]), floats(0)).output(0)
    node = ops.if_op(test)
    inner = [ops.parameter([2, 3], np.float32) for _ in range(2)]
    results = [ops.result(ops.relu(inner[0])), ops.result(ops.exp(inner[1]))]
    node.set_then_body(ov.Model(results[:1], inner[:1]))
    node.set_else_body(ov.Model(results[1:], inner[1:]))
    node.set_input(x.output(0), *inner)
    return node.set_output(*results)


def spectra(x, window, step, turned):
    return make("STFT", 15, [x, window, 12, step], transpose_frames=turned)


case("atan", [3, 40], lambda x: [ops.atan(ops.multiply(x, floats(factor))) for factor in (1, 3000)])
case("asin and acos", [3, 40], lambda x: [own(ops.clamp(x, -1, 1)) for own in (ops.asin, ops.acos)])
for mode, padding in itertools.product(("nearest", "bilinear", "bicubic"), ("zeros", "border", "reflection")):
    case(f"grid sample, {mode} with {padding}", [2, 3, 4, 35], sampled(mode, padding))
case("deformable convolution", [2, 8, 5, 5], deformed)
for reduction in ("sum", "sub", "prod", "max", "min"):
    case(f"scatter with {reduction}", [6, 5], scattered(reduction))
case(
    "scatter at computed places",
    [4, 5, 2],
    lambda x: ops.scatter_nd_update(x, indices(x, 4, [1, 2]), weights(1, 2)),
)
case(
    "scatter of slices",
    [3, 5, 2],
    lambda x: [
        ops.scatter_update(x, ops.constant([[4, 0]]), weights(3, 1, 2, 2), 1),
        number(ops.scatter_update(whole(x), ops.constant([1]), whole(weights(3, 5, 1)), -1)),
    ],
)
case(
    "fold",
    [2, 12, 12],
    lambda x: make(
        "Col2Im", 15, [x, [5, 6], [2, 3]], strides=[2, 1], dilations=[1, 2], pads_begin=[1, 1], pads_end=[1, 1]
    ),
)
case(
    "fourier",
    [3, 5, 6, 2],
    lambda x: [
        make(kind, opset, [x, *given])
        for kind, opset in (("DFT", 7), ("IDFT", 7), ("RDFT", 9), ("IRDFT", 9))
        for given in ([[1]], [[2, 0], [4, 2]], [[-2, -1], [3, 2]])
    ],
)
case("longer fourier", [3, 5, 2], lambda x: [make(kind, 7, [x, [1], [8]]) for kind in ("DFT", "IDFT")])
case(
    "short-time fourier",
    [2, 50],
    lambda x: [
        spectra(x, weights(12), 5, False),
        spectra(x, weights(7), 9, True),
        spectra(ops.gather(x, 0, 0), ops.slice(ops.gather(x, 1, 0), [0], [12], [1]), 4, True),
        make("STFT", 15, [x, weights(20), 20, 1], transpose_frames=False),
    ],
)
case(
    "inverse short-time fourier",
    [2, 7, 6, 2],
    lambda x: [
        make("ISTFT", 16, [x, ops.exp(weights(size)), 12, step, *length], center=centred, normalized=centred)
        for size, step, length, centred in ((12, 5, [], False), (9, 3, [], True), (12, 4, [40], True))
    ],
)
case(
    "bitwise",
    [3, 4],
    lambda x: [
        number(ops.bitwise_not(whole(x))),
        *(
            number(own(whole(x, 900), whole(weights(4), 900)))
            for own in (ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor)
        ),
    ],
)
case(
    "integer powers",
    [3, 4],
    lambda x: [number(ops.power(whole(x, 2), own)) for own in (ops.constant(np.int32(3)), ops.abs(whole(x, 3)))],
)
case(
    "integer products",
    [2, 3, 4, 4],
    lambda x: [
        number(ops.matmul(whole(x), whole(x), True, False)),
        number(ops.matmul(whole(x), whole(weights(5, 4)), False, True)),
    ],
)
case("integer top k", [4, 9], ranked)
case("integer reversal", [5, 2, 3], lambda x: number(ops.reverse_sequence(whole(x), np.array([5, 1, 3]), 2, 0)))
case(
    "gather by batch",
    [4, 3, 5, 2],
    lambda x: [
        ops.gather(x, indices(x, 3, own), axis, batch)
        for own, axis, batch in (([4, 2], 2, 1), ([4], 1, 1), ([4, 3, 2], 2, -1))
    ],
)
case("empty parts", [3, 4], lambda x: ops.concat(ops.variadic_split(x, 1, [1, 0, 3]).outputs()[::-1], 1))
case(
    "places of maxima",
    [2, 2, 5, 6],
    lambda x: [
        number(value)
        for axis in (0, 2)
        for value in ops.max_pool(ops.floor(x), [2, 1], [1, 2], [1, 0], [1, 1], [3, 2], axis=axis).outputs()
    ],
)
case("branch on the data", [2, 3], lambda x: [either(x), either(ops.negative(ops.abs(x)))])
case(
    "constants",
    [2, 3],
    lambda x: [ops.add(x, ops.elu(ops.gather_nd(weights(4, 3), ops.constant([[3], [1]])), 1.0)), ops.exp(weights(2))],
)
refused("long transform", [1, 5000, 2], lambda x: make("DFT", 7, [x, [1]]), "DFT")
refused("large integer product", [300, 300], lambda x: ops.matmul(whole(x), whole(x), False, False), "MatMul")
refused("computed shape", [2, 3], lambda x: ops.reshape(x, indices(x, 4, [2]), False), "Reshape")
