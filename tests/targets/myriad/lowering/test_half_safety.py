"""Normalisation and masks as blobs: the source's answer, and no stage that passes FP16's range."""

import numpy as np
import pytest

from tests.targets.myriad.cases import selected
from tests.targets.myriad.emulator import blob_cases
from tests.targets.myriad.emulator.blob_kit import Blobs

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("half safety")]


CASES = blob_cases.of("lowering.half_cases")


@pytest.fixture(scope="module")
def blobs(request, tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("half"), "lowering.half_cases", selected(request, CASES))


@pytest.mark.parametrize("case", CASES)
def test_the_blob_gives_the_sources_answer(blobs, case):
    assert np.max(blobs.errors(case)) <= 1e-2


def test_no_result_depends_on_where_the_firmware_puts_epsilon(blobs):
    stages = [stage for name in blobs.names for stage in blobs.blob(name).stages if stage.kind == "MVN"]
    assert max(stage.parameters.eps for stage in stages if stage.parameters.normalize) <= 1e-8


def test_safety_takes_few_stages(blobs):
    most = {"layer-norm-bert": 3, "layer-norm-pytorch": 6, "layer-norm-flax": 5, "rms-norm-llama": 4, "mask-added": 6}
    most |= {"layer-norm-jax": 5, "layer-norm-unbiased": 5, "rms-norm-summed": 4}
    assert {name: blobs.kinds(name).total() for name in most} == most
