"""Faults that a tenth of an output's size would hide in INT8."""

import numpy as np
import pytest

from converters.runtime.streams import Chunk
from converters.validate.compare.elements import Errors
from irforge.validate import comparisons

pytestmark = pytest.mark.tier("quick")

RANDOM = np.random.default_rng(0)
LANDMARKS = np.linspace(0.2, 0.8, 10) + RANDOM.normal(0, 0.04, (12, 10))
PICTURES = RANDOM.uniform(0, 1, (4, 1, 32, 32))
FACES = np.where(RANDOM.random((6, 4000)) < 0.002, 0.95, RANDOM.uniform(0, 0.2, (6, 4000)))
SCORES = np.stack([1 - FACES, FACES], axis=2)


def problem(kind, expected, got, *, measured=False, picture=False):
    errors, meta = Errors(), {"steps": len(got), "batch": 1, "ids": list(map(str, range(len(got))))}
    errors.add(got, expected, Chunk(meta, {}), 0, 0)
    part = {"kind": kind, "step": 0, "classes": 1, "decided": False}
    found = errors.summary()["parts"][0]
    return comparisons.as_a_whole(part, found, "", measured=measured, picture=picture, seeded=False).problem


def with_a_face_lost():
    got = SCORES.copy()
    got[0, FACES[0].argmax()] = 0.9, 0.1
    return got


@pytest.mark.parametrize(
    ("kind", "expected", "got", "picture", "words"),
    [
        ("values", LANDMARKS, LANDMARKS + 0.018, False, "of its variation between samples"),
        ("values", PICTURES, PICTURES + 0.03, True, "of its range"),
        ("probabilities", SCORES, with_a_face_lost(), False, "is off by 0.85 on 0, where 0.5 is allowed in INT8"),
    ],
)
def test_they_fail_unless_a_metric_reads_the_output(kind, expected, got, picture, words):
    assert words in problem(kind, expected, got, picture=picture)
    assert problem(kind, expected, got, measured=True, picture=picture) is None
    assert problem(kind, expected, expected + (got - expected) / 4, picture=picture) is None


def test_a_metric_excuses_no_output_whose_signal_is_gone():
    assert "of its size" in problem("values", LANDMARKS, LANDMARKS * 0 + LANDMARKS.mean(axis=0), measured=True)
