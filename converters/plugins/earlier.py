"""The modules of `converters` that plug-ins for irforge 0.1 import, under the names that they had."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Callable, Literal

import numpy as np

from ..contracts import NARROW, PluginSaid, Ports
from ..devices import running
from ..runtime import stepping, streams
from ..runtime.streams import Chunk, Steps
from ..scoring import predict, score


class Failure(Exception):
    kind: Literal["failed", "unreadable", "unavailable"] = "failed"

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key

    def said(self) -> PluginSaid:
        return PluginSaid(str(self), self.key, self.kind)


class Unreadable(Failure):
    kind = "unreadable"


class Unavailable(Failure):
    kind = "unavailable"


def gist(error: BaseException | str, lines: int = 6) -> str:
    return "\n".join(str(error).strip().splitlines()[:lines])


def _as_taken(chunk: Chunk, tensors: Ports) -> Chunk:
    """These plug-ins leave it to irforge to round the data for an integer input."""
    ports = (port for port in tensors["inputs"] if port["precision"] in NARROW and port["name"] in chunk.arrays)
    rounded = {port["name"]: streams.cast(np.asarray(chunk.arrays[port["name"]]), port["precision"]) for port in ports}
    return chunk._replace(arrays={**chunk.arrays, **rounded})


def measure(infer: stepping.Infer, options: Any, run_chunk: Callable[[Chunk], dict[str, Steps]] | None = None) -> Any:
    """Infers, scores and times in one action."""
    run = run_chunk or stepping.Stepper(infer, options["signature"])
    runs = ((chunk, run(_as_taken(chunk, options["tensors"]))) for chunk in streams.read("inputs"))
    if "top_k" in options:
        return predict.predictions(options, runs)
    measured = score.measurement(options, runs)
    first = _as_taken(next(streams.read("inputs")), options["tensors"]).feed(0)
    return {**measured, "latency_ms": running.latency(infer, first)}


def _module(**names: Any) -> ModuleType:
    module = ModuleType(__name__)
    vars(module).update(names)
    return module


def install() -> None:
    protocol = _module(Json=dict, Failure=Failure, Unreadable=Unreadable, Unavailable=Unavailable, gist=gist)
    modules = {
        "streams": streams,
        "stepping": stepping,
        "protocol": protocol,
        "scoring.measure": _module(measure=measure),
    }
    for name, module in modules.items():
        whole = f"converters.{name}"
        sys.modules[whole] = module
        parent, _, own = whole.rpartition(".")
        setattr(sys.modules[parent], own, module)
