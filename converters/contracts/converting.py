"""From a source to IR, and from that to INT8."""

from __future__ import annotations

from typing import Literal

from .old import OldFailure, OldToolFailed


class ConverterFailed(OldToolFailed):
    pass


class KaldiFailed(OldToolFailed):
    program: str


class Misread(OldFailure):
    what: str
    only_by_mo: bool


class BadFrozenValue(OldFailure):
    name: str
    shape: list[int] | None
    """None if the value is no numbers at all."""


class OptionsRefused(OldFailure):
    pass


class NoSuchName(OldFailure):
    name: str
    option: str
    inputs: list[str]


class NoSuchConfiguration(OldFailure):
    name: str
    known: list[str]


class ShapeCount(OldFailure):
    shapes: int
    inputs: int


class ListCount(OldFailure):
    option: str
    lists: int
    inputs: list[str]


class NotAnInput(OldFailure):
    option: str
    name: str
    inputs: list[str]


class ChannelCount(OldFailure):
    option: str
    values: int
    tensor: str
    channels: int
    shape: list[int]


class TakesIntegers(OldFailure):
    tensor: str


class OtherAxes(OldFailure):
    source: str
    target: str


class NothingToReverse(OldFailure):
    shapes: dict[str, list[int] | None]


class ShapeUnstated(OldFailure):
    tensor: str


class StringInput(OldFailure):
    tensor: str


class DamagedModel(OldFailure):
    path: str
    detail: str


class BrokenPrototxt(OldFailure):
    path: str


class TrainingPrototxt(OldFailure):
    path: str


class TrainingGraph(OldFailure):
    path: str
    inputs: list[str]
    outputs: list[str]


class UnreadableComponents(OldFailure):
    path: str
    names: list[str]


class SpliceNotStreamable(OldFailure):
    where: Literal["nested", "recurrent"]
