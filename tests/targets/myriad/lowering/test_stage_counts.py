"""What transformers, detectors and GRUs cost in a real blob, which must also pass by emulation."""

import shutil

import numpy as np
import pytest

from tests import networks
from tests.networks import node

pytestmark = pytest.mark.tier("rest")

MODEL = '[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]\nvalidate.samples = 2\n'
RANDOM = np.random.default_rng(0)


def stages(project, nodes, shape, output, weights):
    networks.save(project / "m.onnx", nodes, {"x": shape}, [output], weights)
    assert project.manifest(MODEL).run().task("validate")["ran_on"] == "emulator"
    return {row["kind"]: row["stages"] for row in project.sidecar("m")["blob"]["kinds"]}


def test_tokens_stay_in_the_accelerators_order_from_the_patches_on(project):
    weights = {"patch": RANDOM.normal(0, 1e-3, (16, 3, 16, 16)), "gain": RANDOM.normal(1, 0.1, 16)}
    nodes = [
        node("Conv", ["x", "patch"], ["patches"], strides=[16, 16]),
        node("Constant", [], ["flat"], value_ints=[1, 16, 32]),
        node("Reshape", ["patches", "flat"], ["table"]),
        node("Transpose", ["table"], ["t0"], perm=[0, 2, 1]),
    ]
    for n in range(4):
        weights |= {f"up{n}": RANDOM.normal(0, 0.2, (16, 32)), f"down{n}": RANDOM.normal(0, 0.2, (32, 16))}
        nodes += [
            node("LayerNormalization", [f"t{n}", "gain"], [f"n{n}"]),
            node("MatMul", [f"n{n}", f"up{n}"], [f"u{n}"]),
            node("Tanh", [f"u{n}"], [f"a{n}"]),
            node("MatMul", [f"a{n}", f"down{n}"], [f"d{n}"]),
            node("Add", [f"t{n}", f"d{n}"], [f"t{n + 1}"]),
        ]
    kinds = stages(project, nodes, [1, 3, 64, 128], "t4", weights)
    assert kinds["Permute"] == 2 and [kind for kind in kinds if "Convolution" in kind] == ["HwConvolution"]


def test_a_class_token_and_a_normalisations_shift_cost_no_stage(project):
    sizes = {"patch": (16, 3, 1, 1), "token": (1, 1, 16), "gain": 16, "shift": 16, "w": (16, 8), "b": 8}
    nodes = [
        node("Conv", ["x", "patch"], ["patches"]),
        node("Constant", [], ["flat"], value_ints=[1, 16, 32]),
        node("Reshape", ["patches", "flat"], ["table"]),
        node("Transpose", ["table"], ["tokens"], perm=[0, 2, 1]),
        node("Concat", ["token", "tokens"], ["all"], axis=1),
        node("LayerNormalization", ["all", "gain", "shift"], ["normal"]),
        node("MatMul", ["normal", "w"], ["product"]),
        node("Add", ["product", "b"], ["y"]),
    ]
    weights = {name: RANDOM.normal(0, 0.3, size) for name, size in sizes.items()}
    kinds = stages(project, nodes, [1, 3, 4, 8], "y", weights)
    assert kinds["Permute"] == 1 and "ScaleShift" not in kinds


def test_a_softmax_takes_its_axis_where_it_lies(project):
    nodes = [
        node("Transpose", ["x"], ["rows"], perm=[0, 3, 1, 2]),
        node("Softmax", ["rows"], ["shares"], axis=3),
        node("Transpose", ["shares"], ["y"], perm=[0, 2, 3, 1]),
    ]
    assert stages(project, nodes, [1, 4, 16, 50], "y", {}) == {"SoftMax": 1}


def test_a_hard_swish_that_is_spelt_out_is_one_stage(project):
    nodes = [node("HardSigmoid", ["x"], ["gate"], alpha=1 / 6), node("Mul", ["gate", "x"], ["y"])]
    assert stages(project, nodes, [1, 4, 6, 8], "y", {}) == {"HSwish": 1}


def test_a_step_of_a_small_gru_takes_one_product_for_both_directions(project):
    steps, shapes = 20, {"W": (2, 12, 3), "R": (2, 12, 4), "B": (2, 24)}
    gru = node("GRU", ["x", *shapes], ["y"], hidden_size=4, direction="bidirectional", linear_before_reset=1)
    kinds = stages(project, [gru], [steps, 1, 3], "y", {name: RANDOM.normal(0, 0.5, s) for name, s in shapes.items()})
    assert kinds["HwConvolution"] <= steps + 1 and sum(kinds.values()) < 16 * steps


def test_transpositions_stay_if_the_compiler_fails_without_them(project):
    """A product waits in on-chip memory for two readers."""
    nodes = [
        node("MatMul", ["x", "w"], ["v"]),
        node("Constant", [], ["heads"], value_ints=[1, 40, 3, 4]),
        node("Constant", [], ["flat"], value_ints=[1, 40, 12]),
        node("Reshape", ["v", "heads"], ["split"]),
        node("Transpose", ["split"], ["values"], perm=[0, 2, 1, 3]),
        node("MatMul", ["scores", "values"], ["mixed"]),
        node("Transpose", ["mixed"], ["back"], perm=[0, 2, 1, 3]),
        node("Reshape", ["back", "flat"], ["y"]),
    ]
    inputs = {"x": [1, 40, 12], "scores": [1, 3, 40, 40]}
    networks.save(project / "m.onnx", nodes, inputs, ["values", "y"], {"w": RANDOM.normal(0, 0.3, (12, 12))})
    run = project.manifest(f"[targets.MYRIAD]\nshaves = 16\n{MODEL}").run()
    assert "has them all" in str(run.task("compile")["notes"]) and run.task("validate")["ran_on"] == "emulator"
    shutil.rmtree(project / "cache/state")
    again = project.run("compile", env={"IRFORGE_TOOLCHAINS": "/proc/nowhere"})
    assert "has them all" in str(again.task("compile")["notes"])
