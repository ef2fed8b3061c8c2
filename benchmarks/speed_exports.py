"""Exports three models to ONNX, in an opset that OpenVINO 2021.4 reads: `python THIS FOLDER`.

It needs torch, onnx, timm and ultralytics. The classifiers' weights come from the Hugging Face Hub.
"""

import sys
from pathlib import Path

import timm
import torch

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/models"))

import torch_detectors

_OPSET = 12
_CLASSIFIERS = {
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
    "vit_tiny": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    torch.manual_seed(0)
    for name, source in _CLASSIFIERS.items():
        model, example = timm.create_model(source, pretrained=True, exportable=True), torch.zeros(1, 3, 224, 224)
        options = {"input_names": ["image"], "output_names": ["scores"], "opset_version": _OPSET, "dynamo": False}
        torch.onnx.export(model.eval(), (example,), folder / f"{name}.onnx", **options)
    torch_detectors.SIDE = 416
    torch_detectors.yolo(folder / "yolov8n_416.onnx", "yolov8n.yaml", opset=_OPSET)
