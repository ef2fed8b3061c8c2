"""Changes to a blob's bytes, as damage or a faulty compiler would make them."""

import struct

import numpy as np

from converters.targets.myriad.blob import kinds, stages

CUSTOM = 115
HEADER = {name: 52 + 4 * index for index, name in enumerate("magic size major minor inputs outputs stages input_bytes output_bytes batch bss slices shaves".split())}  # fmt: skip


def with_words(content, **words):
    changed = bytearray(content)
    for name, value in words.items():
        struct.pack_into("<I", changed, HEADER[name], value)
    return bytes(changed)


def with_flipped_weight(content, layer=0):
    """The sign of the largest weight of one of the accelerator's convolutions."""
    whole = stages.read(content)
    weights = [stage for stage in whole.stages if stage.kind.startswith("HwConvolution")][layer].inputs[1]
    start = whole.header.constants_at + weights.at.offset
    largest = np.abs(np.frombuffer(content, np.float16, int(np.prod(weights.shape)), start)).argmax()
    changed = bytearray(content)
    changed[start + 2 * largest + 1] ^= 0x80
    return bytes(changed)


def with_an_uncovered_stage(content):
    """The last stage on the shaves, renumbered as a custom layer."""
    changed, header, heads = bytearray(content), stages.read(content).header, []
    place = header.stages_at
    for _ in range(header.stages):
        heads.append((place, *struct.unpack_from("<2I", content, place)))
        place += heads[-1][1]
    place, size, _ = [head for head in heads if head[2] in kinds.KINDS and head[2] != kinds.ACCELERATOR][-1]
    for at in (place + 4, place + size - 8):
        struct.pack_into("<I", changed, at, CUSTOM)
    return bytes(changed)
