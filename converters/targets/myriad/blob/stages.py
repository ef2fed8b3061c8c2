"""Read the stages of a version 6.0 blob, and checks that each stays inside the memory that the blob declares."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..failures import BadBlob, BlobDamaged
from . import kinds
from .header import PLACES, WIDTHS, Bytes, Cursor, Header, read_header

_BORDER = 0x7F83FF19
_SMALLEST_STAGE = 24
CMX_SLICE = 128 << 10
CMX_SLICES = 19
"""The slices that a blob may use. Of a MYRIAD X's twenty, one is the firmware's."""

OPERATIONS = {0: "HwConvolution", 1: "HwConvolutionPool", 2: "HwFullyConnected", 4: "HwPooling"}


class Address(NamedTuple):
    place: str
    offset: int
    step: int = 0
    """Bytes from one item of the blob's batch to the next, for inputs and outputs."""


class Buffer(NamedTuple):
    """A buffer is a strided view of memory. Concat, split and reshape are no stages, but views of the same bytes."""

    type: str
    axes: str
    """A letter for each axis, outermost in memory first, like `shape` and `strides`."""
    shape: tuple[int, ...] | None
    """The sizes, or None if the blob computes them and keeps them at `shape_at`, innermost first."""
    strides: tuple[int, ...]
    at: Address
    shape_at: Address

    def size(self, axis: str) -> int:
        """Return the size along an axis, or 1 if the buffer lacks it or the blob computes it."""
        return self.shape[self.axes.index(axis)] if self.shape and axis in self.axes else 1

    def extent(self, shape: tuple[int, ...]) -> int:
        """Count the bytes from its first to its last."""
        inner = sum((size - 1) * stride for size, stride in zip(shape, self.strides))
        return inner + WIDTHS[self.type] if all(shape) else 0


class Stage(NamedTuple):
    number: int
    """Its place in the order of execution, from 0."""
    kind: str
    unit: str
    parameters: Any
    """A namespace of what `kinds.KINDS` lists. None for a kind that is not read."""
    inputs: tuple[Buffer | None, ...]
    outputs: tuple[Buffer | None, ...]
    """The buffers that it writes. Here and in `inputs`, None stands for one that the stage leaves out."""
    beside: Stage | None = None
    """A stage that the shaves run while the accelerator runs this one."""


class Blob(NamedTuple):
    content: Bytes
    header: Header
    stages: list[Stage]
    areas: dict[str, int]
    """Bytes in each place."""

    def every_stage(self) -> Iterator[Stage]:
        for stage in self.stages:
            yield from (stage, stage.beside) if stage.beside else (stage,)


def _parameters(block: Cursor, layout: str, integers: bool) -> dict[str, Any]:
    fields = layout.split()
    spare = (block.end - block.position) // 4 - sum(not field.endswith("?") for field in fields)
    parameters: dict[str, Any] = {}
    for field in fields:
        name, _, code = field.rstrip("?").partition(":")
        letter = {"": "i", "n": "i" if integers else "f"}.get(code[:1], code[:1])
        if field.endswith("?") and (spare := spare - 1) < 0:
            parameters[name] = None
        elif code[1:]:
            parameters[name] = block.values(
                letter, block.word() if code[1] == "*" else (block.end - block.position) // 4
            )
        else:
            parameters[name] = block.values(letter, 1)[0]
    return parameters


def _operation(block: Cursor, stage_at: int) -> SimpleNamespace:
    """Read one descriptor of the accelerator. A stage has several when it goes through its channels in parts."""
    operation: dict[str, Any] = {}

    def read(names: str, present: Any = True, code: str = "i") -> None:
        fields = names.split()
        operation.update(zip(fields, block.values(code, len(fields)) if present else [0] * len(fields)))

    read("type")
    if operation["type"] not in OPERATIONS:
        raise BlobDamaged(f"{block.what} has the unknown operation {operation['type']}")
    connected = operation["type"] == 2
    read("average", operation["type"] == 4)
    read("mode padded")
    read("edges", operation["padded"])
    operation["buffers_at"] = block.position - stage_at  # Where the next five lie, from the start of the stage.
    read("input output weights bias scales")
    read("first_input input_count", connected)
    read("first count")
    read("accumulates", connected)
    read("kernel_x kernel_y stride", not connected)
    read("pool_x pool_y", operation["type"] == 1)
    read("relu")
    read("threshold below above", operation["relu"])
    read("clamps")
    read("ceiling", operation["clamps"], "f")
    block.take(8)  # Whether data and weights stay loaded from the descriptor before.
    return SimpleNamespace(**operation)


