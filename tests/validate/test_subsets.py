"""Which samples a subset and a calibration take."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converters.validate.data.subsets import Unit, choose

pytestmark = pytest.mark.tier("quick")

quick = settings(derandomize=True, max_examples=60, deadline=None)


def singles(strata):
    return [Unit(range(place, place + 1), stratum) for place, stratum in enumerate(strata)]


@quick
@given(st.lists(st.none() | st.integers(0, 5), max_size=200), st.integers(1, 220))
def test_each_class_gets_its_share_of_a_subset(strata, count):
    usable = Counter(stratum for stratum in strata if stratum is not None)
    taken = Counter(strata[place] for place in choose(singles(strata), None, count))
    assert taken.total() == min(count, usable.total()) and None not in taken
    assert all(abs(taken[stratum] - size * taken.total() / usable.total()) <= 2 for stratum, size in usable.items())


@quick
@given(st.integers(1, 400), st.integers(1, 100), st.integers(1, 100))
def test_the_gate_has_nothing_of_any_calibration_up_to_its_count(total, count, other):
    units = singles([0] * total)
    fewer, more = (choose(units, {"part": "calibration", "count": n}, None) for n in sorted((count, other)))
    gate = choose(units, {"part": "gate", "count": max(count, other)}, None)
    assert fewer <= more and not more & gate and len(more | gate) == total
    assert len(more) == min(max(count, other), -(-total // 5))


def test_calibration_meets_every_class_however_they_are_ordered():
    taken = choose(singles([0] * 5000), {"part": "calibration", "count": 100}, None)
    assert {place // 500 for place in taken} == {place % 10 for place in taken} == set(range(10))


def test_sequences_are_taken_from_their_start():
    units = [Unit(range(start, start + 10), 0) for start in range(0, 200, 10)]
    taken = choose(units, None, 45)
    assert len(taken) == 45 and all(place % 10 == 0 or place - 1 in taken for place in taken) and max(taken) > 150
