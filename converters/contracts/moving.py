"""How far an artifact's outputs are from those of an earlier one, on the samples that both ran."""

from __future__ import annotations

from typing import Literal, TypedDict

from .core import Contract
from .metrics import Adapter
from .scoring import Kinds
from .tensors import Signed


class Moving(Signed):
    adapter: Adapter | None
    """None for a model that makes no predictions that irforge can read."""
    rgb: bool
    kinds: Kinds
    earlier_layouts: dict[str, str | None]
    """Of the earlier artifact's inputs, in their order."""
    by_content: bool
    """The data changed, so two samples are the same only if their tensors are. Otherwise their names tell."""


class Distance(TypedDict):
    output: str
    largest: float | None
    """None where a value is NaN or infinite on one side only."""
    rms: float
    earlier_rms: float
    """That of the earlier values themselves."""
    share: float
    """The mean change as a share of the mean size, in the part that moved most. Of labels, it is those that differ."""


class Flip(TypedDict):
    sample: str
    kind: Literal["class", "detections", "share"]
    before: list[str]
    after: list[str]
    """The class on each side, or the detections that only that side has."""
    share: float | None
    """Of the pixels, points or places that differ."""
    truth: str | None
    png: str | None


class Moved(TypedDict):
    samples: int
    distances: list[Distance]
    """Of the outputs that have a counterpart of their shape."""
    flipped: int | None
    ties: int
    """Of those that flipped: how many were so nearly tied that rounding decides them."""
    broken: int | None
    mended: int | None
    """Of those that flipped: how many were right before, and how many are right now."""
    flips: list[Flip]
    """Only some, those that were right first."""


MOVE = Contract("scoring.moved", Moving, Moved)
