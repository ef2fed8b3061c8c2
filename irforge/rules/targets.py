"""Targets. A new one is a module here, one in `converters/devices/`, and a line in this table.

Another package adds one through the `irforge.targets` entry point, named for the device.
"""

import functools
import importlib
from typing import Any

from irforge.base import entry_points
from irforge.rules.family import Family

MODULES = {
    "CPU": "openvino.cpu",
    "MYRIAD": "myriad.family",
    "GPU": "openvino.gpu",
    "NPU": "openvino.npu",
    "HETERO": "openvino.composite",
    "MULTI": "openvino.composite",
    "AUTO": "openvino.composite",
    "ORT": "ort",
    "TIDL": "tidl",
    "HDDL": "myriad.sdk",
    "FPGA": "myriad.sdk",
}


def added() -> dict[str, Any]:
    return {name.upper(): point for name, point in entry_points.named("targets").items()}


def kinds() -> list[str]:
    return [*MODULES, *added()]


@functools.cache
def family(kind: str) -> Family:
    if kind not in MODULES:
        from irforge.rules.plugins import load

        return load(added()[kind])
    found: Family = importlib.import_module(f"irforge.targets.{MODULES[kind]}").FAMILY
    return found


def find(kind: str) -> Family | None:
    return family(kind) if kind in MODULES or kind in added() else None


@functools.cache
def provider(kind: str) -> str | None:
    """The package that adds a kind, with its version."""
    package = None if kind in MODULES else added()[kind].dist
    return f"{package.name} {package.version}" if package else None


def suffix(kind: str) -> str:
    """Of the artifact's main file; empty where there is none."""
    return "" if kind in ("MULTI", "AUTO") else family(kind).suffix
