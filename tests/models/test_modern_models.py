"""Current exports reach MYRIAD. Needs the Hugging Face Hub, and TORCH_PYTHON: an interpreter with torch, onnxscript,
huggingface_hub and safetensors, and for the detectors ultralytics, transformers and timm."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.project import in_toolchain

pytestmark = pytest.mark.slow
MYRIAD = '[build]\ntargets = ["MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\n'
needs_torch = pytest.mark.skipif(not os.environ.get("TORCH_PYTHON"), reason="set TORCH_PYTHON to a Python with PyTorch")


@needs_torch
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


def export_detector(project, name):
    script = Path(__file__).with_name("torch_detectors.py")
    subprocess.run([os.environ["TORCH_PYTHON"], script, project.root, name], check=True, capture_output=True)


@needs_torch
@pytest.mark.parametrize("name", ["yolov10n", "yolo26n", "yolo11n_nms"])
def test_a_yolo_with_its_tail(project, name):
    export_detector(project, name)
    run = project.manifest(f'{MYRIAD}[models.m]\nonnx_model = "{name}.onnx"\n').run()
    described, task = project.sidecar("m"), run.task("validate")
    print(described["blob"]["stages"], task["metrics"])
    assert described["outputs"][0]["shape"] == [1, 300, 6]
    assert task["ran_on"] == "emulator" and task["metrics"]["matching"] > 0.9


@needs_torch
def test_detr(project, corpus):
    """FP16 weights move the boxes of queries that find no object, so the boxes get a wider limit."""
    export_detector(project, "detr")
    run = project.manifest(f"""{MYRIAD}
[models.m]
onnx_model = "detr.onnx"
mo_params = {{ mean_values = [123.7, 116.3, 103.5], scale_values = [58.4, 57.1, 57.4], reverse_input_channels = true }}
validate = {{ data = "{corpus}/data/photos", preprocessing = [{{ type = "resize" }}], outputs.boxes.share = 0.15 }}
""").run()
    print(project.sidecar("m")["blob"]["stages"], run.task("validate")["metrics"])
    assert run.task("validate")["ran_on"] == "emulator"
