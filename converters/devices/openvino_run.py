"""Measures a blob or an IR on a device of today's OpenVINO."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .. import streams
from ..ir import inference
from ..ir.api import ov, type_name
from ..protocol import Failure, Json
from ..scoring.measure import measure
from ..stepping import Stepper
from ..streams import Array, Chunk, Feed, Steps
from . import feeding, openvino_core

_FEW_STEPS = 64
"""Below this, starting more streams costs more than they save."""


class Session:
    def __init__(self, options: Json, throughput: bool) -> None:
        self._options, self._tensors = options, options["tensors"]
        self._core, self._settings = openvino_core.open_core(options)
        if throughput and options["device"] == "CPU" and not {"NUM_STREAMS", "PERFORMANCE_HINT"} & set(self._settings):
            self._settings["PERFORMANCE_HINT"] = "THROUGHPUT"
        self._lowered = options.get("lowered")
        self._shapes: list[Any] = []
        self._load({})

    def _load(self, shapes: dict[str, list[int]]) -> None:
        device = self._options["device"]
        if os.path.exists("in/model.blob"):
            self.compiled = openvino_core.import_blob(self._core, device, self._settings)
        else:
            model = inference.read(self._core)
            if shapes:
                model.reshape(shapes)
            model = model if self._lowered else openvino_core.prepared(model, self._options)
            self.compiled = self._core.compile_model(model, device, self._settings)
        if device.startswith("MULTI"):  # It would quietly leave out a device that cannot compile the model.
            running = {name.partition(".")[0] for name in openvino_core.execution_devices(self.compiled)}
            if idle := [name for name in openvino_core.members(device) if name.partition(".")[0] not in running]:
                raise Failure(f"{idle[0]} cannot run the model, so MULTI left it out. target={idle[0]} shows why.")
        self.request = self.compiled.create_infer_request()
        self._queue: Any = None
        self._inputs = [(t, inference.port_named(self.compiled.inputs, t["name"])) for t in self._tensors["inputs"]]
        self._outputs = [(t, inference.port_named(self.compiled.outputs, t["name"])) for t in self._tensors["outputs"]]
        self._types = [type_name(port) for port in self.compiled.inputs]

    def _order(self, tensor: Json, side: str) -> str | None:
        return feeding.logical_order(tensor, side) if self._lowered else None

    def _pack(self, arrays: Any) -> dict[int, Array]:
        packed = {index: feeding.pack(t, arrays[t["name"]], self._order(t, "inputs")) for t, index in self._inputs}
        return {index: streams.cast(array, self._types[index]) for index, array in packed.items()}

    def _unpack(self, tensor: Json, array: Array) -> Array:
        rounded = streams.cast(array, tensor["precision"]) if self._lowered else array
        return feeding.unpack(tensor, rounded, self._order(tensor, "outputs"))

    def _follow_shapes(self, feed: Feed) -> None:
        if self._options.get("reshape") and self._shapes != (shapes := [array.shape for array in feed.values()]):
            self._shapes = shapes
            self._load({name: list(array.shape) for name, array in feed.items()})

    def infer(self, feed: Feed) -> Feed:
        self._follow_shapes(feed)
        results = self.request.infer(self._pack(feed)).to_tuple()
        return {tensor["name"]: self._unpack(tensor, results[index]) for tensor, index in self._outputs}

    def run_async(self, chunk: Chunk) -> dict[str, Steps]:
        self._follow_shapes(chunk.feed(0))
        if self._queue is None:
            self._queue = ov.AsyncInferQueue(self.compiled, self._options.get("num_requests") or 0)
        results: list[Any] = [None] * chunk.meta["steps"]
        indices = [index for _, index in self._outputs]

        def collect(request: Any, step: int) -> None:
            results[step] = [request.get_output_tensor(index).data.copy() for index in indices]

        queue, packed = self._queue, self._pack(chunk.arrays)
        queue.set_callback(collect)
        for step in range(len(results)):
            queue.start_async({i: ov.Tensor(a[step, ...], shared_memory=a.ndim > 1) for i, a in packed.items()}, step)
        queue.wait_all()
        found: dict[str, Steps] = {}
        for place, (tensor, _) in enumerate(self._outputs):
            steps = streams.stack([result[place] for result in results])
            ragged = isinstance(steps, list)
            found[tensor["name"]] = (
                [self._unpack(tensor, a) for a in steps] if ragged else self._unpack(tensor, np.asarray(steps))
            )
        return found

    @property
    def requests(self) -> int:
        return len(self._queue) if self._queue is not None else 1


def _profile(request: Any) -> list[Json]:
    ran = (item for item in request.profiling_info if item.status == item.Status.EXECUTED)
    return [
        {
            "layer": i.node_name,
            "type": i.node_type,
            "kernel": i.exec_type,
            "microseconds": i.real_time.total_seconds() * 1e6,
        }
        for i in ran
    ]


def run(options: Json) -> Json:
    signature, notes = options["signature"], []
    use_async = options.get("async_mode")
    if use_async is None:
        use_async = bool(options.get("num_requests")) or options["steps"] > _FEW_STEPS
    if signature["states"]:
        if options.get("async_mode"):
            notes.append("Each step needs the state of the one before, so the model ran synchronously.")
        use_async = False
    session = Session(options, throughput=use_async)
    result = measure(session.infer, options, session.run_async if use_async else Stepper(session.infer, signature))
    if any(settings.get("PERF_COUNT") == "YES" for settings in options["settings"].values()):
        result["profile"] = _profile(session.request)
    if options.get("async_mode") and use_async:
        notes.append(f"Ran asynchronously with {session.requests} requests.")
    if options["device"].startswith(("AUTO", "MULTI")):
        notes.append(f"Ran on {', '.join(openvino_core.execution_devices(session.compiled))}.")
    return {**result, "notes": notes}
