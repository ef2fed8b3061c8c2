"""Reads a MYRIAD blob's header and its tables of inputs and outputs. All fields are little-endian 32-bit words."""

import struct
from typing import Any, NamedTuple

from irforge.sources.protobuf import Buffer

_START = 52  # After an ELF header.
_MAGIC = struct.pack("<I", 9709)
_TYPES = ("FP16", "U8", "I32", "FP32", "I8")
_AXES = {1: "W", 2: "H", 3: "C", 4: "N", 5: "D"}
_MAX_TENSORS = 4096


class Blob(NamedTuple):
    version: str
    stages: int
    shaves: int
    cmx_slices: int
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]

    def describe(self) -> str:
        inputs, outputs = (
            ", ".join(f"{t['name']} {t['shape']} {t['precision']} {t['memory_order'] or ''}".rstrip() for t in tensors)
            for tensors in (self.inputs, self.outputs)
        )
        return f"version {self.version}, {self.stages} stages, {self.shaves} shaves; inputs {inputs}; outputs {outputs}"


def is_blob(content: Buffer) -> bool:
    return content[_START : _START + 4] == _MAGIC


def _tensors(content: Buffer, position: int, count: int, constants: int | None) -> list[dict[str, Any]]:
    tensors = []
    for _ in range(count):
        (length,) = struct.unpack_from("<I", content, position + 8)
        name = content[position + 12 : position + 12 + min(length, 4096)].rstrip(b"\0").decode(errors="replace")
        position += 12 + length
        type_code, order, rank = struct.unpack_from("<3I", content, position)
        axes = [order >> 4 * index & 15 for index in range(min(rank, 8))]  # Innermost first.
        if rank > 8 or len(set(axes)) != rank:
            raise struct.error
        if constants is None:
            sizes = struct.unpack_from(f"<{rank}I", content, position + 12)
            position += 12 + 8 * rank
        else:
            (offset,) = struct.unpack_from("<I", content, position + 16)
            sizes = struct.unpack_from(f"<{rank}I", content, constants + offset)
            position += 28
        memory_order = "".join(_AXES.get(axis, "?") for axis in reversed(axes))
        layout = "".join(_AXES.get(axis, "?") for axis in sorted(axes, reverse=True))
        if not name.endswith("@shape"):
            tensors.append(
                {
                    "name": name,
                    "shape": [size for _, size in sorted(zip(axes, sizes, strict=True), reverse=True)],
                    "layout": layout if rank <= 4 else None,
                    "memory_order": memory_order if rank <= 4 else None,
                    "precision": _TYPES[type_code],
                }
            )
    return tensors


def parse(content: Buffer) -> Blob:
    """Raises ValueError with the end of a sentence about the file."""
    if not is_blob(content):
        raise ValueError("is not a MYRIAD blob")
    try:
        words = struct.unpack_from("<20I", content, _START)
        _, size, major, minor, inputs, outputs, stages = words[:7]
        if size > len(content):
            raise ValueError(f"is cut short: {len(content):,} of {size:,} bytes. Download or copy it again")
        if major < 5 or major > 2100:
            raise ValueError(f"is a blob of version {major}.{minor}, which cannot be read. Compile it again")
        if max(inputs, outputs) > _MAX_TENSORS:
            raise struct.error
        constants = words[19] if major >= 6 else None  # Version 5 has the sizes in the table itself.
        found = _tensors(content, words[16], inputs, constants), _tensors(content, words[17], outputs, constants)
    except (struct.error, IndexError):
        raise ValueError("is a damaged MYRIAD blob. Compile or copy it again") from None
    return Blob(f"{major}.{minor}", stages, words[12], words[11], *found)
