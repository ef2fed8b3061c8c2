"""Choosing the gains of a blob's accelerator layers."""

from __future__ import annotations

from typing import TypedDict

from .blobs import BlobFacts
from .core import Contract
from .devices import Interface


class Tuning(Interface):
    unstated: dict[str, bool]
    """The inputs whose samples run from -1 to 1 as nothing tells their range, and whether each takes a picture."""


class TooLarge(TypedDict):
    stage: int
    beside: bool
    peak: float


class Tuned(BlobFacts):
    too_large: list[TooLarge]
    """The stages whose own results pass FP16's range on the samples. No gain changes those."""


TUNE_GAINS = Contract("gains.tuning", Tuning, Tuned)
