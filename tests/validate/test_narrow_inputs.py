"""The reference gets the data before it is rounded for the artifact, and data that a type cannot hold is refused."""

import re

import numpy as np
import pytest

from tests import networks

pytestmark = pytest.mark.tier("rest")

HEAD = """
[build]
targets = ["MYRIAD"]
[targets.MYRIAD]
input_precision = "U8"
[models.digits]
onnx_model = "models/digits.onnx"
{params}
[models.digits.validate]
data = "{data}"
annotation = "models/digits-classes.npy"
metrics = [{{ type = "accuracy", max_drop = 0.005 }}]
preprocessing = [{steps}]
"""


@pytest.mark.parametrize(
    ("data", "steps"),
    [
        ("models/digits-images.npy", '{ type = "normalization", mean = 127.5, std = 127.5 }'),
        ("models/digits-images.npy", '{ type = "linear", a = 0.00784313725, b = -1 }'),
        ("normalised.npy", ""),
    ],
)
def test_normalised_data_in_a_u8_blob_fails_with_a_cure_that_works(project, data, steps):
    np.save(project / "normalised.npy", np.load(project.with_examples() / "models/digits-images.npy") / 127.5 - 1)
    reason = project.manifest(HEAD.format(params="", data=data, steps=steps)).run(expect=1).task("validate")["reason"]
    assert "runs from -1 to 1, but the artifact takes U8" in reason and "Build the mean and scale" in reason
    params = re.search(r"^mo_params = .*", reason, re.M)[0]
    assert params == "mo_params = { mean_values = [127.5], scale_values = [127.5] }"
    step = "" if steps else re.search(r'\{ type = "linear".*?\}', reason)[0]
    cured = project.manifest(HEAD.format(params=params, data=data, steps=step)).run().task("validate")
    assert cured["metrics"]["accuracy@top1"] == cured["source_metrics"]["accuracy@top1"] == 0.98


def test_fractions_of_a_pixel_reach_the_reference(project):
    networks.passthrough(project / "m.onnx", x=[1, 3, 4, 4])
    np.save(project / "x.npy", np.arange(96).reshape(2, 3, 4, 4) * 2 + 0.25)
    run = project.manifest("""
        [targets.CPU]
        input_precision = "U8"
        [models.m]
        onnx_model = "m.onnx"
        targets = ["CPU"]
        validate.data = "x.npy"
    """).run()
    assert run.task("validate")["metrics"]["max_abs_error"] == 0.5


def test_what_each_type_cannot_hold(project):
    networks.passthrough(project / "float.onnx", x=[1, 3, 4, 4])
    networks.passthrough(project / "signed.onnx", x=([1, 3, 4, 4], np.int8))
    np.save(project / "bytes.npy", np.arange(0, 240, 5, np.uint8).reshape(1, 3, 4, 4))
    np.save(project / "unit.npy", np.linspace(0, 1, 48).reshape(1, 3, 4, 4))
    run = project.manifest("""
        [defaults]
        onnx_model = "float.onnx"
        targets = [{ name = "bytes", device = "CPU", input_precision = "U8" }]
        [models.unit]
        validate.data = "unit.npy"
        [models.seeded]
        inputs = [{ name = "x", range = [0, 1] }]
        [models.twice]
        mo_params.scale_values = [255]
        validate.data = "unit.npy"
        [models.declared]
        targets = ["CPU"]
        inputs = [{ name = "x", precision = "U8" }]
        validate.data = "unit.npy"
        [models.signed]
        onnx_model = "signed.onnx"
        targets = ["CPU"]
        validate.data = "bytes.npy"
        [models.shifted]
        extends = "signed"
        validate.preprocessing = [{ type = "linear", b = -128 }]
    """).run(expect=1)
    wanted = {
        "unit": "round it to a few whole numbers. Build the mean and scale",
        "seeded": "scale_values = [255]",
        "twice": "has a mean or a scale built in",
        "declared": "Remove its precision",
        "signed": 'the model takes I8, which would clip it. If it takes pixels less 128, end validate.preprocessing with { type = "linear", b = -128 }',
    }
    assert {name: words for name, words in wanted.items() if words not in run.task("validate", name)["reason"]} == {}
    assert run.task("validate", "shifted")["status"] == "built"
