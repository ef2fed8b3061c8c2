"""An FP16 overflow names its layer, and the line that it offers really cures it."""

import numpy as np
import pytest

from tests import networks
from tests.networks import node

MODEL = '[models.m]\nonnx_model = "m.onnx"\ntargets = ["CPU", "MYRIAD"]\n'
random = np.random.default_rng(0)


def kernel(gain, before=8):
    return random.normal(0, gain * (9 * before) ** -0.5, (8, before, 3, 3))


def large_sums(path):
    """Small weights, which the compiler multiplies by 256, over large values."""
    nodes = [node("Mul", ["x", "x"], ["a"]), node("Add", ["a", "c"], ["b"]), node("Conv", ["b", "w"], ["d"], "wide")]
    weights = {"c": 300.0, "w": np.abs(random.normal(0, 0.005, (8, 64, 3, 3)))}
    networks.save(path, [*nodes, node("Sqrt", ["d"], ["y"])], {"x": [1, 64, 6, 6]}, ["y"], weights)


def residual(path):
    """The large values go through a bias, a sum of two branches, a pooling and a concatenation."""
    nodes = [
        node("Conv", ["x", "w0"], ["t"], "stem", pads=[1] * 4),
        node("Conv", ["t", "w1", "b1"], ["a"], "wide", pads=[1] * 4),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "w2"], ["c"], "branch", pads=[1] * 4),
        node("Add", ["b", "c"], ["d"], "joined"),
        node("Concat", ["d", "t"], ["e"], axis=1),
        node("MaxPool", ["e"], ["f"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["f", "w3"], ["y"]),
    ]
    weights = {
        "w0": kernel(300),
        "w1": kernel(1000),
        "b1": random.normal(0, 9000, 8),
        "w2": kernel(1),
        "w3": kernel(0.01, 16),
    }
    networks.save(path, nodes, {"x": [1, 8, 8, 8]}, ["y"], weights)


def squares(path):
    nodes = [node("Mul", ["x", "gain"], ["a"]), node("Tanh", ["x"], ["t"]), node("Mul", ["t", "gain"], ["u"])]
    nodes += [
        node("Mul", ["a", "u"], ["b"], "wide"),
        node("ReduceMean", ["b"], ["c"], axes=[2]),
        node("Sqrt", ["c"], ["y"]),
    ]
    networks.save(path, nodes, {"x": [1, 4, 32]}, ["y"], {"gain": np.full((4, 32), 900.0) + np.arange(32)})


def saturated(path):
    nodes = [node("Conv", ["x", "w0"], ["a"]), node("Relu", ["a"], ["b"]), node("Conv", ["b", "w1"], ["c"], "wide")]
    weights = {"w0": kernel(300), "w1": np.abs(kernel(1000))}
    networks.save(path, [*nodes, node("Sigmoid", ["c"], ["y"])], {"x": [1, 8, 8, 8]}, ["y"], weights)


@pytest.mark.parametrize(
    ("make", "cure"),
    [(large_sums, "device_config"), (residual, "rescale"), (squares, "rescale"), (saturated, "rescale")],
)
def test_the_line_that_is_offered_cures_it(project, make, cure):
    make(project / "m.onnx")
    run = project.manifest(MODEL).run(expect=1)
    assert run.having("failed") == {"validate:m:MYRIAD"}
    first, *rest = run.task("validate", target="MYRIAD")["reason"].splitlines()
    assert first.startswith("FP16 overflow") and "passes by emulation" in first, first
    assert ("in the sum before its final scale" in first) == (make is large_sums)
    assert "wide (" in first or (make is residual and "passed in a (" in first), first
    lines = [line for line in rest if " = {" in line]
    assert lines[0].startswith(cure)
    assert project.manifest(MODEL + "\n".join(lines)).run().task("validate", target="MYRIAD")["ran_on"] == "emulator"


def test_the_line_keeps_the_settings_that_the_model_has(project):
    large_sums(project / "m.onnx")
    run = project.manifest(MODEL + 'device_config.MYRIAD.MYRIAD_THROUGHPUT_STREAMS = "1"').run(expect=1)
    line = run.task("validate", target="MYRIAD")["reason"].splitlines()[1]
    assert "MYRIAD_THROUGHPUT_STREAMS" in line and "WEIGHTS_ANALYSIS" in line
    project.manifest(MODEL + line).run()


def test_no_line_is_offered_where_the_output_itself_does_not_fit(project):
    networks.convnet(project / "m.onnx", gains=(300, 1000, 1))
    reason = project.manifest(MODEL).run(expect=1).task("validate", target="MYRIAD")["reason"]
    assert "passed in conv2" in reason and "No line of the manifest" in reason and " = {" not in reason


def test_an_input_that_does_not_fit_is_named(project):
    networks.save(project / "m.onnx", [node("Sigmoid", ["x"], ["y"])], {"x": [1, 4]}, ["y"])
    np.save(project / "x.npy", np.array([[1, 2, 3, 4], [1, 2, 3, 1e5]], np.float32))
    reason = (
        project.manifest(MODEL + 'validate.data = "x.npy"').run(expect=1).task("validate", target="MYRIAD")["reason"]
    )
    assert "the input x (1e+05 on x.npy[1])" in reason


def test_rescale_names_a_layer_that_is_not_there(project):
    networks.convnet(project / "m.onnx")
    reason = project.manifest(MODEL + "rescale.conv22 = 4").run(expect=1).task("compile", target="MYRIAD")["reason"]
    assert 'no layer "conv22"' in reason and 'Did you mean "conv2"' in reason and "models.toml:4" in reason


def test_rescale_is_in_the_lock(project):
    networks.convnet(project / "m.onnx")
    project.manifest(MODEL).run("compile")
    project.manifest(MODEL + "rescale.conv2 = 4").run("plan", "--check", expect=1)


def test_the_ir_is_scanned_where_the_blob_cannot_run(project):
    from tests import blobs

    networks.convnet(project / "m.onnx", gains=(300, 1000, 1e-3))
    project.manifest(MODEL).run("compile")
    project.tamper("model.blob", blobs.with_an_uncovered_stage, having="summary")
    task = project.run(expect=1).task("validate", target="MYRIAD")
    assert task["ran_on"] == "cpu" and "passed in conv2" in task["reason"] and "is off by" not in task["reason"]
