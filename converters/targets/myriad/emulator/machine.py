"""Run a blob's stages in order, over a model of the device's memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

import numpy as np

from ....runtime.streams import DTYPES, Array, Feed
from ..blob import firmware
from ..blob.header import SHAPE_SUFFIX, Port, logical
from ..blob.stages import Blob, Stage
from ..failures import BlobDamaged, NotCovered
from . import accelerator, elementwise, half, movement, normalisation, products, resize, special, windows
from .memory import Memory
from .step import MISFITS, Step, misfit
from .toolkit import KERNELS, expect, inner

_REGISTER_KERNELS = (accelerator, elementwise, movement, normalisation, products, resize, special, windows)
_LOOPS = ("LoopStart", "LoopEnd")

Watcher = Callable[[Stage], None]


class Overflow(NamedTuple):
    stage: int
    beside: bool
    """Whether it is in the stage that the shaves run beside this one."""
    kind: str
    peak: float
    inside: bool
    """Whether only the accelerator's sum before the final scale overflows, and the stage's own result fits."""


def _check_covered(blob: Blob) -> None:
    missing = {
        stage.kind if stage.kind not in KERNELS else f"{stage.kind} as another compiler wrote it"
        for stage in blob.every_stage()
        if stage.parameters is None or (stage.kind not in KERNELS and stage.kind not in _LOOPS)
    }
    if blob.header.batch > 1 and any(stage.kind == "DetectionOutput" for stage in blob.stages):
        missing.add("DetectionOutput over the blob's own batch")
    if missing:
        raise NotCovered(", ".join(sorted(missing)))


_MAX_TURNS = 1 << 16


def _turns(start: Stage, memory: Memory) -> int:
    count = start.parameters.iterations
    if count < 0:  # As many as a dynamic tensor has along an axis.
        assert start.inputs[0]
        count = memory.shape(start.inputs[0])[::-1][start.parameters.rules[0]]
    expect(count <= _MAX_TURNS, f"it has {count:,} turns")
    return int(count)


def _part(whole: Array, like: Array, rule: tuple[int, ...], turn: int) -> Array:
    index, start, stride, _ = rule
    axis = inner(whole, index)
    start += whole.shape[axis] + 1 if start < 0 else 0
    first = start + stride * (turn if stride > 0 else turn + 1)
    expect(0 <= first <= whole.shape[axis] - like.shape[axis], "it has more turns than its tensor has parts")
    return whole[(slice(None),) * axis + (slice(first, first + like.shape[axis]),)]


def _copy_parts(stage: Stage, memory: Memory, turn: int) -> None:
    """Copy one turn's part of some tensors, in at a loop's start or out at its end."""
    dynamic = stage.parameters.iterations < 0
    for index, (source, target) in enumerate(zip(stage.inputs[dynamic:], stage.outputs)):
        assert source and target
        rule = stage.parameters.rules[dynamic + 4 * index :][:4]
        values, view = memory.read(source), memory.stored(target)
        if stage.kind == "LoopStart":
            np.copyto(view, _part(values, view, rule, turn))
        else:
            np.copyto(_part(view, values, rule, turn), values)


class Emulator:
    """An emulator raises BadBlob for a blob that no device could run, and NotCovered for one that this cannot.

    Without `rounding`, inputs and results stay in FP32 and products are whole. That is no device's arithmetic: it shows
    how large the values really are, and tells rounding from a fault of the compiler.
    """

    def __init__(self, blob: Blob, *, rounding: bool = True) -> None:
        if problem := firmware.problem(blob):
            raise problem
        _check_covered(blob)
        self.blob, self.memory, self._rounding = blob, Memory(blob), rounding
        self.peaks = [0.0] * len(blob.stages)
        """The largest magnitude that each stage has computed, over all runs."""
        self.sum_peaks = [0.0] * len(blob.stages)
        """The largest sum that each stage of the accelerator has held before its final scale."""
        self.channel_peaks: dict[int, Array] = {}
        """The largest such sum of each channel, for each stage of the accelerator that has weights."""
        self.overflows: list[Overflow] = []
        """The overflows of the latest run, in the order of the stages."""
        shared: dict[Any, Any] = {}
        self._steps = [
            [
                Step(part, self.memory, shared, rounding)
                for part in (stage, stage.beside)
                if part and part.kind in KERNELS
            ]
            for stage in blob.stages
        ]

    def _perform(self, number: int) -> None:
        for step in self._steps[number]:
            step()
            peak, inside = step.peak, float(step.site.sum_peaks.max(initial=0))
            self.peaks[number] = max(self.peaks[number], peak)
            self.sum_peaks[number] = max(self.sum_peaks[number], inside)
            if inside:
                self.channel_peaks[number] = np.maximum(self.channel_peaks.get(number, 0), step.site.sum_peaks)
            if max(peak, inside) >= half.OVERFLOWS:
                fits = peak < half.OVERFLOWS
                beside = step.stage is not self.blob.stages[number]
                self.overflows.append(Overflow(number, beside, step.stage.kind, inside if fits else peak, fits))

    def _loop(self, start: Stage, watch: Watcher | None) -> int:
        """Run a loop, and return the number of the stage after it."""
        last = start.number + start.parameters.stages - 1
        stages = self.blob.stages
        if not start.number < last < len(stages) or stages[last].kind != "LoopEnd":
            raise BlobDamaged(f"the loop at stage {start.number} has no end")
        try:
            for turn in range(_turns(start, self.memory)):
                _copy_parts(start, self.memory, turn)
                self._run_stages(start.number + 1, last, None, inside_loop=True)
                _copy_parts(stages[last], self.memory, turn)
        except MISFITS as error:
            raise misfit(start, error) from error
        if watch:
            watch(stages[last])
        return int(last + 1)

    def _run_stages(self, number: int, stop: int, watch: Watcher | None, inside_loop: bool = False) -> None:
        while number < stop:
            stage = self.blob.stages[number]
            if stage.kind == "LoopStart" and not inside_loop:
                number = self._loop(stage, watch)
                continue
            if stage.kind in _LOOPS:
                raise BlobDamaged(f"stage {number} opens or closes a loop where it cannot")
            self._perform(number)
            if watch:
                watch(stage)
            number += 1

    def _fill(self, port: Port, values: Array) -> None:
        view = self.memory.port("input", port)
        if port.type == "FP16" and values.dtype == np.float32:
            view[...] = values
            if self._rounding:
                half.round_into(view, half.peak(view), view)
        else:
            view[...] = values.astype(DTYPES[port.type])

    def _outputs(self) -> Feed:
        ports = {port.name: port for port in self.blob.header.outputs}
        outputs = {}
        for name, port in ports.items():
            if name.endswith(SHAPE_SUFFIX):
                continue
            values = self.memory.port("output", port)
            if companion := ports.get(name + SHAPE_SUFFIX):
                shape = dict(zip(logical(port.axes), self.memory.port("output", companion).reshape(-1).tolist()))
                if not all(0 <= shape.get(axis, -1) <= most for axis, most in zip(port.axes, port.shape)):
                    raise BlobDamaged(f"it gives its output {name!r} the shape {list(shape.values())}")
                values = values[tuple(slice(int(shape[axis])) for axis in port.axes)]
            outputs[name] = values.astype(np.float32 if port.type == "FP16" else DTYPES[port.type])
        return outputs

    def run(self, feed: Mapping[str, Array], watch: Watcher | None = None) -> Feed:
        """Take each input as the device does: in its type, and in its memory order. Outputs are in theirs.

        FP16 outputs come as float32. `watch` is called after each stage, and once for a whole loop.
        """
        header, items = self.blob.header, []
        self.overflows = []
        with np.errstate(all="ignore"):
            for item in range(header.batch):
                for port in header.inputs:
                    if port.name.endswith(SHAPE_SUFFIX):
                        raise NotCovered("inputs of dynamic shape")
                    self._fill(port, np.asarray(feed[port.name]).reshape(header.batch, *port.shape)[item])
                self._run_stages(0, len(self.blob.stages), watch)
                items.append(self._outputs())
        return (
            items[0] if len(items) == 1 else {name: np.concatenate([item[name] for item in items]) for name in items[0]}
        )
