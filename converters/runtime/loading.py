"""Runs code that another package ships. It arrives as an input file, so it is part of the action's key."""

import importlib.util
import sys
from types import ModuleType


def load(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("irforge_plugin", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
