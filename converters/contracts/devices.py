"""Compiling for the other devices, and running any artifact."""

from __future__ import annotations

from typing import Literal

from .old import OldFailure, OldNote, OldToolFailed


class RanInTurn(OldNote):
    pass


class RanAtOnce(OldNote):
    requests: int


class RanOn(OldNote):
    devices: list[str]


class CannotCompile(OldToolFailed):
    device: str


class CannotImport(OldToolFailed):
    device: str


class SettingRefused(OldToolFailed):
    device: str
    key: str
    value: str


class WineFailed(OldToolFailed):
    pass


class NoDevice(OldFailure):
    name: str


class LeftOutOfMulti(OldFailure):
    device: str


class ProviderIdle(OldFailure):
    provider: str


class NoProvider(OldFailure):
    wanted: str
    present: list[str]


class TidlFailed(OldFailure):
    problem: Literal["no tools", "took nothing"]


class FloatKernels(OldNote):
    pass
