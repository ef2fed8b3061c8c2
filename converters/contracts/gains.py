"""Choosing the gains of a blob's accelerator layers."""

from __future__ import annotations

from typing import TypedDict

from .blobs import BlobFacts
from .core import Contract
from .devices import Interface


class Guess(TypedDict):
    """Of an input whose samples end at 1, as nothing tells its range."""

    signed: bool
    picture: bool


class Tuning(Interface):
    guesses: dict[str, Guess]


class TooLarge(TypedDict):
    stage: int
    beside: bool
    peak: float


class Tuned(BlobFacts):
    too_large: list[TooLarge]
    """The stages whose own results pass FP16's range on the samples. No gain changes those."""


TUNE_GAINS = Contract("gains.tuning", Tuning, Tuned)
