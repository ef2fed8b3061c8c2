"""Current exports reach MYRIAD. Needs the Hugging Face Hub, and TORCH_PYTHON: an interpreter with torch, onnxscript,
huggingface_hub and safetensors."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.project import in_toolchain

pytestmark = pytest.mark.slow
MYRIAD = '[build]\ntargets = ["MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\n'


@pytest.mark.skipif(not os.environ.get("TORCH_PYTHON"), reason="set TORCH_PYTHON to an interpreter with PyTorch")
def test_pytorch_exports(project):
    script = Path(__file__).with_name("torch_models.py")
    subprocess.run([os.environ["TORCH_PYTHON"], script, project.root], check=True, capture_output=True)
    names = ("resnet18", "mobilenet", "convnext", "vit")
    run = project.manifest(MYRIAD + "".join(f'[models.{name}]\nonnx_model = "{name}.onnx"\n' for name in names)).run()
    print({name: (project.sidecar(name)["blob"]["stages"], run.task("compile", name)["seconds"]) for name in names})
    assert {run.task("validate", name)["ran_on"] for name in names} == {"emulator"}
    assert project.sidecar("resnet18")["blob"]["stages"] <= 70


def test_minilm(project):
    run = project.manifest(f"""{MYRIAD}
[models.minilm]
onnx_model = {{ url = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx" }}
mo_params.input_shape = "[1,128],[1,128],[1,128]"
inputs = [{{ name = "input_ids", range = [1000, 30000] }}]
""").run()
    described = project.sidecar("minilm")
    print(described["blob"]["stages"], run.task("compile")["seconds"], run.task("validate")["metrics"])
    assert described["blob"]["stages"] <= 300 and run.task("validate")["ran_on"] == "emulator"
    assert {tensor["precision"] for tensor in described["inputs"]} == {"I32"}


def test_a_keras_3_export(project):
    code = """
import keras
layers = [keras.Input((16, 16, 3)), keras.layers.Conv2D(4, 3, activation="gelu"), keras.layers.GlobalAveragePooling2D()]
keras.Sequential([*layers, keras.layers.LayerNormalization(), keras.layers.Dense(3)]).export("saved")
"""
    in_toolchain("mo-tensorflow", "python", "-c", code, cwd=project.root)
    run = project.manifest(MYRIAD + '[models.m]\ntf_model = "saved"\nconverter = "ovc"').run()
    assert run.task("validate")["status"] == "built"
