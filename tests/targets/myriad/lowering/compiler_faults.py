"""Runs in the openvino toolchain: judges a real blob for each named fault, with its work-around and without, as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto

FAULTS = {}


def fault(name, shape, build, without="", dtype=np.float32, **settings):
    """`without` names the rules that avoid it."""
    FAULTS[name] = (lambda: case_of(shape, build, dtype, **settings), without)


def case_of(shape, build, dtype, **settings):
    """`order` is the input's memory order."""
    from benchmarks.random_graphs.graph import Builder, Case  # pytest lists the faults without ONNX Runtime.

    g = Builder(1)
    x = g.input(
        np.arange(-np.prod(shape), np.prod(shape), 2, dtype).reshape(shape) if dtype != np.float32 else g.numbers(shape)
    )
    outputs = [build(g, x)]
    keys = {"order": f"order:{x}", "output_order": f"order:{outputs[0]}"}
    settings = {keys.get(key, key): value for key, value in settings.items()}
    return Case(g.nodes, g.inputs, g.constants, outputs, settings)


def average(kernel, stride, pads, **attributes):
    return lambda g, x: g.add(
        "AveragePool", x, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=pads, **attributes
    )


def deconvolution(*shape, **attributes):
    return lambda g, x: g.add("ConvTranspose", x, g.weights(shape), strides=[2, 2], **attributes)


def slopes(*shape):
    return lambda g, x: g.add("PRelu", x, g.weights(shape))


def narrowed(to):
    return lambda g, x: g.add("Cast", g.add("Cast", g.add("Mul", x, np.int32(997)), to=to), to=TensorProto.INT32)


def bytes_added(g, x):
    return g.add("Cast", g.add("Add", g.add("Cast", x, to=TensorProto.UINT8), np.uint8(200)), to=TensorProto.INT32)


def zeros_then_maximum(g, x):
    return g.add("MaxPool", g.add("Pad", x, [0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[2, 2], strides=[2, 2])


def after_zeros(kind, **attributes):
    def build(g, x):
        x = g.add("Pad", x, [0, 0, 1, 1, 0, 0, 2, 1])
        return g.add(kind, x, g.weights([4, 4, 5, 5]), strides=[2, 2], **attributes)

    return build


def pooled_convolution(g, x):
    x = g.add("Relu", g.add("Conv", x, g.weights([8, 4, 3, 3]), pads=[1] * 4))
    return g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])


def small_weights(g, x):
    return g.add("Conv", g.add("Relu", g.add("Mul", x, 64.0)), g.numbers([8, 16, 3, 3]) / 2**15)


def shared_concatenation(g, x):
    both = g.add("Concat", np.array([-2, 3], np.float32), x, axis=0)
    return g.add("Concat", g.add("Abs", both), both, axis=0)


def leaking_layer(g, x):
    y = g.add("MatMul", g.add("Relu", g.add("Mul", x, 16.0)), g.numbers([64, 8]) / 2**9)
    return g.add("LeakyRelu", y, alpha=0.01)


def scaled_tokens(g, x):
    """With its transposition moved, the factor stands next to the convolution."""
    y = g.add(
        "Add", g.add("Conv", g.add("Relu", g.add("Mul", x, 64.0)), g.weights([8, 16, 1, 1], 64)), g.weights([8, 1, 1])
    )
    y = g.add("Mul", g.add("Transpose", y, perm=[0, 2, 3, 1]), np.linspace(1, 2, 8) / 2**11)
    return g.add("Transpose", g.add("Tanh", y), perm=[0, 3, 1, 2])


def unit_length(g, x):
    return g.add("Div", x, g.add("Add", g.add("Sqrt", g.add("ReduceSum", g.add("Pow", x, 2.0), [1])), 0.001))


def shared_broadcast(g, x):
    wide = g.add("Expand", x, [2, 3, 4])
    return g.add("Mul", wide, g.add("Softmax", wide))


def reals_to_bytes(g, x):
    whole = g.add("Mul", g.add("Abs", x), 160.0)
    return g.add("Cast", g.add("Cast", whole, to=TensorProto.UINT8), to=TensorProto.FLOAT)


def truth(g, x):
    return g.add("Cast", g.add("Cast", x, to=TensorProto.BOOL), to=TensorProto.INT32)


def integer_bounds(g, x):
    return g.add("Min", g.add("Max", x, np.int32(-3)), np.int32(7))


def scattered(g, x):
    places = g.random.random(g.shape(x)).argsort(2)[:, :, :3]
    return g.add("ScatterElements", x, places, g.input(g.numbers(places.shape)), axis=2)


def lstm_state(g, x):
    return g.several(3, "LSTM", x, g.weights([1, 16, 5], 5), g.weights([1, 16, 4], 4), hidden_size=4)[2]


