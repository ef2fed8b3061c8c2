"""The cases for lowering rules are written with these functions."""

import importlib
from pathlib import Path

import numpy as np

from tests.targets.myriad.cases import ops, random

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
    assert name not in CASES | REFUSED, name
    CASES[name] = (shape, build)


def refused(name, shape, build, kind):
    assert name not in CASES | REFUSED, name
    REFUSED[name] = (shape, build, kind)


def every_case():
    """Return the cases that are lowered and those that are refused, from all the files of cases."""
    for path in sorted(Path(__file__).parent.glob("lowering_cases*.py")):
        importlib.import_module(f"{__package__}.{path.stem}")
    return CASES, REFUSED
