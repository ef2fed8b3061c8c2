"""The cost model of MYRIAD blobs, on stages that are written out, and against the timings that it was fitted to."""

import pytest

from benchmarks import estimates
from converters.targets.myriad.blob import estimate

pytestmark = pytest.mark.tier("quick")


def stage(kind, unit="shave", *, index=0, shape=(1, 16, 64, 64), result=None, layer=None, **more):
    sizes = {"inputs": [list(shape)], "outputs": [list(result or shape)], "bytes_moved": 1_000_000}
    return {"index": index, "kind": kind, "unit": unit, "runs": 1, "multiply_adds": 0, "layer": layer} | sizes | more


def ms(*stages, shaves=6):
    return estimate.of(stages, shaves)["ms"]


@pytest.mark.skipif(not estimates.DATA.is_dir(), reason=f"the published timings are not at {estimates.DATA}")
def test_the_numbers_are_those_of_the_fit_and_meet_the_goal():
    rows = estimates.published()
    found, ratios = estimates.fit(rows)
    assert found == estimate.FITTED
    median, tail = estimates.errors(ratios[[row.stated for row in rows]])
    assert median <= estimates.MEDIAN_GOAL and tail <= estimates.TAIL_GOAL
    assert not any(estimate.of(row.blob["stages"], row.blob["shaves"])["unlike"] for row in rows if row.stated)


def test_an_estimate_lies_in_its_range():
    found = estimate.of([stage("Sum")], 6)
    assert 0 < found["low"] < found["ms"] < found["high"] and not found["unlike"]


def test_more_shaves_speed_up_a_function_and_no_sum():
    assert ms(stage("Swish"), shaves=12) < ms(stage("Swish"), shaves=6)
    assert ms(stage("Sum"), shaves=12) >= ms(stage("Sum"), shaves=6)


def test_a_permute_that_keeps_its_rows_costs_as_much_as_a_sum():
    rows, turned = (stage("Permute", shape=(1, 4, 8, 16), result=own) for own in ((1, 8, 4, 16), (1, 16, 4, 8)))
    assert ms(rows) == ms(stage("Sum")) < ms(turned)


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (stage("GEMM", multiply_adds=10**8), "more of its work is in GEMM stages"),
        (stage("Copy", "dma", bytes_moved=10**10), "it takes longer"),
        (stage("Custom", inputs=[], outputs=[], bytes_moved=0), "the work of its Custom stages is not known"),
        (stage("Sum", shape=(-1, 3), bytes_moved=0), "the work of its Sum stages is not known"),
    ],
)
def test_it_says_how_a_blob_is_unlike_those_fitted(own, words):
    assert words in estimate.of([own], 6)["unlike"]


def test_layers_are_ranked_with_their_reasons():
    tiles = [stage(*own, layer="wide") for own in [("HwConvolution", "accelerator"), ("Copy", "dma")] * 4]
    stages = [
        *tiles,
        stage("Permute", result=(1, 64, 64, 16), layer="turn"),
        stage("Swish", layer="act"),
        stage("HwConvolution", "accelerator", multiply_adds=10**8, layer="small"),
        stage("Copy", "dma"),
    ]
    stages = [own | {"index": index} for index, own in enumerate(stages)]
    timed = [own | {"ms": time} for own, time in zip(stages, estimate.times(stages, 6), strict=True)]
    assert [(row["layer"], row["stages"], row["reason"]) for row in estimate.costliest(timed)] == [
        ("turn", 1, "a permute"),
        ("act", 1, "Swish on the shaves"),
        ("wide", 8, "many tiles (4)"),
        ("small", 1, "on the accelerator"),
        ("stage 11", 1, "copies"),
    ]
