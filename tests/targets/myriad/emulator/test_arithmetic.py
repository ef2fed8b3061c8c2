"""The compiled kernels against the rule, spelt out in numpy."""

import subprocess
import sys

import numpy as np
import pytest

from converters.targets.myriad.emulator import arithmetic, taps
from tests.project import ROOT


def cut(values):
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.trunc(fraction * 2048), exponent - 11)


def by_the_rule(covered, weights, bias, edges, window, depthwise):
    columns = taps.of(covered, window).reshape(len(covered) if depthwise else 1, weights.shape[1], -1)
    products = np.floor(cut(weights[:, :, None].astype(float) * columns) * 2048) / 2048
    banks = cut(np.stack([own.sum(1) for own in np.split(products, edges[1:-1], 1)]))
    while len(banks) > 1:
        banks = cut(banks[: len(banks) // 2] + banks[len(banks) // 2 :])
    return cut(banks[0] + bias[:, None]).reshape(-1, *window.grid)


@pytest.mark.parametrize(
    ("inputs", "outputs", "kernel", "stride", "grid", "banks"),
    [
        (3, 5, (3, 3), 2, (9, 7), 1),
        (16, 9, (1, 1), 1, (23, 19), 16),
        (12, 7, (2, 5), 3, (6, 5), 4),
        (32, 11, (3, 3), 1, (2, 3), 8),
        (64, 40, (3, 3), 1, (20, 20), 2),  # Enough for several threads.
        (6, 0, (5, 5), 2, (8, 3), 1),
        (6, 0, (3, 3), 1, (1, 1), 1),
    ],
)
def test_every_path_follows_the_rule(inputs, outputs, kernel, stride, grid, banks):
    """With no outputs of its own, a case is depthwise."""
    random, window = np.random.default_rng(0), taps.Window(kernel, (stride, stride), (0, 0), grid)
    count = kernel[0] * kernel[1] * (inputs if outputs else 1)
    shapes = (inputs, window.span(0), window.span(1)), (outputs or inputs, count), outputs or inputs
    covered, weights, bias = (random.lognormal(-1, 2, shape) * random.choice((-1, 1), shape) for shape in shapes)
    arrays = [own.astype(np.float16).astype(np.float32) for own in (covered, weights, bias)]
    edges = np.arange(banks + 1) * (count // banks)
    got = arithmetic.sums(*arrays, edges, window, depthwise=not outputs)
    assert np.array_equal(got, by_the_rule(*arrays, edges, window, not outputs))


def test_a_stored_value_is_cut_toward_zero():
    values = np.array([1 + 2**-10 * 1.9, -1 - 2**-10 * 0.9, 2**-24 * 2.9, 65535, 65536, -7e4, np.nan], np.float32)
    wanted = [1 + 2**-10, -1, 2**-23, 65504, np.inf, -np.inf, np.nan]
    assert np.array_equal(arithmetic.stored(values), wanted, equal_nan=True)


def test_a_second_import_compiles_nothing():
    check = (
        "from converters.targets.myriad.emulator import arithmetic as a; assert not a._along_planes.stats.cache_misses"
    )
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
