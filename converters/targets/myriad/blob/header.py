"""Read a blob's header, and its tables of inputs and outputs. All words are little-endian and 32 bits wide."""

from __future__ import annotations

import math
import mmap
import struct
from typing import Any, NamedTuple, Union

from .... import contracts
from ....contracts import Ports
from ..failures import BadBlob, BlobDamaged, NotABlob

Bytes = Union[bytes, mmap.mmap]

_START = 52  # After an ELF header.
_MAGIC = struct.pack("<I", 9709)
_MAX_TENSORS = 4096
_MAX_RANK = 8

WIDTHS = {"FP16": 2, "U8": 1, "I32": 4, "FP32": 4, "I8": 1}
"""Bytes in an element, in the order of the types' codes."""
PLACES = ("none", "input", "output", "constants", "bss", "cmx")
SHAPE_SUFFIX = "@shape"
"""The end of the name of the companion that holds the dimensions of a dynamic input or output."""


class Cursor:
    """A cursor reads values in turn, and never past `end`."""

    def __init__(self, content: Bytes, position: int, end: int, what: str) -> None:
        self.content, self.position, self.end, self.what = content, position, min(end, len(content)), what

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.end - self.position or self.position < 0:
            raise BlobDamaged(f"{self.what} runs past its end")
        self.position += size
        return self.content[self.position - size : self.position]

    def values(self, code: str, count: int) -> tuple[Any, ...]:
        content = self.take(count * struct.calcsize(code))
        return struct.unpack(f"<{count}{code}", content)

    def word(self) -> int:
        return int(self.values("I", 1)[0])

    def choice(self, names: tuple[str, ...], what: str) -> str:
        if (code := self.word()) >= len(names):
            raise BlobDamaged(f"{self.what} has the unknown {what} {code}")
        return names[code]

    def form(self) -> tuple[str, str]:
        """Read a tensor's type, and a letter for each of its axes, outermost in memory first."""
        kind, order, rank = self.choice(tuple(WIDTHS), "element type"), self.word(), self.word()
        codes = [order >> 4 * index & 15 for index in range(min(rank, _MAX_RANK))]
        if not 0 < rank <= _MAX_RANK or len(set(codes)) != rank or not all(0 < code <= _MAX_RANK for code in codes):
            raise BlobDamaged(f"{self.what} has a tensor with impossible axes")
        return kind, "".join("WHCNDEFG"[code - 1] for code in reversed(codes))


def logical(axes: str) -> str:
    """Return the same axes as the network has them, wherever they lie in memory."""
    return "".join(sorted(axes, key=("GFENCDHW" if len(axes) <= 5 else "GFEDNCHW").index))


class Port(NamedTuple):
    """A port is an input or output, which lies dense at `offset` in its area."""

    name: str
    type: str
    axes: str
    shape: tuple[int, ...]
    """The sizes in memory order, for one item of the batch. They are the largest possible, if the tensor is dynamic."""
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * WIDTHS[self.type]


class Header(NamedTuple):
    major: int
    minor: int
    size: int
    stages: int
    batch: int
    shaves: int
    cmx_slices: int
    areas: dict[str, int]
    """Bytes in each place of `PLACES` that the header sizes."""
    stages_at: int
    constants_at: int
    inputs: list[Port]
    outputs: list[Port]
    """The outputs. Like the inputs, they include the companions of dynamic tensors."""

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}"

    def _described(self, port: Port) -> contracts.Port:
        layout, named = logical(port.axes), len(port.axes) <= 5
        shape = [port.shape[port.axes.index(axis)] for axis in layout]
        return {
            "name": port.name,
            "shape": [shape[0] * self.batch, *shape[1:]],
            "layout": layout if named else None,
            "memory_order": port.axes if named else None,
            "precision": port.type,
        }

    def described(self) -> Ports:
        """Return the ports as an application sees them: whole batches, and no companions."""
        inputs, outputs = (
            [self._described(port) for port in ports if not port.name.endswith(SHAPE_SUFFIX)]
            for ports in (self.inputs, self.outputs)
        )
        return {"inputs": inputs, "outputs": outputs}


def is_blob(content: Bytes) -> bool:
    return content[_START : _START + 4] == _MAGIC


def _ports(table: Cursor, count: int, constants: int | None) -> list[Port]:
    if count > _MAX_TENSORS:
        raise BlobDamaged(f"{table.what} claims {count:,} tensors")
    ports = []
    for _ in range(count):
        _, offset, length = table.values("I", 3)
        name = table.take(length)[:4096].partition(b"\0")[0].decode(errors="replace")
        kind, axes = table.form()
        if constants is None:  # Version 5 has the sizes and strides in the table itself.
            sizes = table.values("I", 2 * len(axes))[: len(axes)]
        else:
            at = constants + table.values("I", 4)[1]
            sizes = Cursor(table.content, at, table.end, table.what).values("I", len(axes))
        ports.append(Port(name, kind, axes, sizes[::-1], offset))
    return ports


def read_header(content: Bytes) -> Header:
    """Read a header of version 5.0 or 6.0. blobconverter relabels the latter 2021.4 or 2022.1, and may append names."""
    if not is_blob(content):
        raise NotABlob
    if len(content) < _START + 80:
        raise BadBlob("is cut short inside its header. Download or copy it again")
    words = struct.unpack_from("<20I", content, _START)
    size, major, minor, inputs, outputs, stages, input_bytes, output_bytes, batch, bss, slices, shaves = words[1:13]
    inputs_at, outputs_at, stages_at, constants_at = words[16:]
    if size > len(content):
        raise BadBlob(f"is cut short: {len(content):,} of {size:,} bytes. Download or copy it again")
    if major < 5 or major > 2100:
        raise BadBlob(f"is a blob of version {major}.{minor}, which cannot be read. Compile it again")
    if not batch or constants_at > size:
        raise BlobDamaged("its header contradicts itself")
    constants = constants_at if major >= 6 else None
    return Header(
        *(major, minor, size, stages, batch, shaves, slices),
        {"input": input_bytes, "output": output_bytes, "constants": size - constants_at, "bss": bss},
        *(stages_at, constants_at),
        _ports(Cursor(content, inputs_at, size, "its table of inputs"), inputs, constants),
        _ports(Cursor(content, outputs_at, size, "its table of outputs"), outputs, constants),
    )
