"""Normalisation and masks as blobs: the source's answer, and no stage that passes FP16's range."""

import pytest

from tests.targets.myriad.emulator.blob_kit import Blobs


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("half"), "lowering.half_cases")


@pytest.mark.parametrize(
    "family", ["layer-norm", "rms-norm", "mvn", "unit-length", "lrn", "mask", "max", "where", "scores"]
)
def test_the_blob_gives_the_sources_answer(blobs, family):
    names = [name for name in blobs.names if name.startswith(family)]
    assert names and not blobs.wrong(1e-2, names)


def test_no_result_depends_on_where_the_firmware_puts_epsilon(blobs):
    stages = [stage for name in blobs.names for stage in blobs.blob(name).stages if stage.kind == "MVN"]
    assert max(stage.parameters.eps for stage in stages if stage.parameters.normalize) <= 1e-8


def test_safety_takes_few_stages(blobs):
    most = {"layer-norm-bert": 3, "layer-norm-pytorch": 6, "layer-norm-flax": 5, "rms-norm-llama": 4, "mask-added": 6}
    most |= {"layer-norm-jax": 5, "layer-norm-unbiased": 5, "rms-norm-summed": 4}
    assert {name: blobs.kinds(name).total() for name in most} == most
