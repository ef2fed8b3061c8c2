"""Artifacts as an application loads them: a CPU blob, and a .ort file under each kind of provider."""

import re
import subprocess
import sys

import pytest

from tests.project import ROOT, in_toolchain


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
