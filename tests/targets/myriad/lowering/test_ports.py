"""Outputs that a blob cannot simply take from a layer."""

import numpy as np
import onnx
import pytest

import irforge
from tests import networks
from tests.networks import node

MODEL = '[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]\n'


def passing(project):
    nodes = [node("Identity", ["x"], ["same"]), node("Relu", ["x"], ["r"])]
    networks.save(project / "m.onnx", nodes, {"x": [1, 4]}, ["same", "r"])


@pytest.mark.parametrize("line", ["", 'converter = "ovc"', 'mo_params.input = "x"'])
def test_an_input_passes_straight_to_an_output(project, line):
    passing(project)
    project.manifest(MODEL + line).run()
    x = np.array([[-1, 2, -3, 0.5]], np.float32)
    results = irforge.Blob(project / "cache/blobs/m/FP16/MYRIAD/m.blob").run({"x": x})
    assert results["same"].tolist() == x.tolist() and results["r"].tolist() == [[0, 2, 0, 0.5]]


def test_an_output_with_the_name_of_an_input_is_refused(project):
    networks.save(project / "m.onnx", [node("Relu", ["x"], ["r"])], {"x": [1, 4]}, ["x", "r"])
    reason = project.manifest(MODEL).run(expect=1).task("compile")["reason"]
    assert 'both named "x"' in reason and "mo_params.output" in reason


def test_nonzero_is_refused_by_name(project):
    nodes = [node("Relu", ["x"], ["r"]), node("NonZero", ["r"], ["at"], "where")]
    nodes.append(node("Cast", ["at"], ["y"], to=onnx.TensorProto.FLOAT))
    networks.save(project / "m.onnx", nodes, {"x": [12, 5]}, ["y"])
    reason = project.manifest(MODEL).run(expect=1).task("compile")["reason"]
    assert "NonZero: where" in reason and 'output = "r"' in reason
