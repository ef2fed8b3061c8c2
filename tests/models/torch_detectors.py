"""Runs in an interpreter with PyTorch: exports a detector whole, as its makers do. Usage: FOLDER NAME"""

import os
import sys
import tempfile
from pathlib import Path

import torch

SIDE = 128


def yolo(path, config, **options):
    """With random weights. Its normalisations are fitted to noise, or every box would have the same score."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=tempfile.mkdtemp(dir=path.parent))
    import ultralytics

    ultralytics.settings.update(sync=False)
    detector = ultralytics.YOLO(config)
    for layer in detector.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.constant_(layer.weight, 0.3)
            torch.nn.init.constant_(layer.bias, 0.5)
    head = detector.model.model[-1]
    for branch in (*head.cv3, *getattr(head, "one2one_cv3", ())):
        torch.nn.init.normal_(branch[-1].weight, std=0.3)
        torch.nn.init.constant_(branch[-1].bias, -4)
    with torch.no_grad():
        detector.model.train()(torch.rand(8, 3, SIDE, SIDE) * 2 - 1)
    os.chdir(path.parent)
    Path(detector.export(format="onnx", imgsz=SIDE, simplify=False, **options)).rename(path)


def detr(path):
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()

    class Outputs(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, pixels):
            found = self.model(pixels)
            return found.logits, found.pred_boxes

    example = (torch.zeros(1, 3, 256, 256),)
    torch.onnx.export(Outputs().eval(), example, path, opset_version=18, output_names=["logits", "boxes"])


EXPORTS = {
    "yolov10n": lambda path: yolo(path, "yolov10n.yaml", nms=False),
    "yolo26n": lambda path: yolo(path, "yolo26n.yaml", nms=False),
    "yolo11n_nms": lambda path: yolo(path, "yolo11n.yaml", nms=True),
    "detr": detr,
}

if __name__ == "__main__":
    torch.manual_seed(0)
    EXPORTS[sys.argv[2]](Path(sys.argv[1], f"{sys.argv[2]}.onnx").absolute())