class _Reader:
    def __init__(self, content: Bytes, header: Header) -> None:
        self._content, self._header = content, header
        self.areas = {**header.areas, "cmx": CMX_SLICES * CMX_SLICE}

    def _address(self, cursor: Cursor, place: str) -> Address:
        """Return the start of the input or output that the next two words name."""
        index, size = cursor.values("I", 2)
        ports = self._header.inputs if place == "input" else self._header.outputs
        if index >= len(ports):
            raise BlobDamaged(f"{cursor.what} uses an {place} that the blob does not have")
        return Address(place, ports[index].offset, size)

    def _numbers(self, at: Address, count: int, what: str) -> tuple[int, ...]:
        start = self._header.constants_at + at.offset
        return Cursor(self._content, start, self._header.size, what).values("I", count)[::-1]

    def _buffer(self, cursor: Cursor) -> Buffer | None:
        kind, axes = cursor.form()
        shape_at, strides_at = (Address(cursor.choice(PLACES, "place"), cursor.word()) for _ in range(2))
        at = Address(cursor.choice(PLACES, "place"), 0)
        if at.place in ("input", "output"):
            at = self._address(cursor, at.place)
        if shape_at.place == "output":
            start = self._address(cursor, "output")
            shape_at = start._replace(offset=start.offset + shape_at.offset)
        at = at._replace(offset=at.offset + cursor.word())
        if at.place == "none":
            return None
        if strides_at.place != "constants" or shape_at.place == "none":
            raise BlobDamaged(f"{cursor.what} has a tensor with no shape")
        shape = self._numbers(shape_at, len(axes), cursor.what) if shape_at.place == "constants" else None
        buffer = Buffer(kind, axes, shape, self._numbers(strides_at, len(axes), cursor.what), at, shape_at)
        self._check(buffer, cursor.what)
        return buffer

    def _check(self, buffer: Buffer, what: str) -> None:
        at, width = buffer.at, WIDTHS[buffer.type]
        if buffer.shape is None:
            at, extent = buffer.shape_at, 4 * len(buffer.axes)
        else:
            extent = max(buffer.extent(buffer.shape), math.prod(buffer.shape) * width)
        if at.offset + extent > self.areas[at.place]:
            raise BlobDamaged(f"{what} reaches past the end of the {at.place} area")
        if any(stride % width for stride in buffer.strides):
            raise BlobDamaged(f"{what} has strides that split its elements")

    def _buffers(self, cursor: Cursor) -> list[Buffer | None]:
        buffers = []
        while cursor.position < cursor.end:
            buffers.append(self._buffer(cursor))
        return buffers

    def _accelerator(self, number: int, block: Cursor, rest: Cursor, nested: bool) -> Stage:
        stage_at = block.position - 16
        operations = [_operation(block, stage_at) for _ in range(min(block.word(), block.end))]
        if not operations or nested:
            raise BlobDamaged(f"{block.what} is no operation of the accelerator")
        beside = self.stage(block, number, nested=True) if block.word() else None
        rest.word()
        buffers, first = self._buffers(rest), operations[0]
        used = [first.input, first.weights, first.bias, first.scales, first.output]
        if not all(-1 <= index < len(buffers) for index in used):
            raise BlobDamaged(f"{block.what} names a buffer that it does not have")
        *inputs, output = (buffers[index] if index >= 0 else None for index in used)
        parameters = SimpleNamespace(operations=operations)
        return Stage(number, OPERATIONS[first.type], "accelerator", parameters, tuple(inputs), (output,), beside)

    def stage(self, cursor: Cursor, number: int, nested: bool = False) -> Stage:
        start, what = cursor.position, f"stage {number}"
        cursor.what = what
        size, code, _, length = cursor.values("I", 4)
        cursor.take(size - _SMALLEST_STAGE)
        if cursor.values("I", 2) != (code, _BORDER) or not 4 <= length <= size - 20:
            raise BlobDamaged(f"{what} does not end where it says")
        block = Cursor(self._content, start + 16, start + 12 + length, what)
        rest = Cursor(self._content, block.end, start + size - 8, what)
        if code == kinds.ACCELERATOR:
            return self._accelerator(number, block, rest, nested)
        if code not in kinds.KINDS:
            return Stage(number, kinds.OPAQUE.get(code, f"Kind{code}"), "shave", None, (), ())
        kind, buffers = kinds.KINDS[code], self._buffers(rest)
        integers = bool(buffers and buffers[0] and buffers[0].type == "I32")
        parameters = _parameters(block, kind.parameters, integers)
        if block.position != block.end or (roles := kinds.roles(code, parameters, len(buffers))) is None:
            return Stage(number, kind.name, kind.unit, None, (), ())  # As another release of the compiler wrote it.
        inputs, outputs = (tuple(buffer for buffer, role in zip(buffers, roles) if role == wanted) for wanted in "io")
        return Stage(number, kind.name, kind.unit, SimpleNamespace(**parameters), inputs, outputs)


def read(content: Bytes) -> Blob:
    header = read_header(content)
    if header.major == 5:
        raise BadBlob(
            f"is a blob of version {header.version}, which describes its stages differently, and only version 6.0 can "
            "be read. Compile it again from its model"
        )
    for side, ports in (("input", header.inputs), ("output", header.outputs)):
        for port in ports:
            if not port.size or port.offset + port.size > header.areas[side] or port.offset % WIDTHS[port.type]:
                raise BlobDamaged(f"its {side} {port.name!r} does not lie in the {side} area")
    cursor = Cursor(content, header.stages_at, header.constants_at, "its list of stages")
    if header.stages * _SMALLEST_STAGE > cursor.end - cursor.position:
        raise BlobDamaged(f"it has no room for the {header.stages:,} stages that it claims")
    reader = _Reader(content, header)
    stages = [reader.stage(cursor, number) for number in range(header.stages)]
    if content[cursor.position : cursor.position + 4].strip(b"\0") and cursor.position < cursor.end:
        raise BlobDamaged("it has more stages than it claims")
    return Blob(content, header, stages, reader.areas)
