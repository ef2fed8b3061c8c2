"""Tell whether a device can hold a blob, and its firmware would run it. The compiler does not check."""

from __future__ import annotations

from ..failures import BadBlob, BlobTooLarge, TooManyShaves
from . import firmware
from .header import Header
from .stages import Blob

DEVICE_MEMORY = 512 << 20
"""The bytes of an NCS2 and of an OAK alike, firmware included."""
MOST_SHAVES, MOST_SLICES = 16, 19


def memory(header: Header) -> int:
    """Return the bytes for one inference at a time: the blob itself, its working memory, its inputs and its outputs."""
    return header.size + sum(header.areas[place] for place in ("input", "output", "bss"))


def problem(blob: Blob) -> BadBlob | None:
    """Return why no device could run the blob, if that is so."""
    header = blob.header
    needed = max(memory(header), header.batch * sum(port.size for port in header.inputs))
    if needed > DEVICE_MEMORY:
        return BlobTooLarge(needed, DEVICE_MEMORY, header.areas)
    if header.shaves > MOST_SHAVES or header.cmx_slices > MOST_SLICES:
        return TooManyShaves(header.shaves, header.cmx_slices, MOST_SHAVES, MOST_SLICES)
    return next(firmware.broken(blob), None)
