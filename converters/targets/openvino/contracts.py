"""Compiling and running with today's OpenVINO."""

from __future__ import annotations

from typing import TypedDict

from ...contracts import Contract, Inferred, Noted, Nothing, NotRequired, Ports, Requests, WithFolders

Settings = dict[str, dict[str, str]]
"""Plugin settings, by device."""


class OnDevice(TypedDict):
    device: str
    settings: Settings


class OpenVinoCompilation(OnDevice):
    tensors: Ports
    shapes: NotRequired[dict[str, list[int]]]
    offline: NotRequired[bool]


class OpenVinoCompiled(Noted):
    devices: list[str]
    settings: Settings


class OpenVinoRun(OnDevice, Requests):
    lowered: NotRequired[bool]
    reshape: NotRequired[bool]


class WineCompilation(WithFolders):
    shapes: dict[str, list[int]]
    tensors: Ports
    settings: dict[str, str]
    compiler: str


OPENVINO_COMPILE = Contract("targets.openvino.compile", OpenVinoCompilation, OpenVinoCompiled)
OPENVINO_ADOPT = Contract("targets.openvino.compile:adopt", OnDevice, Ports)
OPENVINO_RUN = Contract("targets.openvino.run", OpenVinoRun, Inferred)
WINE_COMPILE = Contract("targets.openvino.wine", WineCompilation, Nothing)
