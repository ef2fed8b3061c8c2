"""These are the cases for the plain lowering rules. run_cases.py lowers them."""

import numpy as np

from tests.targets.myriad.cases import make, ops, ov, random
from tests.targets.myriad.lowering.lowering_kit import case, floats, indices, number, weights


def recurrent(kind, gates, lengths=(4, 4), **attributes):
    def build(x):
        ways = 2 if attributes["direction"] == "bidirectional" else 1
        states = [weights(2, ways, 3) for _ in range(2 if kind == "LSTM" else 1)]
        bias = weights(ways, 3 * (gates + attributes.get("linear_before_reset", 0)))
        inputs = [x, *states, lengths, weights(ways, 3 * gates, 5), weights(ways, 3 * gates, 3), bias]
        activations = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}[kind]
        return make(f"{kind}Sequence", 5, inputs, hidden_size=3, activations=activations, **attributes).outputs()

    return build


def layer_norm(x):
    centred = ops.subtract(x, ops.reduce_mean(x, [-1], True))
    return ops.divide(
        centred, ops.sqrt(ops.add(ops.reduce_mean(ops.power(centred, floats(2)), [-1], True), floats(1e-12)))
    )


def guarded_softmax(x):
    scores = ops.softmax(ops.add(x, floats(0, 0, -3.4e38)), -1)
    return ops.select(ops.is_nan(scores), floats(0), scores)


def branch(x):
    node, inner = ops.if_op(ops.constant(False)), [ops.parameter([2, 3], np.float32) for _ in range(2)]
    results = [ops.result(ops.relu(inner[0])), ops.result(ops.exp(inner[1]))]
    node.set_then_body(ov.Model(results[:1], inner[:1]))
    node.set_else_body(ov.Model(results[1:], inner[1:]))
    node.set_input(x.output(0), *inner)
    return node.set_output(*results)


def loop(x):
    row, total = (ops.parameter([1, 3], np.float32) for _ in range(2))
    after = ops.tanh(ops.add(row, total))
    body = ov.Model([ops.result(ops.constant(True)), ops.result(after)], [row, total])
    node = ops.loop(ops.constant(np.int64(4)), ops.constant(True))
    node.set_function(body)
    node.set_special_body_ports([-1, 0])
    node.set_sliced_input(row, x.output(0), 0, 1, 1, -1, 0)
    node.set_merged_input(total, weights(1, 3).output(0), after.output(0))
    return [node.get_concatenated_slices(after.output(0), 0, 1, 1, -1, 0), node.get_iter_value(after.output(0), -1)]


def detections(x):
    corners = np.sort(random.random((4, 2, 2)), axis=1).reshape(1, 1, 16)
    priors = ops.constant(np.concatenate([corners, np.full((1, 1, 16), 0.1)], 1).astype(np.float32))
    attributes = {
        "keep_top_k": [5],
        "nms_threshold": 0.5,
        "normalized": True,
        "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
    }
    return ops.detection_output(weights(1, 16), ops.sigmoid(x), priors, attributes)


def prior_boxes(x):
    sizes = ops.slice(ops.shape_of(x), [2], [4], [1])
    return ops.add(ops.prior_box(sizes, [64, 64], {"min_size": [8.0], "offset": 0.5}), ops.reduce_max(x, [0, 1, 2, 3]))


for kind in ("abs", "sign", "sinh", "cosh", "asinh", "sin", "cos", "hsigmoid", "softsign", "identity"):
    case(kind, [3, 20], lambda x, kind=kind: getattr(ops, kind)(ops.multiply(x, floats(2))))
