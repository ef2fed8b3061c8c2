"""Imports Accuracy Checker, whose last release is older than this OpenVINO and this numpy."""

import importlib
import importlib.util
import math
import os
import sys
import types
from typing import Any

import numpy as np
import openvino

PACKAGE = "openvino.tools.accuracy_checker"

if os.path.isdir("in/packages"):
    sys.path.append(os.path.abspath("in/packages"))
if not importlib.util.find_spec("openvino.runtime"):
    sys.modules["openvino.runtime"] = openvino
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
for name, heir in {"trapz": getattr(np, "trapezoid", None), "math": math, "Infinity": math.inf}.items():
    vars(np).setdefault(name, heir)

# The add-on's folder comes after OpenVINO's on the path, and holds only a part of that package.
_tools = importlib.import_module("openvino.tools")
_tools.__path__ = [*_tools.__path__, *(os.path.join(folder, "openvino", "tools") for folder in sys.path)]


class _Deferred(types.ModuleType):
    """Stands for a package that few components use. This saves a quarter of the CPU time of a small cold build."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *values, **named: getattr(importlib.import_module(self.__name__), name)(*values, **named)


def _module(name: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{name}")


# Its launchers import every framework that is installed. None of them runs here.
_SLOW = ("scipy.signal", "scipy.stats", "scipy.optimize", "sklearn.metrics", "nibabel")
_HELD: dict[str, Any] = {name: _Deferred(name) for name in _SLOW}
_HELD = {name: stand_in for name, stand_in in (_HELD | {"onnxruntime": None}).items() if name not in sys.modules}
sys.modules.update(_HELD)
adapters = _module("adapters")
config = _module("config")
converters = _module("annotation_converters")
dataset = _module("dataset")
dependency = _module("dependency")
evaluators = _module("evaluators")
launcher = _module("launcher")
metrics = _module("metrics")
openvino_launcher = _module("launcher.openvino_launcher")
postprocessor = _module("postprocessor")
preprocessor = _module("preprocessor")
readers = _module("data_readers")
utils = _module("utils")
for name in _HELD:
    del sys.modules[name]
