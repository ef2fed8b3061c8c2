"""ONNX's own test cases for the nodes that OpenVINO misreads."""

import pytest

from benchmarks import onnx_conformance
from tests.project import Project

REPAIRED = (
    "test_attention_local_window",
    "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal",
    "test_attention_23_boolmask_fullymasked_row_nan_robustness_expanded",
    "test_mvn_epsilon",
    "test_spacetodepth_crd_mode_example",
)
REFUSED = {
    "test_lstm_with_peepholes": "peepholes",
    "test_resize_upsample_scales_cubic_A_n0p5_exclude_outside": "exclude_outside",
    "test_resize_upsample_sizes_nearest_not_larger": "keep_aspect_ratio_policy",
    "test_roialign_mode_max": "maximum",
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("misread"))
    onnx_conformance.prepare(project.root, *REPAIRED, *REFUSED)
    project.run(expect=None)
    return onnx_conformance.outcomes(project.root)


@pytest.mark.parametrize("name", REPAIRED)
def test_the_blob_is_right(found, name):
    assert found[name] == ("right", "")


@pytest.mark.parametrize("name", REFUSED)
def test_no_blob_is_made_of_what_the_ir_lacks(found, name):
    outcome, reason = found[name]
    assert outcome == "refused by compile" and REFUSED[name] in reason
