"""Running any artifact."""

from __future__ import annotations

from typing import Any, TypedDict

from .core import Contract, Noted, NotRequired
from .tensors import Ports, Signed


class Estimate(TypedDict):
    """The time of one inference on a device, in milliseconds."""

    ms: float
    low: float
    high: float
    unlike: list[str]
    """How the blob differs from all that were fitted, so that the range may not hold."""


class Interface(Signed):
    """Validation adds this to the request of every action that runs an artifact."""

    tensors: Ports


class Inferred(Noted, total=False):
    """The result of running an artifact, whose outputs are in outputs.stream. Only an emulator gives these fields."""

    not_covered: str
    """What the emulator lacks, if it could not run the artifact."""
    overflows: list[Any]
    """The places at which values passed FP16's range, in the target's own terms."""
    latency_ms: float


class LayerTime(TypedDict):
    layer: str
    type: str
    kernel: str
    microseconds: float


class Timed(TypedDict):
    latency_ms: float | None
    profile: list[LayerTime]
    spread_ms: NotRequired[list[float]]
    """The first and the third quartile."""


TIME = Contract("devices:timing", Interface, Timed)
"""Every module that runs an artifact serves this too, with the same request."""


class Requests(TypedDict, total=False):
    async_mode: bool | None
    num_requests: int | None


class OnUnit(TypedDict, total=False):
    unit: str
    """The engine adds the one that it has claimed."""


class WithFolders(TypedDict, total=False):
    folders: dict[str, str]
    """The engine adds the action's `folders`."""


PLUGIN: Contract[dict[str, Any], dict[str, Any]] = Contract("targets.plugin.action", dict, dict, "makes a model")
PLUGIN_RUN: Contract[dict[str, Any], Inferred] = Contract("targets.plugin.run", dict, Inferred)
