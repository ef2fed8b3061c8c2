"""Pack a superblob.

Blobs of one model differ in their stages, and hold much the same constants, each aligned to 64 bytes. So a patch is
found by comparing blocks, in a small part of the time that bsdiff takes to sort every suffix.
"""

import bz2
from pathlib import Path

import numpy as np

from ....contracts import Nothing
from ..blob import header, superblob
from ..contracts import SUPERBLOB

_BLOCK = 64
_SPAN = 1 << 14
_LEAST = 4 * _BLOCK
"""The shortest copy, in bytes, that saves more than it costs."""


class _Base:
    def __init__(self, content: bytes) -> None:
        self.content, self.start = content, header.read_header(content).constants_at
        starts = range(self.start, len(content) - _LEAST, _BLOCK)
        self.places = {content[at : at + _LEAST]: at for at in reversed(starts)}

    def common(self, at: int, new: bytes, start: int) -> int:
        """Count the bytes that are alike from these places on, in whole blocks."""
        length = 0
        for step in (_SPAN, _BLOCK):
            while (block := new[start + length : start + length + step]) and self.content.startswith(
                block, at + length
            ):
                length += len(block)
        return length


def _copies(base: _Base, new: bytes) -> list[tuple[int, int, int]]:
    """Find what to copy from the base: each part's place in the new blob, its place in the base, and its length."""
    copies, at = [], header.read_header(new).constants_at
    shift = base.start - at
    while at < len(new):
        tried = (at + shift, base.places.get(new[at : at + _LEAST], -1))
        length, source = max((base.common(place, new, at), place) if place >= 0 else (0, 0) for place in tried)
        if length >= _LEAST:
            copies.append((at, source, length))
            shift = source - at
        at += length if length >= _LEAST else _BLOCK
    return copies


def _patch(base: _Base, new: bytes) -> bytes:
    """Return a patch. It has the stages as differences from the base's, where the two have as many bytes of them."""
    head = base.start if header.read_header(new).constants_at == base.start else 0
    copies = [(0, 0, head), *_copies(base, new)]
    controls, extra = [], []
    for (at, source, length), (then, further, _) in zip(copies, [*copies[1:], (len(new), 0, 0)]):
        controls += [length, then - at - length, further - source - length]
        extra.append(new[at + length : then])
    stages = np.frombuffer(new, np.uint8, head) - np.frombuffer(base.content, np.uint8, head)
    differences = stages.tobytes() + bytes(sum(length for _, _, length in copies[1:]))
    parts = [bz2.compress(part) for part in (b"".join(map(superblob.number, controls)), differences, b"".join(extra))]
    return b"".join([superblob.MAGIC, *map(superblob.number, (len(parts[0]), len(parts[1]), len(new))), *parts])


@SUPERBLOB.serve
def run(_: Nothing) -> Nothing:
    base, patches = _Base(Path(f"in/{superblob.DEFAULT}.blob").read_bytes()), []
    for shaves in superblob.SHAVES:
        blob = Path(f"in/{shaves}.blob").read_bytes()
        patches.append(b"" if shaves == superblob.DEFAULT else _patch(base, blob))
        assert not patches[-1] or superblob.patched(base.content, patches[-1]) == blob
    sizes = superblob.SIZES.pack(len(base.content), *map(len, patches))
    Path("out/model.superblob").write_bytes(b"".join([sizes, base.content, *patches]))
    return {}
