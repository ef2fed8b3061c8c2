"""Accuracy Checker's part in a validation."""

from __future__ import annotations

from typing import TypedDict

from ...contracts import Contract, Noted, Signature
from ..data.contracts import Sampled, Split


class Configured(TypedDict):
    """One launcher and one data set of a configuration, as YAML. Their paths lead into in/data."""

    launcher: str
    dataset: str
    signature: Signature


class Staged(Configured):
    known: list[str]
    """Paths below in/data that are there with all that they hold, or that the user does not have either."""
    directories: list[str]
    """These exist, whatever they hold."""


class Ask(TypedDict):
    """A path below in/data of which the action was told nothing."""

    path: str
    listed: bool


class Asking(Noted, total=False):
    asked: Ask
    """The action stopped there, and has no other result."""


class Loaded(Noted):
    unbuilt: dict[str, str]
    """Components whose options are in order but that cannot be made without the data, and what each said."""


class Preparing(Staged):
    samples: int | None
    split: Split | None
    held_out: list[str]


class Prepared(Sampled, Asking):
    unfit: dict[str, list[str]]
    """For each input, the narrow integer types that cannot hold its data."""
    rounding: dict[str, list[str]]
    """And those that would lose fractions."""


class Figure(TypedDict):
    metric: str
    """Its name in the configuration."""
    part: str | None
    """For a metric that is printed as a vector."""
    value: float | None
    scale: float
    """100 for a share, which is printed as a percentage."""
    lower_is_better: bool
    own_threshold: bool
    """Its `threshold` is an option of the metric, and so no tolerance."""


class Figures(Asking):
    figures: list[Figure]


CHECKER_LOAD = Contract("validate.accuracy_checker.load", Configured, Loaded)
CHECKER_PREPARE = Contract("validate.accuracy_checker.prepare", Preparing, Prepared, "reads data")
"""Writes inputs.stream and first.stream; records.stream, with what scoring needs to know of each sample; and
made.stream, with any files that the annotation's converter wrote."""
CHECKER_SCORE = Contract("validate.accuracy_checker.score", Staged, Figures, "reads data")
