"""Compiling and running with today's OpenVINO."""

from __future__ import annotations

from typing import TypedDict

from ...contracts import Contract, Inferred, Noted, Nothing, Ports, Requests, WithFolders

Settings = dict[str, dict[str, str]]
"""Plugin settings, by device."""


class OnDevice(TypedDict):
    device: str
    settings: Settings


class _Offline(TypedDict, total=False):
    shapes: dict[str, list[int]]
    offline: bool


class OpenVinoCompilation(OnDevice, _Offline):
    tensors: Ports


class OpenVinoCompiled(Noted):
    devices: list[str]
    settings: Settings


class _Standing(TypedDict, total=False):
    lowered: bool
    reshape: bool


class OpenVinoRun(OnDevice, Requests, _Standing):
    pass


class WineCompilation(WithFolders):
    shapes: dict[str, list[int]]
    tensors: Ports
    settings: dict[str, str]
    compiler: str


OPENVINO_COMPILE = Contract("targets.openvino.compile", OpenVinoCompilation, OpenVinoCompiled)
OPENVINO_ADOPT = Contract("targets.openvino.compile:adopt", OnDevice, Ports)
OPENVINO_RUN = Contract("targets.openvino.run", OpenVinoRun, Inferred)
WINE_COMPILE = Contract("targets.openvino.wine", WineCompilation, Nothing)
