"""Artifacts as an application loads them: a CPU blob, and a .ort file under each kind of provider."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests import networks
from tests.project import ROOT, in_toolchain

pytestmark = pytest.mark.tier("rest")


@pytest.fixture
def digits(project):
    return project.with_examples().manifest((ROOT / "irforge/starter/models.toml").read_text())


def test_the_documented_code_loads_a_cpu_blob_as_it_was_validated(digits):
    digits.run("compile", "target=CPU")
    assert "bf16" in digits.sidecar("digits", "CPU")["loading"]
    code = re.search(r"## CPU\n.*?```python\n(.*?)```", (ROOT / "docs/targets.md").read_text(), re.DOTALL)[1]
    code += (
        "print(*(network.get_property(key) for key in ('INFERENCE_PRECISION_HINT', 'DYNAMIC_QUANTIZATION_GROUP_SIZE')))"
    )
    assert in_toolchain("openvino", "python", "-c", code, cwd=digits.root).stdout == "<Type: 'float32'> 0\n"


_PLAINLY = """
import numpy as np, openvino
blob, x = open("cache/blobs/digits/FP16/CPU/digits.blob", "rb").read(), np.load("models/digits-images.npy")[:1]
core = openvino.Core()
plain, told = (core.import_model(blob, "CPU", how) for how in ({}, {"INFERENCE_PRECISION_HINT": "f32"}))
types = {node.get_rt_info()["runtimePrecision"].astype(str) for node in plain.get_runtime_model().get_ordered_ops()}
print("BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"), "bf16" in types, (plain(x)[0] == told(x)[0]).all())
"""


@pytest.mark.parametrize("source", ["onnx", "old ir"])
def test_a_cpu_blob_that_is_imported_with_no_options_computes_in_fp32(digits, source):
    if source == "old ir":
        digits.run("convert")
        for suffix in (".xml", ".bin"):
            content = digits.ir("digits").with_suffix(suffix).read_bytes()
            digits.write(f"old{suffix}", content.replace(b'version="11"', b'version="10"', suffix == ".xml"))
        digits.manifest('[models.digits]\nmodel = "old.xml"')
    digits.run("target=CPU")
    capable, used, same = in_toolchain("openvino", "python", "-c", _PLAINLY, cwd=digits.root).stdout.split()
    assert (used, same) == ("False", "True")
    if capable != "True":
        pytest.skip("this processor has no bf16, so the blob could not have used it")


def test_attention_stays_in_fp32_too(project):
    """Validation imports the blob with no options, so it would fail at the limits of FP32."""
    node, random = networks.node, np.random.default_rng(0)
    nodes = [node("MatMul", ["x", name], [name.upper()]) for name in "qkv"]
    nodes += [
        node("Transpose", ["K"], ["turned"], perm=[0, 1, 3, 2]),
        node("MatMul", ["Q", "turned"], ["scores"]),
        node("Softmax", ["scores"], ["weights"], axis=-1),
        node("MatMul", ["weights", "V"], ["y"]),
    ]
    networks.save(
        project / "m.onnx", nodes, {"x": [1, 8, 64, 32]}, ["y"], {n: random.normal(0, 0.3, (32, 32)) for n in "qkv"}
    )
    run = project.manifest('[models.m]\nonnx_model = "m.onnx"\nprecisions = ["FP32"]\nconverter = "ovc"').run()
    assert run.task("validate")["metrics"]["max_abs_error"] < 1e-4


def test_a_provider_that_takes_no_part_of_the_model_earns_no_pass(digits):
    """Every build of ONNX Runtime has this one, which serves only operations of its own."""
    digits.append("models.toml", '[targets.ORT]\nprovider = "Azure"')
    assert "took no part of the model" in digits.run("target=ORT", expect=1).task("validate")["reason"]


@pytest.mark.slow
def test_a_provider_is_found_by_its_usual_name_and_anothers_options_widen_no_limit(digits):
    tables = {
        "plain": 'provider = "cpu"',
        "odd": "provider_options = { use_tf32 = true, trt_fp16_enable = true }",
        "nvidia": 'provider = "TensorRT"',
    }
    for name, options in tables.items():
        digits.append("models.toml", f'[targets.{name}]\ndevice = "ORT"\n{options}')
    run = digits.run(f"target={','.join(tables)}", expect=1)
    plain, odd = (run.task("validate", target=name)["detail"]["comparisons"] for name in ("plain", "odd"))
    assert plain == odd and "has no TensorrtExecutionProvider" in run.task("compile", target="nvidia")["reason"]


def test_a_provider_that_compiles_gets_a_file_of_plain_operations(digits, tmp_path):
    uv, python = [sys.executable, "-m", "uv"], tmp_path / "venv/bin/python"
    subprocess.run([*uv, "venv", "-q", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "-q", "--python", python, "onnxruntime-openvino==1.24.1", "onnx"], check=True
    )
    digits.append("models.toml", f'[toolchains.ort]\npython = "{python}"\n[targets.ORT]\nprovider = "OpenVINO"')
    run = digits.run("target=ORT")
    assert run.task("validate")["metrics"]["accuracy@top1"] > 0.95
    assert b"FusedConv" not in (digits / run.task("compile")["outputs"][0]).read_bytes()
