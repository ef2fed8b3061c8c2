"""Device names as OpenVINO writes them: CPU, GPU.1, MYRIAD.1.2-ma2480, HETERO:A,B and MULTI:A(2),B(4)."""

import functools
import re
from typing import NamedTuple

COMPOSITES = ("HETERO", "MULTI", "AUTO")

_SINGLE = re.compile(r"([A-Za-z][A-Za-z0-9_]*)(\.[A-Za-z0-9][A-Za-z0-9_.-]*)?(?:\(([1-9][0-9]{0,3})\))?")


class Device(NamedTuple):
    kind: str
    identifier: str = ""
    """The unit's name, with its leading dot and in its own letter case."""
    requests: int | None = None
    members: tuple["Device", ...] = ()

    def __str__(self) -> str:
        if self.members:
            return f"{self.kind}:{','.join(map(str, self.members))}"
        return self.name + (f"({self.requests})" if self.requests else "")

    @property
    def name(self) -> str:
        return self.kind + self.identifier

    @property
    def physical(self) -> tuple["Device", ...]:
        return self.members or (self,)


def _single(text: str, *, counted: bool) -> Device:
    match = _SINGLE.fullmatch(text.strip())
    if not match or (match[3] and not counted):
        raise ValueError(f'"{text}" is not a device name such as CPU, MYRIAD.1.2-ma2480 or MULTI:CPU(2),GPU(4)')
    return Device(match[1].upper(), match[2] or "", int(match[3]) if match[3] else None)


@functools.cache
def parse_device(text: str) -> Device:
    """Return the device that a name stands for, or raise ValueError."""
    head, colon, rest = text.partition(":")
    kind = head.strip().upper()
    if not colon and kind not in ("HETERO", "MULTI"):
        return _single(text, counted=False)
    if kind not in COMPOSITES or not rest.strip():
        raise ValueError(f'"{text}" is not a device list such as HETERO:GPU,CPU or MULTI:CPU,GPU')
    members = tuple(_single(member, counted=kind == "MULTI") for member in rest.split(","))
    if any(member.kind in COMPOSITES for member in members):
        raise ValueError(f'"{text}" nests one device list in another. End the first with a semicolon')
    return Device(kind, members=members)


def split_targets(text: str) -> list[str]:
    """Return the items of `target=`. A composite device takes the names after it, up to a semicolon."""
    items = []
    for group in text.split(";"):
        names = [name.strip() for name in group.split(",") if name.strip()]
        start = next((index for index, name in enumerate(names) if ":" in name), len(names))
        items += names[:start] + ([",".join(names[start:])] if names[start:] else [])
    return items
