"""What a worker does once, so that each conversion that it forks need not."""

from __future__ import annotations

import importlib

from . import convert, tuning

__all__ = ["caffe", "common", "convert", "kaldi", "mxnet", "onnx", "tf", "tflite"]


def common() -> None:
    tuning.skip_probes()


def _python_front_end(framework: str) -> None:
    importlib.import_module(f"openvino.tools.mo.front.{framework}.register_custom_ops")


def caffe() -> None:
    _python_front_end("caffe")


def mxnet() -> None:
    _python_front_end("mxnet")


def kaldi() -> None:
    _python_front_end("kaldi")


def onnx() -> None:
    pass


tf = tflite = onnx
