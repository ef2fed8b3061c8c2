"""Gathers what a converter said as it failed, for the host to classify."""

from __future__ import annotations

from ..contracts import ConverterFailed, Failure, ToolFailed
from ..runtime.protocol import failure_of


def converter(error: Exception, log: str = "") -> Failure:
    """`log` is what the converter logged before it raised."""
    if type(failure := failure_of(error)) is not ToolFailed:
        return failure
    text, cause = f"{error}\n{log}", error.__cause__
    while cause:
        text, cause = f"{text}\n{cause}", cause.__cause__
    return ConverterFailed(text)
