"""Source frameworks. A new one is a module here, one in `converters/references/`, and a line in this table."""

import importlib

from irforge.rules.frameworks.base import Framework

_MODULES = {
    "caffe": "caffe",
    "tf": "tensorflow",
    "mxnet": "mxnet",
    "onnx": "onnx",
    "kaldi": "kaldi",
    "tflite": "tflite",
    "ready": "ready",
}

FRAMEWORKS: dict[str, Framework] = {
    name: importlib.import_module(f"{__name__}.{module}").FRAMEWORK for name, module in _MODULES.items()
}
