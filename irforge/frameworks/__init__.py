"""Source frameworks. A new one is a module here, one in `converters/references/`, and a line in this table."""

from irforge.frameworks import caffe, kaldi, mxnet, onnx, ready, tensorflow, tflite
from irforge.frameworks.base import Framework

FRAMEWORKS: dict[str, Framework] = {
    "caffe": caffe,
    "tf": tensorflow,
    "mxnet": mxnet,
    "onnx": onnx,
    "kaldi": kaldi,
    "tflite": tflite,
    "ready": ready,
}

SOURCE_KEYS = {
    name: tuple(dict.fromkeys(key for keys in framework.KEYS for key in keys)) for name, framework in FRAMEWORKS.items()
}
