"""Kernels are written with these functions.

A kernel takes its `Site` and an array for each input, and returns an array, or a tuple with one for each output. FP16
arrives as float32 and is rounded when it is stored; integers arrive as int64. Inputs are views of the device's memory,
so a kernel must not change them.

Each follows the compiler's serialisation and the reference of a layer test that Intel ran on devices. None may be
fitted to a model's expected output, as that would hide the compiler's faults. `arithmetic` is fitted to devices'.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Callable, NamedTuple, TypeVar

import numpy as np

from ....runtime.streams import Array
from ..blob.header import logical
from ..blob.stages import Buffer, Stage

T = TypeVar("T")
Function = Callable[..., Any]


class Kernel(NamedTuple):
    function: Function
    planar: bool = False
    """Whether arrays have the network's order of axes, such as NCHW, and not that of memory, outermost first."""
    moves: bool = False
    """Whether it only picks among its inputs' values. The result then needs no rounding, and may be a view."""
    weighted: bool = False
    """Whether constants arrive as they are stored, for `Site.prepared`, which saves widening the weights twice."""
    sizes_itself: bool = False
    """Whether it decides the shape of a dynamic output, which is otherwise known before the stage runs."""


KERNELS: dict[str, Kernel] = {}


def kernel(*kinds: str, **traits: bool) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        KERNELS.update(dict.fromkeys(kinds, Kernel(function, **traits)))
        return function

    return register


class Site:
    """A site is a stage, as its kernel sees it."""

    def __init__(self, stage: Stage, planar: bool, shared: dict[Any, Any], rounding: bool) -> None:
        self.stage, self.rounding = stage, rounding
        self.p = stage.parameters
        self.shape: tuple[int, ...] = ()
        """The shape of the first output, in the order that the kernel's arrays have."""
        self.sum_peaks: Array = np.zeros(0)
        """For each channel, the largest sum that the accelerator held before its final scale, in the latest run."""
        self.peak: float | None = None
        """The largest magnitude before rounding, if the kernel rounds its own result."""
        self._planar, self._shared = planar, shared
        self._constant = all(not buffer or buffer.at.place == "constants" for buffer in stage.inputs[1:])
        self._plan: tuple[tuple[int, ...] | None, Any] = None, None

    def order(self, buffer: Buffer) -> str:
        return logical(buffer.axes) if self._planar else buffer.axes

    @cached_property
    def axes(self) -> str:
        """The axes of the first input."""
        assert self.stage.inputs[0]
        return self.order(self.stage.inputs[0])

    @property
    def interleaved(self) -> bool:
        """Tell whether the first input has its channels innermost in memory."""
        assert self.stage.inputs[0]
        return self.stage.inputs[0].axes.endswith("C")

    def prepared(self, make: Callable[[], T], *variant: Any) -> T:
        """Return what `make` derives from the inputs after the first. A layer's tiles share it, for constants."""
        if not self._constant:
            return make()
        if (key := (self.stage.kind, self.stage.inputs[1:], variant)) not in self._shared:
            self._shared[key] = make()
        derived: T = self._shared[key]
        return derived

    def planned(self, make: Callable[[], T]) -> T:
        """Do as `prepared` does for this stage alone, which is quicker to look up."""
        if not self._constant or self._plan[0] != self.shape:
            self._plan = self.shape, make()
        plan: T = self._plan[1]
        return plan


def expect(condition: Any, what: str) -> None:
    """Refuse parameters that no compiler writes, and that would otherwise cost unbounded time or memory."""
    if not condition:
        raise ValueError(what)


def expect_size(site: Site, count: float) -> None:
    expect(count == math.prod(site.shape), "its output has another size")


def inner(array: Array, index: int) -> int:
    """Return numpy's axis for one that the blob counts from the innermost."""
    expect(0 <= index < array.ndim, "it names an axis that its tensor lacks")
    return array.ndim - 1 - index


def sizes(axes: str, shape: Sequence[int]) -> tuple[int, ...]:
    expect(set(axes) <= set("NCHW"), f"it has a tensor with the axes {axes}")
    return tuple(shape[axes.index(axis)] if axis in axes else 1 for axis in "NCHW")


def nchw(site: Site, array: Array) -> Array:
    """Return a planar kernel's first input, with an axis of one for each that it lacks."""
    return array if site.axes == "NCHW" else array.reshape(sizes(site.axes, array.shape))


def output_nchw(site: Site) -> tuple[int, ...]:
    assert site.stage.outputs[0]
    return sizes(site.order(site.stage.outputs[0]), site.shape)


def by_channel(site: Site, array: Array, values: Array) -> Array:
    """Shape one value for each channel of the first input to broadcast. Any that the buffer lacks is NaN."""
    axis = site.axes.index("C")
    column = values.reshape(-1)[: array.shape[axis]]
    if missing := array.shape[axis] - len(column):
        column = np.concatenate([column, np.full(missing, np.nan, np.float32)])
    return column.reshape([-1 if index == axis else 1 for index in range(array.ndim)])


def rounded(values: Array) -> Array:
    """Round halves away from zero, as C does."""
    return np.asarray(np.trunc(values + np.copysign(np.float32(0.5), values)))
