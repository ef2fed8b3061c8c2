"""Bind one stage to its kernel and its memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....runtime.streams import DTYPES, Array
from ..blob.stages import Buffer, Stage
from ..failures import BlobDamaged
from . import half
from .memory import Memory
from .toolkit import KERNELS, Site

# What numpy and the kernels raise when a stage's parameters do not fit its buffers.
MISFITS = (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, AssertionError, MemoryError)


def misfit(stage: Stage, error: Exception) -> Exception:
    return BlobDamaged(f"stage {stage.number} ({stage.kind}) does not fit its buffers ({str(error)[:120].strip()})")


class Step:
    def __init__(self, stage: Stage, memory: Memory, shared: dict[Any, Any], rounding: bool) -> None:
        self.stage = stage
        self.peak = 0.0
        """The largest finite magnitude that the latest run computed, before rounding."""
        self._kernel, self._memory, self._rounding = KERNELS[stage.kind], memory, rounding
        self.site = Site(stage, self._kernel.planar, shared, rounding)
        self._dynamic = any(buffer and buffer.shape is None for buffer in (*stage.inputs, *stage.outputs))
        self._inputs: list[Array | None] | None = None
        self._outputs: list[Array | None] = []

    def _turned(self, buffer: Buffer, array: Array) -> Array:
        order = self.site.order(buffer)
        return array if order == buffer.axes else array.transpose([buffer.axes.index(axis) for axis in order])

    def _bind(self) -> list[Array | None]:
        read = self._memory.stored if self._kernel.weighted else self._memory.read
        first, *rest = self.stage.inputs or (None,)
        inputs = [first and self._turned(first, self._memory.read(first))]
        inputs += [buffer and self._turned(buffer, read(buffer)) for buffer in rest]
        sized = (None if b and b.shape is None and self._kernel.sizes_itself else b for b in self.stage.outputs)
        self._outputs = [buffer and self._turned(buffer, self._memory.stored(buffer)) for buffer in sized]
        self.site.shape = self._outputs[0].shape if self._outputs and self._outputs[0] is not None else ()
        return inputs[: len(self.stage.inputs)]

    def _store(self, buffer: Buffer, view: Array | None, result: Array) -> None:
        if view is None:
            view = self._memory.stored(buffer, result.shape)
        if result.shape != view.shape:
            result = result.reshape(view.shape) if result.size == view.size else np.broadcast_to(result, view.shape)
        if self._kernel.moves:
            np.copyto(view, result, "unsafe")
        elif buffer.type != "FP16":
            np.copyto(view, result.astype(DTYPES[buffer.type]), "unsafe")
        else:
            self._store_halves(view, result)

    def _store_halves(self, view: Array, result: Array) -> None:
        largest = half.peak(result) if self.site.peak is None else self.site.peak
        self.peak = max(self.peak, largest)
        if self._rounding and self.site.peak is None:
            borrowed = any(array is not None and np.may_share_memory(result, array) for array in self._inputs or ())
            half.round_into(np.require(result.copy() if borrowed else result, np.float32, ["C", "W"]), largest, view)
        else:
            view[...] = result

    def _operands(self, inputs: list[Array | None]) -> list[Array | None]:
        """Without rounding, kernels compute in FP64. What they store is then the same on every processor."""
        if self._rounding or self._kernel.moves:
            return inputs
        return [
            array.astype(np.float64) if array is not None and array.dtype == np.float32 else array for array in inputs
        ]

    def __call__(self) -> None:
        try:
            if self._dynamic or self._inputs is None:
                self._inputs = self._bind()
            self.peak = 0.0
            results = self._kernel.function(self.site, *self._operands(self._inputs))
            for buffer, view, result in zip(
                self.stage.outputs, self._outputs, results if isinstance(results, tuple) else (results,)
            ):
                if buffer:
                    self._store(buffer, view, np.asarray(result))
        except MISFITS as error:
            raise misfit(self.stage, error) from error
