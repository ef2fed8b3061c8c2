"""Emulate the stages that open and close a loop. Each copies one part of some tensors, in or out, on every turn."""

from __future__ import annotations

import numpy as np

from ....runtime.streams import Array
from ..blob.stages import Stage
from .memory import Memory
from .toolkit import expect, inner

_MAX_TURNS = 1 << 16


def turns(start: Stage, memory: Memory) -> int:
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


def copy_parts(stage: Stage, memory: Memory, turn: int) -> None:
    dynamic = stage.parameters.iterations < 0
    for index, (source, target) in enumerate(zip(stage.inputs[dynamic:], stage.outputs)):
        assert source and target
        rule = stage.parameters.rules[dynamic + 4 * index :][:4]
        values, view = memory.read(source), memory.stored(target)
        if stage.kind == "LoopStart":
            np.copyto(view, _part(values, view, rule, turn))
        else:
            np.copyto(_part(view, values, rule, turn), values)
