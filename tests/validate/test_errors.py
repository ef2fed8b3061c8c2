"""The summary of an output's errors, element by element."""

import numpy as np
import pytest

from converters.contracts import Note
from converters.runtime import divergence
from converters.runtime.streams import Chunk
from converters.validate.compare.elements import Errors

pytestmark = pytest.mark.tier("quick")


def chunk(steps):
    return Chunk({"ids": [f"s{index}" for index in range(steps)], "batch": 1, "steps": steps}, {})


@pytest.mark.parametrize("rtol", [0, 1e-4, 1e-3, 1e-2, 1])
def test_the_summary_answers_for_any_tolerance(rtol):
    random, errors, worst = np.random.default_rng(1), Errors(), -np.inf
    for part in range(4):
        expected = random.normal(0, 10, (50, 40)).astype(np.float32)
        got = (expected * (1 + random.normal(0, 1e-3, expected.shape)) + random.normal(0, 1e-3, expected.shape)).astype(
            "f4"
        )
        errors.add(got, expected, chunk(50), 0, 50 * part)
        worst = max(worst, (np.abs(got - expected) - rtol * np.abs(expected.astype(float))).max())
    front = errors.summary()["parts"][0]["front"]
    assert len(front) < 30
    assert max(point["error"] - rtol * point["size"] for point in front) == pytest.approx(worst)


@pytest.mark.parametrize(
    ("got", "expected", "fault"),
    [
        (np.nan, 1, "is NaN on s1"),
        (np.nan, np.nan, None),
        (np.inf, 1, "is inf on s1"),
        (1, np.nan, "is 1 on s1"),
        (-np.inf, -np.inf, None),
    ],
)
def test_nan_or_an_infinity_must_match(got, expected, fault):
    errors = Errors()
    errors.add(np.array([[0], [got]], "f4"), np.array([[0], [expected]], "f4"), chunk(2), 0, 0)
    told = errors.summary()["fault"]
    assert (told and str(Note.heard(told)).partition(",")[0]) == fault


@pytest.mark.parametrize(
    ("errors", "first"),
    [
        ([0.001, 1.72, 0.008, 0.021], 3),  # A folded BatchNorm, in a model that rounding takes past the tolerance.
        ([0.001, 1.72, 0.9, 0.001, 0.5], 4),  # A convolution and its bias, both folded.
        ([0.001, 0.3, 0.2, 0.1], 1),
        ([0.001, 1.72, 0.001, 0.001], None),
    ],
)
def test_a_layer_is_not_blamed_for_being_fused(errors, first):
    following = [[index + 1] for index in range(len(errors) - 1)] + [[]]
    assert divergence.first(dict(enumerate(errors)), following, 0.02) == first
