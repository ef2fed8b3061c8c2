"""Targets. A new one is a module here, one in `converters/devices/`, and a line in this table.

Another package adds one through the `irforge.targets` entry point, named for the device.
"""

import importlib
from typing import TYPE_CHECKING, Any, Protocol, cast

from irforge import plugins

if TYPE_CHECKING:
    from irforge.steps.job import Job
    from irforge.steps.products import Artifact, Ir, Runner

_MODULES = {
    "CPU": "cpu",
    "MYRIAD": "myriad",
    "GPU": "gpu",
    "NPU": "npu",
    "HETERO": "composite",
    "MULTI": "composite",
    "AUTO": "composite",
    "ORT": "ort",
    "TIDL": "tidl",
    "HDDL": "archive",
    "FPGA": "archive",
}
COMBINABLE = ("CPU", "GPU", "NPU")
"""What HETERO, MULTI and AUTO can spread a model over."""


class Family(Protocol):
    """A module may also have `adopt(job, ir)`, for a source that is already its blob, and `REFUSED`, a table of
    options that users might expect, with the reason why each is absent."""

    Options: Any
    """A subclass of `irforge.manifest.schema.TargetOptions`."""
    SUFFIX: str
    PRECISIONS: tuple[str, ...]
    PORTABLE: bool
    """Whether the artifact is the same bytes on every machine."""

    def compile(self, job: "Job", ir: "Ir") -> "Artifact": ...

    def runner(self, job: "Job", ir: "Ir", artifact: "Artifact") -> "Runner": ...


def _added() -> dict[str, Any]:
    return {name.upper(): point for name, point in plugins.entry_points("targets").items()}


def exists(kind: str) -> bool:
    return kind in _MODULES or kind in _added()


def kinds() -> list[str]:
    return [*_MODULES, *_added()]


def family(kind: str) -> Family:
    module = importlib.import_module(f"{__name__}.{_MODULES[kind]}") if kind in _MODULES else _added()[kind].load()
    return cast(Family, module)


def suffix(kind: str) -> str:
    """Of the artifact's main file; empty where there is none."""
    return "" if kind in ("MULTI", "AUTO") else family(kind).SUFFIX
