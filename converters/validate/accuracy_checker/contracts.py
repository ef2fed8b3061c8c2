"""Declares Accuracy Checker's part in a validation."""

from __future__ import annotations

from typing import TypedDict

from ...contracts import Contract, Noted, Signature
from ..data.contracts import Sampled, Split


class Configured(TypedDict):
    """Holds one launcher and one data set of a configuration, as YAML. Their paths lead into in/data."""

    launcher: str
    dataset: str
    signature: Signature


class WithPaths(Configured):
    known: list[str]
    """The paths below in/data that are there with all that they hold, or that the user does not have either."""
    directories: list[str]
    """The folders that exist, whatever they hold."""


class Ask(TypedDict):
    """Names a path below in/data of which the action was told nothing."""

    path: str
    listed: bool


class Asking(Noted, total=False):
    asked: Ask
    """The path at which the action stopped. It then has no other result."""


class Loaded(Noted):
    unbuilt: dict[str, str]
    """The components whose options are in order but that cannot be made without the data, and what each said."""


class Preparing(WithPaths):
    samples: int | None
    split: Split | None
    held_out: list[str]


class Prepared(Sampled, Asking):
    unfit: dict[str, list[str]]
    """The narrow integer types that cannot hold each input's data."""
    rounding: dict[str, list[str]]
    """The narrow integer types that would lose fractions of each input's data."""


class Figure(TypedDict):
    metric: str
    """The metric's name in the configuration."""
    part: str | None
    """The name of this element, if the metric is printed as a vector."""
    value: float | None
    scale: float
    """The factor for printing, which is 100 for a share."""
    lower_is_better: bool
    own_threshold: bool
    """Whether `threshold` is an option of the metric, and so no tolerance."""


class Figures(Asking):
    figures: list[Figure]


CHECKER_LOAD = Contract("validate.accuracy_checker.load", Configured, Loaded)
CHECKER_PREPARE = Contract("validate.accuracy_checker.prepare", Preparing, Prepared, "reads data")
"""This action writes inputs.stream, first.stream, records.stream (what scoring needs to know of each sample) and
made.stream (any files that the annotation's converter wrote).
"""
CHECKER_SCORE = Contract("validate.accuracy_checker.score", WithPaths, Figures, "reads data")
