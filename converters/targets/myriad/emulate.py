"""Runs a MYRIAD blob in the emulator, and notes where its values pass what FP16 holds."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import cast

import numpy as np

from ...contracts import Inferred, Interface, Nothing, Port, Ports
from ...runtime import streams
from ...runtime.stepping import Stepper
from ...runtime.streams import Array, Chunk, Feed, Steps
from ...validate.data.narrowing import LEVELS
from .. import feeding
from .blob import stages
from .contracts import EMULATE, EMULATE_UNROUNDED, Emulated, Grain, StageOverflow
from .emulator import half
from .emulator.machine import Emulator, Overflow, Watcher
from .failures import NotABlob, NotCovered

_TIMED_RUNS = 15


class Session:
    """Feeds the blob as an application would, by what its sidecar says of types and memory orders."""

    def __init__(self, tensors: Ports, file: str = "model.blob", *, rounding: bool = True) -> None:
        self._tensors = tensors
        # The emulator rounds to FP16 several times faster than a cast does.
        self._inputs: list[Port] = [
            {**t, "precision": "FP32"} if t["precision"] == "FP16" else t for t in tensors["inputs"]
        ]
        self.emulator = Emulator(stages.read(Path("in", file).read_bytes()), rounding=rounding)

    def infer(self, feed: Feed, watch: Watcher | None = None) -> Feed:
        packed = {t["name"]: feeding.pack(t, feed[t["name"]]) for t in self._inputs}
        results, found = self.emulator.run(packed, watch), {}
        for tensor in self._tensors["outputs"]:
            values = results[tensor["name"]]
            dynamic = -1 in tensor["shape"] or values.size != np.prod(tensor["shape"])
            found[tensor["name"]] = feeding.unpack(tensor, values) if dynamic else feeding.from_flat(tensor, values)
        return found


class _Recorder:
    """Runs the data, and keeps the sample on which each stage overflows most."""

    def __init__(self, options: Interface) -> None:
        self._tensors = options["tensors"]
        self.session = Session(self._tensors)
        self._exact: Session | None = None
        self.overflows: dict[tuple[int, bool], StageOverflow] = {}
        self.seconds: list[float] = []
        self._floats = [t["name"] for t in options["tensors"]["inputs"] if t["precision"] == "FP16"]
        self._left = options["signature"]["context"][0]
        self._stepper = Stepper(self._infer, options["signature"])
        self._chunk = Chunk({"steps": 0}, {})

    def _infer(self, feed: Feed) -> Feed:
        start = time.perf_counter()
        results = self.session.infer(feed)
        if len(self.seconds) < _TIMED_RUNS:
            self.seconds.append(time.perf_counter() - start)
        found: list[Overflow] = []
        if overflows := self.session.emulator.overflows:
            # All that follows an overflow is infinite. In FP32 the later layers show how large they really are.
            self._exact = self._exact or Session(self._tensors, rounding=False)
            self._exact.infer(feed)
            found = list(self._exact.emulator.overflows or overflows)
        for name in self._floats:
            if (peak := half.peak(feed[name])) >= half.OVERFLOWS:
                found.append(Overflow(-1, False, name, peak, False))
        for stage, beside, kind, peak, inside in found:
            worst = self.overflows.get((stage, beside))
            if not worst or (not inside, peak) > (not worst["inside"], worst["peak"]):
                sample = self._chunk.sample_id(max(len(self._stepper.fed) - 1 - self._left, 0))
                self.overflows[stage, beside] = StageOverflow(
                    stage=stage, beside=beside, kind=kind, peak=peak, inside=inside, sample=sample
                )
        return results

    def __call__(self, chunk: Chunk) -> dict[str, Steps]:
        self._chunk = chunk
        return self._stepper(chunk)


@EMULATE.serve
def run(request: Nothing) -> Emulated:
    """Emulate the blob, and time it too. That time says nothing of a device, so it has no action of its own."""
    try:
        recorder = _Recorder(cast(Interface, request))
        streams.write_all("outputs", recorder)
    except NotCovered as missing:
        return {"not_covered": missing.what}
    except NotABlob:  # A plug-in has packed the blob into a format of its own.
        return {"not_covered": "this artifact, which is no plain MYRIAD blob"}
    emulator = recorder.session.emulator
    return {
        "latency_ms": round(statistics.median(recorder.seconds[1:] or recorder.seconds) * 1000, 4),
        "overflows": [recorder.overflows[key] for key in sorted(recorder.overflows)],
        "ranges": {"value": max(emulator.peaks, default=0), "sum": max(emulator.sum_peaks, default=0)},
    }


def _level(picture: Array) -> float:
    """Return 1 for whole pixels, and else a 255th of their spread, up to 1. A few wild pixels count for nothing."""
    low, high = np.quantile(picture, (0.02, 0.98))
    whole = high - low >= LEVELS and np.array_equal(picture, np.rint(picture))
    return 1.0 if whole else min(float(high - low) / 255, 1)


@EMULATE_UNROUNDED.serve
def unrounded(request: Grain) -> Inferred:
    options, random = cast(Interface, request), np.random.RandomState(request["seed"])
    session = Session(options["tensors"], rounding=False)

    def infer(feed: Feed) -> Feed:
        noise = {name: _level(feed[name]) * random.choice((-1, 1), feed[name].shape) for name in request["pictures"]}
        return session.infer(feed | {name: feed[name] + grain for name, grain in noise.items()})

    try:
        streams.write_all("outputs", Stepper(infer, options["signature"]))
    except NotCovered as missing:
        return {"not_covered": missing.what}
    return {}