case("acosh", [3, 4], lambda x: ops.acosh(ops.add(ops.abs(x), floats(1.1))))
case("atanh and tan", [3, 4], lambda x: [ops.atanh(ops.sigmoid(x)), ops.tan(ops.sigmoid(x))])
case("gelu", [3, 40], lambda x: [ops.gelu(ops.multiply(x, floats(5)), mode) for mode in ("ERF", "TANH")])
case("activations", [3, 4], lambda x: [ops.hard_sigmoid(x, floats(0.2), floats(0.5)), ops.swish(x, floats(1.7))])
case("selu", [3, 4], lambda x: ops.selu(x, weights(1), weights(1)))
case("remainders", [3, 4], lambda x: [ops.mod(x, floats(0.37)), ops.floor_mod(x, floats(-0.37))])
case(
    "conversions",
    [3, 4],
    lambda x: [number(ops.convert(ops.floor(x), bool)), ops.convert_like(ops.convert(x, np.int32), x)],
)
case("promotion", [3, 4], lambda x: ops.add(*ops.convert_promote_types(x, ops.convert(x, np.int32), True).outputs()))
case(
    "finite",
    [3, 4],
    lambda x: [number(test(ops.log(ops.floor(ops.abs(x))))) for test in (ops.is_finite, ops.is_inf, ops.is_nan)],
)
case(
    "logic",
    [3, 4],
    lambda x: [
        number(f(ops.less_equal(x, floats(0.5)), ops.greater(x, floats(0))))
        for f in (ops.logical_or, ops.logical_xor, ops.bitwise_and)
    ],
)
case("fake quantize", [3, 4], lambda x: ops.fake_quantize(x, *map(floats, (-1, 1, 0, 5)), 16))
case("guarded softmax", [2, 3], guarded_softmax)
case("squeeze", [1, 3, 1], lambda x: ops.unsqueeze(ops.squeeze(x, [0, 2]), [0]))
case(
    "transposes",
    [2, 1, 4],
    lambda x: [ops.transpose(ops.transpose(x, [2, 0, 1]), [0, 2, 1]), ops.transpose(x, [1, 0, 2])],
)
case("slice", [5, 6], lambda x: ops.slice(x, [1, -1], [2**62, -100], [2, -2], [0, -1]))
case("slice scatter", [5, 6], lambda x: ops.slice_scatter(x, weights(2, 6), [1], [5], [2], [0]))
case("scatter nd", [4, 3], lambda x: ops.scatter_nd_update(x, ops.constant([[3], [1]]), weights(2, 3)))
case("scatter elements", [4, 3], lambda x: ops.scatter_elements_update(x, indices(x, 4, [1, 3]), weights(1, 3), 0))
case("gather", [4, 5], lambda x: [ops.gather(x, i, 1) for i in (-1, [4, 0], indices(x, 5, [2, 3]))])
case("batched gather", [4, 5, 2], lambda x: ops.gather(x, indices(x, 5, [4, 3]), 1, 1))
case("gather nd", [4, 5], lambda x: ops.gather_nd(x, ops.constant([[-1, 2], [0, -2]])))
case("gather elements", [3, 4], lambda x: ops.gather_elements(x, ops.constant([[3, 0], [1, 1], [2, 0]]), 1))
for mode in ("constant", "reflect", "edge"):
    case(
        f"pad {mode}",
        [2, 3, 4, 5],
        lambda x, m=mode: [ops.pad(x, [0, 0, 1, 2], [0, 0, 2, 0], m), ops.pad(x, [1, 0, -1, 2], [0, 1, 2, -2], m)],
    )
    case(f"pad {mode} at rank 3", [1, 3, 5], lambda x, m=mode: ops.pad(x, [0, 0, 2], [0, 0, 1], m))
case("reverse", [4, 5], lambda x: make("Reverse", 1, [x, [1]], mode="index"))
case(
    "comparisons",
    [4, 5],
    lambda x: [
        number(f(ops.convert(x, t), ops.convert(ops.floor(x), t)))
        for t in (np.float32, np.int32, bool)
        for f in (ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal)
    ],
)
case("roll", [4, 5], lambda x: ops.roll(x, [1, -2], [0, 1]))
case(
    "top k",
    [4, 9],
    lambda x: (lambda top: [top.output(0), number(top.output(1))])(ops.topk(x, 3, -1, "max", "value", "i64")),
)
case("one hot", [4, 2], lambda x: ops.one_hot(indices(x, 3, [4]), 3, floats(2), floats(-1), 0))
for title, sizes, window in (("2-D", [7, 8], 2), ("1-D", [9], 1), ("3-D", [5, 6, 7], 3)):
    options = {
        "strides": [2] * window,
        "pads_begin": [1] * window,
        "pads_end": [1] * window,
        "kernel_shape": [3] * window,
    }
    for dilation in (1, 2):
        case(
            f"{title} max pool, dilation {dilation}",
            [1, 2, *sizes],
            lambda x, o=options, d=[dilation] * window: ops.max_pool(x, dilations=d, **o).output(0),
        )
    for exclude in (True, False):
        case(
            f"{title} average pool, {exclude=}",
            [1, 2, *sizes],
            lambda x, o=options, e=exclude: make(
                "AvgPool", 14, [x], **{**o, "kernel": o["kernel_shape"], "exclude-pad": e}
            ),
        )
case(
    "adaptive pools",
    [1, 2, 6, 7],
    lambda x: [
        ops.adaptive_avg_pool(x, [3, 7]),
        ops.adaptive_avg_pool(x, [4, 3]),
        ops.adaptive_max_pool(x, [4, 3], "i32").output(0),
    ],
)
for mode, placing in (
    ("nearest", "asymmetric"),
    ("nearest", "half_pixel"),
    ("linear_onnx", "align_corners"),
    ("cubic", "half_pixel"),
):
    case(
        f"resize {mode} {placing}",
        [1, 2, 4, 5],
        lambda x, m=mode, p=placing: ops.interpolate(
            x,
            ops.constant([8, 15]),
            m,
            "sizes",
            coordinate_transformation_mode=p,
            nearest_mode="floor",
            axes=ops.constant([2, 3]),
        ),
    )
