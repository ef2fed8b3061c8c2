"""Choosing the gains of a blob's accelerator layers."""

from __future__ import annotations

from typing import TypedDict

from .blobs import BlobFacts
from .core import Contract
from .devices import Interface


class Guesses(TypedDict):
    """The inputs whose samples may be far too small, as nothing tells their range."""

    pictures: dict[str, bool]
    """Those for colour pictures, whose samples end at 1, and whether they start at -1."""
    others: list[str]


class Tuning(Interface):
    guesses: Guesses


class TooLarge(TypedDict):
    stage: int
    beside: bool
    peak: float


class Tuned(BlobFacts):
    too_large: list[TooLarge]
    """The stages whose own results pass FP16's range on the samples. No gain changes those."""


TUNE_GAINS = Contract("targets.myriad.gains.tuning", Tuning, Tuned)
