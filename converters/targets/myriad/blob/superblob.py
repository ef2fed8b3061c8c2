"""Read depthAI's superblob: the blob for 8 shaves, and a BSDIFF40 patch that makes each of the others from it.

It starts with 17 big-endian sizes of 64 bits: the blob's, and then those of the patches for 1 to 16 shaves.
"""

import bz2
import struct

from ..failures import BadBlob, BlobDamaged
from .header import Bytes, is_blob

SHAVES = range(1, 17)
DEFAULT = 8
"""The number of shaves that DepthAI takes unless it is told otherwise."""
SIZES = struct.Struct(">17Q")
MAGIC = b"BSDIFF40"
_LARGEST = 1 << 30


def is_superblob(content: Bytes) -> bool:
    return not is_blob(content) and is_blob(content[SIZES.size : SIZES.size + 64])


def number(value: int) -> bytes:
    """Encode a number as bsdiff does, with a sign and a magnitude."""
    return struct.pack("<Q", abs(value) | (value < 0) << 63)


def _numbers(content: bytes) -> list[int]:
    return [-(word & ~(1 << 63)) if word >> 63 else word for (word,) in struct.iter_unpack("<Q", content)]


def _sum(first: bytes, second: bytes) -> bytes:
    """Add byte by byte, with no carry."""
    if first.count(0) == len(first) == len(second):
        return second
    low = int.from_bytes(b"\x7f" * len(first), "little")
    a, b = int.from_bytes(first, "little"), int.from_bytes(second, "little")
    return ((a & low) + (b & low) ^ (a ^ b) & ~low).to_bytes(len(first), "little")


def patched(base: bytes, patch: bytes) -> bytes:
    try:
        controls, differences, size = _numbers(patch[8:32])
        if patch[:8] != MAGIC or min(controls, differences, size) < 0 or size > _LARGEST:
            raise ValueError
        ends = (32, 32 + controls, 32 + controls + differences, len(patch))
        steps, added, extra = (bz2.BZ2Decompressor().decompress(patch[a:b], 24 + size) for a, b in zip(ends, ends[1:]))
        made, at, used, taken = bytearray(), 0, 0, 0
        for copied, new, moved in zip(*[iter(_numbers(steps))] * 3):
            if (
                min(copied, new) < 0
                or len(made) + copied + new > size
                or (copied and not 0 <= at <= len(base) - copied)
            ):
                raise ValueError
            made += _sum(added[used : used + copied], base[at : at + copied]) + extra[taken : taken + new]
            at, used, taken = at + copied + moved, used + copied, taken + new
        if len(made) != size:
            raise ValueError
    except (ValueError, OSError, EOFError, OverflowError, struct.error):
        raise BlobDamaged("a patch of this superblob does not apply") from None
    return bytes(made)


def extract(content: Bytes, shaves: int = DEFAULT) -> bytes:
    size, *patches = SIZES.unpack_from(content)
    if (whole := SIZES.size + size + sum(patches)) > len(content):
        raise BadBlob(f"is cut short: {len(content):,} of {whole:,} bytes. Download or copy it again")
    base, start = content[SIZES.size : SIZES.size + size], SIZES.size + size + sum(patches[: shaves - 1])
    return patched(base, content[start : start + patches[shaves - 1]]) if patches[shaves - 1] else base
