"""The check that a conformance case must pass to count as right."""

import numpy as np
import pytest

from benchmarks.onnx_conformance import excuse, is_right

pytestmark = pytest.mark.tier("quick")


@pytest.mark.parametrize(
    ("got", "wanted", "right"),
    [
        ([1000.0, 1.0], [1001.0, 1.0], True),
        ([1.0, 0.99], [1.0, 1.0], False),
        ([0.0], [1e-9], False),
        ([100000, 1], [100001, 1], False),
        ([0], [2**32], False),
        ([1.01], [1], False),
        ([1, 0], [True, False], True),
        ([7, 0], [True, False], False),
        ([-np.inf, 1.0], [-np.inf, 1.0], True),
        ([-np.inf, 2.0], [-np.inf, 1.0], False),
        ([np.nan], [1.0], False),
        ([1.0], 1.0, True),
        ([[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]], False),
    ],
)
def test_only_rounding_of_floats_is_forgiven(got, wanted, right):
    assert is_right(np.array(got), np.array(wanted)) is right


@pytest.mark.parametrize(
    ("got", "wanted", "why"),
    [
        ([25, 3], np.uint8([26, 3]), "a step off"),
        ([24, 3], np.uint8([26, 3]), None),
        ([25, 3], np.int32([26, 3]), None),
        ([np.nan, 1.0], [np.nan, 1.0], "beyond FP16"),
        ([np.nan, 2.0], [np.nan, 1.0], None),
        ([0.0, 1.0], [np.nan, 1.0], None),
    ],
)
def test_little_excuses_a_pass_that_is_not_right(got, wanted, why):
    assert excuse(np.array(got), np.array(wanted)) == why and not is_right(np.array(got), np.array(wanted))