case("1-D convolution", [1, 3, 9], lambda x: ops.convolution(x, weights(4, 3, 3), [2], [1], [0], [1]))
case(
    "mvn",
    [2, 3, 4, 5],
    lambda x: [
        ops.mvn(x, ops.constant(axes), True, 1e-3, where)
        for axes in ([-1], [1, 3])
        for where in ("inside_sqrt", "outside_sqrt")
    ],
)
case("layer norm", [2, 3, 16], layer_norm)
case("group norm", [2, 6, 3, 3], lambda x: ops.group_normalization(x, weights(6), weights(6), 3, 1e-5))
case(
    "batch norm",
    [2, 3, 4],
    lambda x: ops.batch_norm_inference(x, weights(3), weights(3), weights(3), floats(1, 2, 3), 1e-5),
)
case(
    "reductions",
    [1, 5, 3],
    lambda x: [
        ops.reduce_prod(x, [1, 2]),
        ops.reduce_sum(x, [0]),
        number(ops.reduce_logical_or(ops.greater(x, floats(1)), [1])),
    ],
)
case(
    "cumulative sums",
    [3, 6],
    lambda x: [ops.cum_sum(x, 1, True, True), number(ops.cum_sum(ops.convert(x, np.int32), 1))],
)
case("linear layer", [2, 10, 6], lambda x: ops.add(ops.matmul(x, weights(6, 4), False, False), weights(4)))
case(
    "products",
    [2, 1, 3, 4],
    lambda x: [ops.matmul(x, ops.reshape(x, [2, 3, 4], False), False, True), ops.matmul(x, weights(4), False, False)],
)
case(
    "attention",
    [1, 2, 3, 4],
    lambda x: [
        ops.scaled_dot_product_attention(x, x, x, **o)
        for o in ({}, {"causal": True}, {"attention_mask": ops.constant(np.tri(3, dtype=bool))})
    ],
)
case(
    "einsum",
    [2, 3, 3],
    lambda x: [
        ops.einsum([x, x], "bij,bkj->bik"),
        ops.einsum([x], "...ii->...i"),
        ops.einsum([x, x, x], "aij,bjk,bkl"),
    ],
)
case("lstm", [2, 4, 5], recurrent("LSTM", 4, direction="bidirectional"))
case("lstm with lengths", [2, 4, 5], recurrent("LSTM", 4, [3, 1], direction="bidirectional"))
case("long lstm", [2, 513, 5], recurrent("LSTM", 4, [513, 513], direction="bidirectional"))
case("gru", [2, 4, 5], recurrent("GRU", 3, direction="reverse", linear_before_reset=True))
case("gru, reset first", [2, 4, 5], recurrent("GRU", 3, direction="forward"))
case("rnn", [2, 4, 5], recurrent("RNN", 1, direction="forward"))
case("if", [2, 3], branch)
case("loop", [4, 3], loop)
case("detection output", [1, 12], detections)
case("prior box", [1, 1, 2, 2], prior_boxes)
case(
    "roi align",
    [1, 2, 9, 9],
    lambda x: ops.roi_align(
        x, ops.constant(np.array([[2, 2, 12, 14]], "f4")), [0], 2, 2, 2, 0.5, "avg", "half_pixel_for_nn"
    ),
)
case(
    "nms",
    [1, 1, 4],
    lambda x: number(
        ops.non_max_suppression(
            ops.abs(weights(1, 4, 4)), ops.abs(x), [3], floats(0.5), floats(0.0), None, "corner", False
        ).output(0)
    ),
)


def whole(x):
    return ops.convert(ops.floor(ops.multiply(x, floats(9))), np.int32)


def integers(*values):
    return ops.constant(np.array(values if len(values) > 1 else values[0], np.int32))


def deconvolution(x, *shape, **attributes):
    count, kind = x.get_output_partial_shape(0).rank.get_length() - 2, "ConvolutionBackpropData"
    ones, zeros = [1] * count, [0] * count
    attributes = {"strides": [2] * count, "pads_begin": ones, "pads_end": zeros, "dilations": ones} | attributes
    return make("Group" * (len(shape) > count + 2) + kind, 1, [x, weights(*shape)], **attributes)


def average(x, kernel, stride, before, after, excludes):
    window = {"kernel": [kernel] * 2, "strides": [stride] * 2, "pads_begin": [before] * 2, "pads_end": [after] * 2}
    return make("AvgPool", 1, [x], **window, **{"exclude-pad": bool(excludes)})


def last_cell_state(x):
    return ops.lstm_cell(x, weights(1, 3), weights(1, 3), weights(12, 5), weights(12, 3), weights(12), 3).output(1)


