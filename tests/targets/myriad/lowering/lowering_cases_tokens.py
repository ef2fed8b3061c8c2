"""Cases for the rules that keep a transformer's layers on the accelerator, and a GRU's steps short."""

import numpy as np

from tests.targets.myriad.cases import make, ops
from tests.targets.myriad.lowering.lowering_kit import case, floats, weights


def convolution(x, kernel, stride=1):
    return ops.convolution(x, ops.multiply(kernel, floats(0.1)), [stride] * 2, [0, 0], [0, 0], [1, 1])


def normalised_tokens(x):
    tokens = ops.transpose(x, [0, 2, 1])
    return ops.transpose(ops.multiply(ops.mvn(tokens, [2], True, 1e-5, "inside_sqrt"), weights(8, 6)), [0, 2, 1])


def gru(size, direction):
    def build(x):
        ways = 1 + (direction == "bidirectional")
        matrices = [weights(ways, 3 * size, 5), ops.multiply(weights(ways, 3 * size, size), floats(0.3))]
        inputs = [x, weights(2, ways, size), np.array([4, 4]), *matrices, weights(ways, 4 * size)]
        form = {"hidden_size": size, "direction": direction, "linear_before_reset": True}
        return make("GRUSequence", 5, inputs, activations=["sigmoid", "tanh"], **form).outputs()

    return build


case("patches", [2, 3, 18, 27], lambda x: convolution(x, weights(4, 3, 9, 9), 9))
case(
    "many channels",
    [1, 4, 2, 120],
    lambda x: ops.tanh(ops.add(convolution(x, weights(1400, 4, 1, 1)), weights(1, 1400, 1, 1))),
)
case(
    "a prime number of tokens",
    [1, 512, 1, 131],
    lambda x: [
        ops.add(convolution(x, weights(4, 512, 1, 1)), weights(1, 4, 1, 1)),
        convolution(x, weights(3, 512, 1, 1)),
    ],
)
case("a factor for each normalised token", [1, 6, 8], normalised_tokens)
case("both ways of a GRU as one cell", [2, 4, 5], gru(3, "bidirectional"))
case("both ways of a wide GRU", [2, 4, 5], gru(33, "bidirectional"))
case("a GRU backwards", [2, 4, 5], gru(3, "reverse"))
case("a small factor", [1, 6, 2, 4], lambda x: ops.multiply(convolution(x, weights(4, 6, 1, 1)), floats(1e-4)))
case("small weights", [1, 6, 2, 4], lambda x: convolution(x, floats(np.linspace(1e-6, 9e-6, 24).reshape(4, 6, 1, 1))))


def hard_gated(slope):
    return lambda x: ops.multiply(x, ops.hard_sigmoid(x, floats(slope), floats(0.5)))


def shifted_tokens(x):
    normalised = ops.add(ops.mvn(ops.transpose(x, [0, 2, 1]), [2], True, 1e-5, "inside_sqrt"), weights(6))
    return [ops.add(ops.matmul(normalised, weights(6, 5), False, False), weights(5)), normalised]


def with_constant_tokens(x):
    tokens = ops.transpose(ops.reshape(x, [1, 6, 20], False), [0, 2, 1])
    joined = ops.add(ops.concat([weights(1, 1, 6), tokens, weights(1, 3, 6)], 1), weights(1, 24, 6))
    return ops.matmul(joined, weights(6, 5), False, False)


def softmax_between(first, axis, second):
    return lambda x: ops.transpose(ops.softmax(ops.transpose(x, first), axis), second)


case("a hard swish, spelt out", [2, 50], lambda x: hard_gated(1 / 6)(ops.multiply(x, floats(4))))
case("a hard gate of another slope", [2, 50], lambda x: hard_gated(0.2)(ops.multiply(x, floats(4))))
case("a normalisation's shift before a product", [1, 6, 8], shifted_tokens)
case("constant tokens around the patches", [1, 6, 4, 5], with_constant_tokens)
case("a softmax between transpositions", [2, 4, 6, 5], softmax_between([0, 3, 1, 2], 3, [0, 3, 2, 1]))
case("a softmax of the stored rows", [2, 4, 6], softmax_between([2, 0, 1], -3, [1, 2, 0]))
case(
    "a kernel of 1x16",
    [2, 3, 3, 50],
    lambda x: [
        ops.convolution(x, weights(4, 3, 1, 16), [2, 3], [1, 2], [0, 5], [1, 2]),
        ops.group_convolution(x, weights(3, 1, 1, 1, 16), [1, 1], [0, 0], [0, 0], [1, 1]),
    ],
)