PICTURE = [1, 4, 12, 12]
fault("average without padding", PICTURE, average(3, 1, [1, 1, 1, 1]), "average_pool", converter="mo")
fault("average rounded up", [1, 4, 14, 14], average(5, 2, [0] * 4, ceil_mode=1), "average_pool", converter="mo")
fault("average rounded up, with padding", PICTURE, average(5, 2, [2] * 4, ceil_mode=1, count_include_pad=1))
fault("average padded on one axis", [1, 3, 7, 5], average(5, 7, [0, 2, 0, 2], count_include_pad=1))
fault("average on the shaves", PICTURE, average(3, 1, [0, 0, 2, 2], count_include_pad=1), software=True)
fault("zeros before a maximum", PICTURE, zeros_then_maximum, "zeros_before_pooling")
fault("slopes on the last axis", [1, 4, 5, 6], slopes(6), "parametric_relu")
fault("slopes on a last axis as long as the channels", [1, 4, 5, 4], slopes(4), converter="mo")
fault("slopes by channel at rank 3", [1, 4, 6], slopes(4, 1), "parametric_relu")
fault("a slope for each element", [5, 6], slopes(5, 6), "parametric_relu")
fault(
    "a negative leak",
    PICTURE,
    lambda g, x: g.add("LeakyRelu", g.add("Conv", x, g.weights([8, 4, 1, 1])), alpha=-0.5),
    "parametric_relu",
)
fault("a small leak after small weights", [1, 64], leaking_layer, "small_leak", intels_gains=True)
fault("grouped deconvolution", PICTURE, deconvolution(4, 3, 3, 3, group=2), "grouped_deconvolution")
fault(
    "a kernel of 16 taps",
    [1, 4, 2, 40],
    lambda g, x: g.add("Conv", x, g.weights([8, 4, 1, 16], 64), g.weights([8])),
    "sixteen_taps",
)
fault("dilated deconvolution", PICTURE, deconvolution(4, 3, 3, 3, dilations=[2, 2]), "dilated_deconvolution")
fault(
    "ReLU after a deconvolution",
    PICTURE,
    lambda g, x: g.add("Relu", deconvolution(4, 3, 3, 3, pads=[1] * 4, output_padding=[1, 1])(g, x)),
    "relu_after_deconvolution",
)
fault("pooled convolution of a batch", [2, 4, 8, 8], pooled_convolution, "pooling_of_a_batch")
fault(
    "computed kernel",
    PICTURE,
    lambda g, x: g.add("Conv", x, g.input(g.numbers([4, 1, 3, 2])), group=4),
    "computed_kernel",
)
fault("small weights", [1, 16, 6, 6], small_weights)
fault(
    "a reversal of an odd 2,051 steps",
    [1, 2060, 1],
    lambda g, x: g.add("ReverseSequence", x, [2051], batch_axis=0, time_axis=1),
)
fault("a magnitude of a shared concatenation", [2], shared_concatenation)
fault("small factors", [1, 16, 6, 6], scaled_tokens, "small_factors")
fault("slice of an interleaved input", PICTURE, lambda g, x: g.add("Slice", x, [1], [12], [2], [2]), order="NHWC")
fault(
    "broadcast to an interleaved input",
    PICTURE,
    lambda g, x: g.add("Mul", x, g.input(g.numbers([12, 1]))),
    "equal_ranks",
    order="NHWC",
)
fault(
    "reduction of an interleaved input",
    PICTURE,
    lambda g, x: g.add("ReduceMin", x, [2], keepdims=0),
    "ordered_reduction",
    order="NHWC",
)
fault(
    "reduction to an interleaved output",
    [4, 5, 3, 5, 5],
    lambda g, x: g.add("ReduceMin", x, [3], keepdims=0),
    "ordered_reduction",
    output_order="NHWC",
)
fault(
    "a convolution whose weights are all zero",
    [1, 2, 126, 177],
    lambda g, x: g.add("Conv", x, np.zeros((3, 2, 5, 5), np.float32), g.weights([3]), pads=[2] * 4),
)
fault("epsilon outside the root", [2, 8], unit_length, converter="mo")
for converter in ("mo", "ovc"):
    for name, build in {
        "zeros before automatic padding": after_zeros("Conv", auto_pad="SAME_UPPER"),
        "zeros before a deconvolution": after_zeros("ConvTranspose", pads=[2] * 4),
        "deconvolution with automatic padding": deconvolution(4, 3, 5, 5, auto_pad="SAME_UPPER"),
        "deconvolution to a given size": deconvolution(4, 3, 5, 5, output_shape=[24, 24]),
    }.items():
        fault(f"{name}, by {converter}", PICTURE, build, converter=converter)
    fault(
        f"integer division, by {converter}",
        [40],
        lambda g, x: g.add("Div", x, np.int32(-7)),
        "",
        np.int32,
        converter=converter,
    )
fault("remainder of floor division", [40], lambda g, x: g.add("Mod", x, np.int32(7)), "", np.int32)
fault("remainder of a whole multiple", [200], lambda g, x: g.add("Mod", x, 0.1875, fmod=1))
fault(
    "sum of integers",
    [3, 31],
    lambda g, x: g.add("ReduceSum", g.add("Add", x, np.int32(101)), [1]),
    "exact_reduction",
    np.int32,
)
for kind in ("UINT8", "INT8", "UINT16", "INT16"):
    fault(f"cast to {kind}", [90], narrowed(getattr(TensorProto, kind)), "", np.int32)
