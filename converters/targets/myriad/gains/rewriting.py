"""Multiplies the weights, bias and final scale of each channel of the accelerator's layers, in a compiled blob.

The result has the form that the compiler gives a layer which it has scaled itself, and the same stages.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ....runtime.streams import Array
from ..blob.header import PLACES, Bytes
from ..blob.stages import Blob, Buffer, Stage

_ALIGNMENT = 64
_SIZE_AT, _CONSTANTS_AT = 56, 128
"""The places of those two words in the header."""
_BUFFER = struct.Struct("<9I")
_CONSTANTS = PLACES.index("constants")
GROUP = 8
"""The number of output channels whose weights lie side by side."""


class Layer(NamedTuple):
    """A layer is the constants that its tiles share. They have room for a multiple of 8 output channels."""

    weights: Array
    """The weights, as [outputs / 8, inputs, taps, 8]."""
    bias: Array
    scales: Array
    operation: Any
    """The last descriptor, which has the activation."""


class Factors(NamedTuple):
    """Each of these has a factor for each output channel."""

    weights: Array
    bias: Array
    scales: Array


def weighted_stages(blob: Blob) -> Iterator[tuple[Buffer, Stage]]:
    """Yield the accelerator's stages whose weights, bias and scales are constants, each after its weights."""
    for stage in (stage for stage in blob.stages if stage.unit == "accelerator"):
        constants = [buffer for buffer in stage.inputs[1:] if buffer]
        if (weights := stage.inputs[1]) and all(buffer.at.place == "constants" for buffer in constants):
            yield weights, stage


def _halves(content: Bytes | bytearray, start: int, buffer: Buffer) -> Array:
    assert buffer.shape
    return np.ndarray(buffer.shape, np.float16, content, start + buffer.at.offset, buffer.strides)


def layer_of(blob: Blob, stage: Stage) -> Layer:
    content, start = blob.content, blob.header.constants_at
    weights, bias, scales = (None if buffer is None else _halves(content, start, buffer) for buffer in stage.inputs[1:])
    assert weights is not None
    count = len(weights) * GROUP
    filled = [np.zeros(count), np.ones(count)]
    for whole, stored in zip(filled, (bias, scales)):
        if stored is not None:
            whole[: stored.size] = stored.reshape(-1)[:count]
    return Layer(weights, filled[0], filled[1], stage.parameters.operations[-1])


class _Constants:
    def __init__(self, blob: Blob) -> None:
        self.content = bytearray(blob.content[blob.header.constants_at : blob.header.size])
        self._added: dict[bytes, int] = {}

    def _add(self, content: bytes) -> int:
        if content not in self._added:
            self.content += bytes(-len(self.content) % _ALIGNMENT)
            self._added[content] = len(self.content)
            self.content += content + bytes(-len(content) % _ALIGNMENT)
        return self._added[content]

    def vector(self, values: Array) -> bytes:
        """Add FP16 values along the channels, and return the buffer that describes them."""
        sizes, strides = (self._add(struct.pack("<I", number)) for number in (len(values), 2))
        at = self._add(values.astype("<f2").tobytes())
        return _BUFFER.pack(0, 3, 1, _CONSTANTS, sizes, _CONSTANTS, strides, _CONSTANTS, at)


def _with_vectors(content: bytearray, stage: Stage, vectors: list[bytes]) -> bytearray:
    """Return a stage with these buffers between its weights and its output: its bias, if it has one, and its scales."""
    (value, _, bias, scales), output = stage.inputs, 2 + len(vectors)
    assert value
    for operation in stage.parameters.operations:
        struct.pack_into("<5i", content, operation.buffers_at, 0, output, 1, 2 if bias else -1, output - 1)
    count_at = 12 + struct.unpack_from("<I", content, 12)[0]
    start = count_at + 4 + 2 * _BUFFER.size + 8 * (value.at.place in ("input", "output"))
    content[start : start + _BUFFER.size * (bool(bias) + bool(scales))] = b"".join(vectors)
    struct.pack_into("<I", content, count_at, output + 1)
    struct.pack_into("<I", content, 0, len(content))
    return content


def rewritten(blob: Blob, factors: Mapping[Buffer, Factors]) -> bytes:
    """Return the blob with the factors applied. They are keyed by the buffer of a layer's weights."""
    header, constants, vectors = blob.header, _Constants(blob), {}
    for weights, stage in weighted_stages(blob):
        layer_factors, layer = factors[weights], layer_of(blob, stage)
        changed = [layer.bias * layer_factors.bias] * bool(stage.inputs[2]) + [layer.scales * layer_factors.scales]
        vectors[stage.number] = [constants.vector(values) for values in changed]
    for weights, layer_factors in factors.items():
        stored = _halves(constants.content, 0, weights)
        stored[...] = stored * layer_factors.weights.astype(np.float32).reshape(-1, 1, 1, GROUP)
    head, at = bytearray(blob.content[: header.stages_at]), header.stages_at
    for stage in blob.stages:
        content = bytearray(blob.content[at : (at := at + struct.unpack_from("<I", blob.content, at)[0])])
        head += _with_vectors(content, stage, vectors[stage.number]) if stage.number in vectors else content
    head += bytes(-len(head) % _ALIGNMENT)
    struct.pack_into("<I", head, _CONSTANTS_AT, len(head))
    struct.pack_into("<I", head, _SIZE_AT, len(head) + len(constants.content))
    return bytes(head + constants.content)
