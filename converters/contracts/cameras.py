"""What an OAK camera needs beyond a blob, and running on one."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .advice import Shapes
from .core import Contract, Failure, Nothing, ToolFailed
from .devices import Inferred
from .tensors import Signature, Signed


class YoloHead(TypedDict):
    """How a model's own outputs follow from the last convolutions of its scales."""

    size: list[int]
    """The input's height and width."""
    strides: list[int]
    classes: int
    bins: int
    """Of each side's distribution; 1 where the distance is given as it is."""
    anchors: list[list[list[float]]] | None
    """For each scale, in pixels. None for a head that gives distances."""
    table: Literal["columns", "corners", "rows", "best"]
    """Centres or corners in columns; centres in rows, with an objectness; or the best rows, with their class."""
    rows: int
    """Of the best."""
    masks: int
    points: int
    point_values: int
    point_gain: int
    """What a point's offset is multiplied by."""
    output: str
    prototypes: str | None


class Grafting(Signed):
    shapes: Shapes


class Grafted(TypedDict):
    head: YoloHead | None
    signature: Signature


class Restoring(TypedDict):
    head: YoloHead


class Archiving(TypedDict):
    config: dict[str, Any]


class CameraRun(TypedDict):
    camera: str
    """Its USB port, its address or its id."""


GRAFT = Contract("targets.myriad.oak.grafting", Grafting, Grafted)
"""Writes the IR with the head that DepthAI decodes, if it finds a YOLO head that it can reproduce."""
RESTORE = Contract("targets.myriad.oak.restoring", Restoring, Nothing)
"""Decodes the outputs of such a blob into those of the model that it was made from."""
SUPERBLOB = Contract("targets.myriad.oak.superblob", Nothing, Nothing)
"""Takes 1.blob to 16.blob."""
NN_ARCHIVE = Contract("targets.myriad.oak.archive", Archiving, Nothing)
CAMERA_RUN = Contract("targets.myriad.oak.camera", CameraRun, Inferred)


class CameraFailed(ToolFailed):
    camera: str
    step: Literal["open", "run"]


class OtherChip(Failure):
    camera: str
    platform: str
