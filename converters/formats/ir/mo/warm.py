"""Does once in a worker what each conversion that it forks would repeat. None of it touches a model."""

import functools
import importlib

from ...mxnet import lazy_import
from . import convert, tuning

__all__ = ["caffe", "common", "convert", "kaldi", "mxnet"]


def common() -> None:
    if tuning.applies():
        tuning.tune_common()


def _python_front_end(framework: str) -> None:
    if framework == "mxnet":
        lazy_import.load()
    if tuning.applies():
        tuning.load_front_end(framework)
    if framework == "caffe":
        importlib.import_module("google.protobuf.text_format")


caffe = functools.partial(_python_front_end, "caffe")
mxnet = functools.partial(_python_front_end, "mxnet")
kaldi = functools.partial(_python_front_end, "kaldi")
