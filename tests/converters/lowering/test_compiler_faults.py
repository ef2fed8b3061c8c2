"""Each fault of the MYRIAD compiler that lowering avoids, on a real blob. docs/compiler-faults.md lists them."""

import json
from pathlib import Path

import numpy as np
import pytest

import irforge
from benchmarks.random_graphs.hunt import tools
from tests import networks
from tests.networks import node
from tests.project import in_toolchain

pytestmark = pytest.mark.xdist_group("compiler faults")
REFUSED = (
    "pooled convolution of a batch",
    "computed kernel",
    "crossed bounds",
    "bounds of integers",
    "stack of vectors",
    "transposed constant on the left",
    "scatter into an interleaved input",
    "state of an LSTM",
)


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "tools.json").write_text(json.dumps(tools()))
    return json.loads(
        in_toolchain("openvino", "python", Path(__file__).with_name("compiler_faults.py"), cwd=folder).stdout
    )


def test_every_blob_is_right(verdicts):
    assert {name: own["with"]["reason"] for name, own in verdicts.items() if own["with"]["status"] != "right"} == {}


def test_each_is_wrong_or_refused_without_its_rule(verdicts):
    statuses = {name: own["without"]["status"] for name, own in verdicts.items() if "without" in own}
    assert statuses == dict.fromkeys(statuses, "wrong") | dict.fromkeys(REFUSED, "refused") and len(statuses) > 20


def test_the_safe_forms_stay_on_the_accelerator(verdicts):
    assert "HwPooling" in verdicts["average without padding"]["with"]["kinds"]
    assert "HwConvolution" in verdicts["grouped deconvolution"]["with"]["kinds"]
    assert "PRelu" in verdicts["slopes on the last axis"]["with"]["kinds"]


def built(project, nodes, shape, weights):
    networks.save(project / "m.onnx", nodes, {"x": shape}, ["y"], weights)
    project.manifest('[models.m]\nonnx_model = "m.onnx"\nprecisions = ["FP32"]\ntargets = ["MYRIAD"]\n').run("compile")
    return irforge.Blob(project / "cache/blobs/m/FP32/MYRIAD/m.blob")


def test_a_small_epsilon_still_keeps_a_divisor_from_zero(project):
    nodes = [node("Abs", ["x"], ["a"]), node("Add", ["a", "e"], ["b"]), node("Log", ["b"], ["y"])]
    result = built(project, nodes, [1, 4], {"e": 1e-6}).run({"x": np.array([[0, 1, -2, 0]], np.float32)})["y"]
    np.testing.assert_allclose(result, np.log([[1e-6, 1, 2, 1e-6]]), atol=0.02)


def test_clamped_pixels_are_cast_to_bytes_with_no_further_stages(project):
    nodes = [
        node("Clip", ["x", "low", "high"], ["a"]),
        node("Cast", ["a"], ["b"], to=2),
        node("Cast", ["b"], ["y"], to=1),
    ]
    blob = built(project, nodes, [1, 4], {"low": 0.0, "high": 255.0})
    assert blob.run({"x": np.array([[-3, 1.5, 254.75, 300]], np.float32)})["y"].tolist() == [[0, 1, 254, 255]]
    assert project.sidecar("m", precision="FP32")["blob"]["stages"] == 3
