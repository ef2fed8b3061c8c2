"""Blobs that the firmware would refuse."""

from __future__ import annotations

from .blobs import BadBlob


class BreaksFirmwareRule(BadBlob):
    """The first stage that would stop a device."""

    stage: int
    kind: str
    shape: list[int]
    """Of the stage's input, in memory order."""
    rule: str
    """The name of a function of `converters/targets/myriad/blob/firmware.py`."""
    file: str
    """The firmware's source file that asserts it, which a camera's log names too."""
