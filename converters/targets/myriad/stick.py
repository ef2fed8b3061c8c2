"""Runs with OpenVINO 2021.4: a blob on a stick, or its lowered IR on the CPU plugin as a proxy."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from openvino.inference_engine import IECore

from ...contracts import Interface, Port, Ports, Unavailable, gist
from ...runtime import streams
from ...runtime.streams import Chunk, Feed, Steps
from .. import feeding, running
from . import mutex
from .contracts import MYRIAD_RUN, MyriadRun

_STICK_REQUESTS = 4
_REAPPEAR_SECONDS = 10


def _stick(core: Any, unit: str) -> str:
    """Return the plugin's name for the stick at a USB port. One that was just used takes a moment to come back."""
    deadline = time.monotonic() + _REAPPEAR_SECONDS
    while True:
        sticks = [name for name in core.available_devices if name.startswith("MYRIAD")]
        if matching := [name for name in sticks if name == "MYRIAD" or name.partition("-")[0] == unit]:
            return str(matching[0])
        if time.monotonic() > deadline:
            raise Unavailable(
                f"{unit} is attached, but the plugin cannot open it. Check the udev rules for vendor 03e7."
            )
        time.sleep(0.5)


def _halves(buffer: Any, tensor: Port) -> Any:
    """Return an FP16 buffer as floats, as this API shows it as 16-bit integers."""
    return buffer.view(np.float16) if tensor["precision"] == "FP16" and buffer.itemsize == 2 else buffer


class Session:
    def __init__(self, options: MyriadRun, tensors: Ports) -> None:
        self._tensors, self._core = tensors, IECore()
        self._proxy = options["device"] == "CPU"
        if self._proxy:
            network = self._core.read_network("in/model.xml", "in/model.bin")
            self._network = self._core.load_network(network, "CPU", {"ENFORCE_BF16": "NO", "CPU_BIND_THREAD": "NO"})
            return
        count = (options["num_requests"] or _STICK_REQUESTS) if options["async_mode"] else 1
        try:
            stick = _stick(self._core, options["unit"])
            mutex.share()
            self._network = self._core.import_network("in/model.blob", stick, options["settings"], count)
        except RuntimeError as error:
            raise Unavailable(f"The stick cannot load the blob: {gist(error, 2)}. Plug it in again.") from error

    def _order(self, tensor: Port, side: str) -> str | None:
        return feeding.logical_order(tensor, side) if self._proxy else None

    def _start(self, request: Any, feed: Feed) -> None:
        blobs = request.input_blobs
        for tensor in self._tensors["inputs"]:
            # This API lists dimensions as N, C, H, W whatever the memory order, so the buffer is filled flat.
            packed = feeding.pack(tensor, feed[tensor["name"]], self._order(tensor, "inputs"))
            _halves(blobs[tensor["name"]].buffer, tensor).reshape(-1)[:] = packed.reshape(-1)

    def _collect(self, request: Any) -> Feed:
        blobs, found = request.output_blobs, {}
        for tensor in self._tensors["outputs"]:
            buffer = _halves(blobs[tensor["name"]].buffer, tensor)
            shape = tensor["shape"] if -1 not in tensor["shape"] else list(buffer.shape)
            rounded = streams.cast(buffer, tensor["precision"])
            found[tensor["name"]] = feeding.from_flat(
                {**tensor, "shape": shape}, rounded, self._order(tensor, "outputs")
            )
        return found

    def infer(self, feed: Feed) -> Feed:
        request = self._network.requests[0]
        self._start(request, feed)
        request.infer()
        return self._collect(request)

    def run_async(self, chunk: Chunk) -> dict[str, Steps]:
        requests, results, count = self._network.requests, [], chunk.meta["steps"]
        for step in range(count + len(requests)):
            request = requests[step % len(requests)]
            if step >= len(requests):
                request.wait(-1)
                results.append(self._collect(request))
            if step < count:
                self._start(request, chunk.feed(step))
                request.async_infer()
        return streams.stack_steps(results)


def _load(options: MyriadRun, interface: Interface, timing: bool) -> running.Loaded:
    session = Session(options, interface["tensors"])
    use_async = options.get("async_mode") and not interface["signature"]["states"]
    return running.Loaded(session.infer, session.run_async if use_async else None)


run, timing = running.actions(MYRIAD_RUN, _load)
