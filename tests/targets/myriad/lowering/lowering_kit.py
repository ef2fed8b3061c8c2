"""What the cases for lowering rules are written with. It runs in the openvino toolchain."""

import numpy as np
from openvino import opset16 as ops

random = np.random.default_rng(0)
CASES, REFUSED = {}, {}


def weights(*shape):
    return ops.constant(random.normal(0, 0.5, shape).astype(np.float32))


def floats(*values):
    return ops.constant(np.array(values if len(values) > 1 else values[0], np.float32))


def indices(x, count, shape):
    """Computed from the input, and partly negative."""
    flat = ops.slice(ops.reshape(x, [-1], False), [0], [int(np.prod(shape))], [1])
    return ops.reshape(
        ops.convert(ops.floor(ops.multiply(ops.tanh(flat), floats(count - 0.01))), np.int64), shape, False
    )


def number(test):
    return ops.convert(test, np.float32)


def case(name, shape, build):
    CASES[name] = (shape, build)


def refused(name, shape, build, kind):
    REFUSED[name] = (shape, build, kind)