fault("broadcast with two readers", [1, 3, 1], shared_broadcast, "needless_broadcast,broadcast_as_tiling")
for count in (1, 2):
    for shape in ([3, 4, 5], PICTURE):
        fault(
            f"constant joined to {count} of rank {len(shape)}",
            shape,
            lambda g, x, count=count: g.add("Concat", g.weights(g.shape(x)), *[x] * count, axis=2),
            software=True,
        )
fault("sum of bytes", [90], bytes_added, "", np.int32)
fault("real cast to bytes", [90], reals_to_bytes)
fault("cast to boolean", [40], truth, "convert", np.int32)
fault("crossed bounds", [40], lambda g, x: g.add("Min", g.add("Max", x, 1.0), -1.0), "bounds_that_are_no_clamp")
fault("bounds of integers", [40], integer_bounds, "integer_clamp", np.int32)
fault("stack of vectors", [3, 4, 5], lambda g, x: g.add("MatMul", x, g.weights([3, 5, 1])), "stack_of_vectors")
fault(
    "transposed constant on the left",
    [5, 6],
    lambda g, x: g.add("Gemm", g.weights([5, 3]), x, transA=1),
    "weights_on_the_left",
)
fault("tiling that adds axes", [3, 4], lambda g, x: g.add("Expand", x, [2, 3, 4]))
fault("scatter into an interleaved input", PICTURE, scattered, "ordered_scatter", order="NHWC")
fault("state of an LSTM", [1, 1, 5], lstm_state, "lstm_cell_for_its_state")


def layer_norm(g, x):
    return g.add("LayerNormalization", x, g.weights(g.shape(x)[-1:]))


def instance_norm(g, x):
    return g.add("InstanceNormalization", x, g.weights(g.shape(x)[1:2]), g.weights(g.shape(x)[1:2]))


def normalised_part(g, x):
    """Its epsilon is too small for ballast."""
    return g.add("LayerNormalization", g.several(2, "Split", x, [5, 7], axis=2)[0], g.weights([5]), epsilon=1e-12)


def resized(placing, *plane):
    attributes = {"mode": "linear", "coordinate_transformation_mode": placing}
    return lambda g, x: g.add("Resize", x, "", "", [*g.shape(x)[:2], *plane], **attributes)


def sum_of_the_best(g, x):
    return g.add("ReduceSum", g.several(2, "TopK", x, [3], sorted=0)[0], [1])


def long_softmax(g, x):
    return g.add("Softmax", g.add("Add", x, np.where(np.arange(g.shape(x)[1]) % 9000, 0.0, 10.0)))


def wide_layer(g, x):
    return g.add("Gemm", x, g.weights([4, 30000], 4), g.weights([30000]))


def wide_channels(kind):
    return lambda g, x: g.add(kind, x, g.weights([g.shape(x)[1], 1, 1]))


# These break a rule of the firmware without their work-around.
fault("layer norm", [1, 6, 12], layer_norm, "equal_strides")
fault("instance norm", PICTURE, instance_norm, "equal_strides")
fault("normalised part", [1, 6, 12], normalised_part, "equal_strides")
fault("resize of an interleaved input", PICTURE, resized("half_pixel", 17, 7), "planar_resize", order="NHWC")
fault("resize without the accelerator", [2, 3, 6, 5], resized("half_pixel", 9, 8), "planar_resize", software=True)
fault("unsorted TopK", [2, 9], sum_of_the_best, "sorted_top_k")
fault("long softmax", [2, 70000], long_softmax, "long_softmax")
fault("many biases", [1, 4], wide_layer, "wide_product", software=True)
fault("many factors", [1, 13000, 1, 2], wide_channels("Mul"), "many_channels")
# So would these, or Intel did not test their stage's form with success.
fault("normalised pixel", [1, 3, 1, 1], instance_norm)
fault("many slopes", [1, 26000, 1, 2], wide_channels("PRelu"))
fault("average with a kernel of the input's size", [1, 4, 3, 3], average(3, 1, [1] * 4))
fault("aligned resize of an interleaved input", PICTURE, resized("align_corners", 17, 7), order="NHWC")
fault("half-pixel doubling", PICTURE, resized("half_pixel", 24, 24))
fault("half-pixel resize by odd and even factors", [2, 3, 5, 4], resized("pytorch_half_pixel", 15, 16), order="NHWC")
fault("half-pixel resize of one pixel", [1, 3, 1, 1], resized("half_pixel", 4, 6))
fault("SoftPlus", [40], lambda g, x: g.add("Softplus", x))
fault("smallest of a row", [3, 9], lambda g, x: g.add("ArgMin", x, axis=1), converter="mo")

if __name__ == "__main__":
    from benchmarks.random_graphs.trial import Bench

    bench, found = Bench(json.loads(Path("tools.json").read_text()), Path("trial").absolute()), {}
    for name in sys.argv[1:]:
        build, without = FAULTS[name]
        case, found[name] = build(), {}
        for bench.without in dict.fromkeys(["", without]):
            found[name]["without" if bench.without else "with"] = bench.judge(case)._asdict()
    bench.close()
    json.dump(found, sys.stdout)
