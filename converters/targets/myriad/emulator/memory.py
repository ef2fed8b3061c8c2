"""Model the device's memory as areas of bytes, of which every tensor is a strided view.

Each byte of a writable area is held as two, and each type as the one of twice its width. Tensors then overlap exactly
as they do on the device, and FP16 is float32 already, which is what the kernels compute in.
"""

from __future__ import annotations

import numpy as np

from ....runtime.streams import DTYPES, Array
from ..blob.header import WIDTHS, Port
from ..blob.stages import Address, Blob, Buffer

_WIDE = {"FP16": np.float32, "U8": np.uint16, "I32": np.int64, "FP32": np.float64, "I8": np.int16}


class Memory:
    def __init__(self, blob: Blob) -> None:
        self._constants = np.frombuffer(blob.content, np.uint8, blob.areas["constants"], blob.header.constants_at)
        self._widened: dict[Buffer, Array] = {}
        # NaN, so that a result that depends on memory that nothing wrote shows it.
        self._areas = {
            place: np.full(size // 2 + 1, np.nan, np.float32)
            for place, size in blob.areas.items()
            if place != "constants"
        }

    def _view(self, kind: str, at: Address, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
        if not all(shape):
            return np.empty(shape, _WIDE[kind])
        if at.place == "constants":
            return np.ndarray(shape, DTYPES[kind], self._constants, at.offset, strides)
        return np.ndarray(shape, _WIDE[kind], self._areas[at.place], 2 * at.offset, [2 * step for step in strides])

    def shape(self, buffer: Buffer) -> tuple[int, ...]:
        if buffer.shape is not None:
            return buffer.shape
        sizes = tuple(self._view("I32", buffer.shape_at, (len(buffer.axes),), (4,)).tolist()[::-1])
        limit = self._constants.size if buffer.at.place == "constants" else 2 * self._areas[buffer.at.place].size
        if min(sizes) < 0 or np.prod(sizes, dtype=float) > limit:
            raise ValueError(f"it has the dynamic shape {list(sizes)}")
        return sizes

    def stored(self, buffer: Buffer, shape: tuple[int, ...] | None = None) -> Array:
        """Return a view to write through. A constant is in its own type."""
        return self._view(buffer.type, buffer.at, self.shape(buffer) if shape is None else shape, buffer.strides)

    def read(self, buffer: Buffer) -> Array:
        if buffer.at.place != "constants":
            return self.stored(buffer)
        if buffer.shape is None:
            return self.stored(buffer).astype(_WIDE[buffer.type])
        if buffer not in self._widened:
            self._widened[buffer] = self.stored(buffer).astype(_WIDE[buffer.type])
        return self._widened[buffer]

    def port(self, side: str, port: Port) -> Array:
        flat = self._view(
            port.type, Address(side, port.offset), (port.size // WIDTHS[port.type],), (WIDTHS[port.type],)
        )
        return flat.reshape(port.shape)
