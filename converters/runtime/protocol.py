"""How an action reports back: `result.json` holds its data or its failure."""

from __future__ import annotations

import importlib
import json
import os
import sys
import sysconfig
import traceback
from typing import Any

from ..contracts import Bug, Failure, MissingPackage, OutOfMemory, PluginFailed, SystemRefused, ToolFailed

_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_LOWERING = _OURS + "lowering"
_PLUGINS = ("plugin.py", "adapter.py")


def _is_plumbing(path: str) -> bool:
    """numpy and the standard library, which fail only as their caller makes them."""
    standard = path.startswith((sysconfig.get_path("stdlib"), "<")) and "-packages" not in path
    return standard or "numpy" in path.split(os.sep)


def failure_of(error: Exception) -> Failure:
    """Tells by an exception's type and frames whose it is: a vendor's, a plug-in's or irforge's own."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("converters"):
        return MissingPackage(str(error.name))
    if isinstance(error, MemoryError):
        return OutOfMemory()
    paths = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    raiser = next((path for path in reversed(paths) if not _is_plumbing(path)), _OURS)
    described = f"{type(error).__name__}: {error}"
    if os.path.dirname(raiser) == os.path.abspath("in") and os.path.basename(raiser) in _PLUGINS:
        return PluginFailed(described)
    # Native code leaves no frame. OpenVINO's raises RuntimeError, which irforge never does, and the others' own types.
    defined_in = getattr(sys.modules.get(type(error).__module__), "__file__", None)
    plain = type(error).__module__ == "builtins" or (defined_in and _is_plumbing(defined_in))
    # Lowering builds graphs with OpenVINO, which refuses only what it was given wrongly.
    building = any(path.startswith(_LOWERING) for path in [own for own in paths if own.startswith(_OURS)][-1:])
    if not building and (type(error) is RuntimeError or not plain or not raiser.startswith(_OURS)):
        return ToolFailed(str(error) or type(error).__name__)
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return SystemRefused(error.strerror or str(error))
    return Bug(described)


def perform(kind: str, request: Any) -> None:
    module, _, function = kind.partition(":")
    try:
        data = getattr(importlib.import_module(f"..{module}", __package__), function or "run")(request)
        text = json.dumps({"data": data}, allow_nan=False)
    except Exception as error:
        traceback.print_exc()
        text = json.dumps({"failure": failure_of(error).told()}, default=str)
    with open("result.json", "w", encoding="utf-8") as file:
        file.write(text)
