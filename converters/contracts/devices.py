"""Compiling for the other devices, and running any artifact."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .blobs import MyriadCompilation
from .core import Contract, Failure, Note, Noted, Nothing, Told, ToolFailed
from .references import Reference
from .tensors import Ports, Signed

Settings = dict[str, dict[str, str]]
"""Plugin settings, by device."""


class Interface(Signed):
    """Validation adds this to the request of every action that runs an artifact."""

    tensors: Ports


class StageOverflow(TypedDict):
    stage: int
    """-1 for an input, whose name is then the `kind`."""
    beside: bool
    kind: str
    peak: float
    inside: bool
    sample: str


class Ranges(TypedDict):
    value: float
    sum: float


class Inferred(Noted, total=False):
    """The outputs are in outputs.stream. The rest is what only an emulator knows."""

    not_covered: Told
    overflows: list[StageOverflow]
    ranges: Ranges
    latency_ms: float


class Grain(TypedDict):
    pictures: list[str]
    """The inputs in which each pixel moves up or down by one level, at random."""
    seed: int


class LayerTime(TypedDict):
    layer: str
    type: str
    kernel: str
    microseconds: float


class _Spread(TypedDict, total=False):
    spread_ms: list[float]
    """The first and the third quartile."""


class Timed(_Spread):
    latency_ms: float | None
    profile: list[LayerTime]


TIME = Contract("devices:timing", Interface, Timed)
"""Every module that runs an artifact serves this too, with the same request."""


class Requests(TypedDict, total=False):
    async_mode: bool | None
    num_requests: int | None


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


class _Unit(TypedDict, total=False):
    unit: str
    """The engine adds the one that it has claimed."""


class _Imported(TypedDict, total=False):
    settings: dict[str, str]
    """For importing the blob."""


class MyriadRun(Requests, _Unit, _Imported):
    device: str


class _Folders(TypedDict, total=False):
    folders: dict[str, str]
    """The engine adds the action's `folders`."""


class WineCompilation(_Folders):
    shapes: dict[str, list[int]]
    tensors: Ports
    settings: dict[str, str]
    compiler: str


class InArchive(_Folders):
    device: str
    sdk: str
    """The hash of the archive's content."""


class ArchiveCompilation(InArchive, MyriadCompilation):
    planar: list[str]
    """The tensors of four axes that are not interleaved."""


class ArchiveRun(InArchive, _Imported):
    program_board: bool


class SourceNames(TypedDict):
    """The source's name for each tensor of the signature."""

    inputs: dict[str, str]
    outputs: dict[str, str]


class Provider(TypedDict):
    provider: str
    provider_options: dict[str, str]


class OrtCompilation(Reference, Provider):
    pass


class OrtRun(Provider):
    names: SourceNames


class Tidl(TypedDict):
    soc: str | None
    tools: str | None
    """The hash of their content."""
    settings: dict[str, Any]


class TidlCompilation(Reference, Tidl):
    pass


class TidlRun(Tidl):
    names: SourceNames


OPENVINO_COMPILE = Contract("devices.openvino_compile", OpenVinoCompilation, OpenVinoCompiled)
OPENVINO_ADOPT = Contract("devices.openvino_compile:adopt", OnDevice, Ports)
OPENVINO_RUN = Contract("devices.openvino_run", OpenVinoRun, Inferred)
MYRIAD_RUN = Contract("targets.myriad.stick", MyriadRun, Inferred)
EMULATE = Contract("targets.myriad.emulate", Nothing, Inferred)
EMULATE_UNROUNDED = Contract("targets.myriad.emulate:unrounded", Grain, Inferred)
WINE_COMPILE = Contract("devices.npu_wine", WineCompilation, Nothing)
ARCHIVE_COMPILE = Contract("targets.myriad.sdk:compile", ArchiveCompilation, Nothing)
ARCHIVE_RUN = Contract("targets.myriad.sdk", ArchiveRun, Inferred)
ORT_COMPILE = Contract("devices.ort:compile", OrtCompilation, SourceNames)
ORT_RUN = Contract("devices.ort", OrtRun, Inferred)
TIDL_COMPILE = Contract("devices.tidl:compile", TidlCompilation, SourceNames)
TIDL_RUN = Contract("devices.tidl", TidlRun, Inferred)
PLUGIN: Contract[dict[str, Any], dict[str, Any]] = Contract("plugins.action", dict, dict)
PLUGIN_RUN: Contract[dict[str, Any], Inferred] = Contract("plugins.device", dict, Inferred)


class RanInTurn(Note):
    pass


class RanAtOnce(Note):
    requests: int


class RanOn(Note):
    devices: list[str]


class CannotCompile(ToolFailed):
    device: str


class CannotImport(ToolFailed):
    device: str


class SettingRefused(ToolFailed):
    device: str
    key: str
    value: str


class StickRefused(ToolFailed):
    pass


class WineFailed(ToolFailed):
    pass


class ProgramFailed(ToolFailed):
    program: str


class NoDevice(Failure):
    name: str


class StickClosed(Failure):
    unit: str


class MutexClosed(Failure):
    path: str
    reason: str


class LeftOutOfMulti(Failure):
    device: str


class ArchiveFailed(Failure):
    problem: Literal["no blob", "cannot run"]
    device: str


class ProviderIdle(Failure):
    provider: str


class CannotName(Failure):
    """compile_tool has no way to be told of this tensor apart from the others."""

    name: str
    option: Literal["input_precision", "output_precision", "input_layout", "output_layout"]


class NoProvider(Failure):
    wanted: str
    present: list[str]


class TidlFailed(Failure):
    problem: Literal["no tools", "took nothing"]


class FloatKernels(Note):
    pass