case(
    "integer division",
    [6, 4],
    lambda x: [
        number(result)
        for divisor in (integers(3), integers(2, -3, 5, -1), ops.add(ops.multiply(whole(x), integers(-2)), integers(1)))
        for result in (
            make("Divide", 1, [whole(x), divisor], m_pythondiv=False),
            ops.mod(whole(x), divisor),
            ops.floor_mod(whole(x), divisor),
        )
    ],
)
case(
    "integers",
    [3, 1, 4],
    lambda x: [
        number(result)
        for result in (
            ops.clamp(whole(x), -3, 4),
            ops.negative(whole(x)),
            ops.tile(whole(x), [2, 3, 1]),
            ops.broadcast(whole(x), [2, 3, 5, 4]),
            ops.reduce_sum(whole(x), [2], False),
            *(ops.cum_sum(whole(x), integers(-1), *flags) for flags in ((True, False), (False, True), (True, True))),
            ops.minimum(ops.maximum(whole(x), integers(-2)), integers(3)),
        )
    ],
)
case(
    "convolution in three dimensions",
    [2, 4, 5, 3, 4],
    lambda x: [
        ops.group_convolution(x, weights(2, 3, 2, 2, 3, 1), [2, 1, 1], [1, 1, 0], [2, 0, 0], [2, 1, 1]),
        deconvolution(x, 4, 3, 3, 2, 2),
        deconvolution(x, 2, 2, 3, 2, 2, 2, output_padding=[1, 0, 1]),
    ],
)
case(
    "computed kernels",
    [2, 4, 3, 3],
    lambda x: [
        ops.convolution(ops.tile(x, [1, 1, 2, 3]), x, [2, 1], [1, 0], [2, 1], [1, 2]),
        ops.group_convolution(x, ops.reshape(x, [2, 3, 2, 2, 3], False), [1, 2], [0, 0], [0, 0], [1, 1], "same_upper"),
    ],
)
case(
    "deconvolutions",
    [1, 4, 3, 5],
    lambda x: [ops.relu(deconvolution(x, 4, 3, 3, 2, dilations=[2, 3])), deconvolution(x, 2, 2, 3, 3, 3)],
)
case(
    "padded averages",
    [1, 2, 9, 8],
    lambda x: [average(x, *own, excludes) for own in ((3, 1, 1, 1), (2, 1, 0, 1), (5, 2, 1, 3)) for excludes in (0, 1)],
)
case(
    "zeros and pooling",
    [1, 2, 5, 5],
    lambda x: ops.max_pool(
        ops.pad(x, [0, 0, 1, 1], [0, 0, 1, 1], "constant"), [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]
    ).output(0),
)
case("pooled batch", [2, 3, 4, 8], lambda x: ops.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0))
case(
    "slopes",
    [2, 3, 4],
    lambda x: [ops.prelu(x, slope) for slope in (weights(3), weights(4), weights(2, 1, 4), floats(-0.5), floats(0), x)],
)
case(
    "orders",
    [2, 3, 4, 5],
    lambda x: [
        ops.add(x, weights(4, 1)),
        ops.concat([weights(2, 1, 4, 5), x, x], 1),
        ops.broadcast(x, [2, 2, 3, 4, 5]),
        ops.subtract(*(ops.broadcast(ops.reduce_max(x, [axis], True), [2, 3, 4, 5]) for axis in (1, 2))),
        ops.tile(x, [1, 1, 1, 1]),
        ops.tile(x, [2, 1, 1, 1, 2]),
        ops.reduce_min(x, [1, 2], False),
        ops.exp(ops.reduce_l1(ops.tanh(ops.multiply(x, floats(0.01))), [0, 1, 2, 3], False)),
        ops.strided_slice(
            x, [-1, 0, 0, -1], [0] * 4, [1, 1, 1, -2], [0] * 4, *np.eye(4, dtype=int)[[3, 1, 0, 2]].tolist()
        ),
        ops.scatter_elements_update(x, np.array([[[[1, 0]]]]), weights(1, 1, 1, 2), 2),
        ops.reverse_sequence(x, np.array([2, 3], np.int32), 0, 1),
    ],
)
case(
    "odd products",
    [3, 4, 5],
    lambda x: [
        ops.matmul(x, weights(5), False, False),
        ops.matmul(x, weights(3, 5, 1), False, False),
        ops.matmul(weights(3, 4, 2), x, True, False),
        ops.matmul(x, ops.multiply(weights(5, 6), floats(1e-4)), False, False),
    ],
)
case("tiny addend", [3, 4], lambda x: ops.divide(floats(1e-6), ops.add(ops.relu(x), floats(1e-6))))
case("sum of squares", [3, 4], lambda x: ops.reduce_sum(ops.power(x, floats(2)), [1], True))
case("only the cell's state", [1, 5], last_cell_state)
