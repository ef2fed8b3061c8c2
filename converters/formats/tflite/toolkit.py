"""Provides what the rules for TFLite's operations share."""

from typing import Any, Callable, Optional

import numpy as np

from ...graphs.api import Node, ops
from .graph import Graph, Operation

Builder = Callable[..., list[Node]]
"""A builder takes an operation's inputs, as floats, and returns its outputs."""
Rule = Callable[[Graph, Operation], Optional[Builder]]
"""A rule returns None for a form of the operation that it does not cover."""


def real(values: Any) -> Node:
    return ops.constant(np.array(values, np.float32))


def whole(values: Any) -> Node:
    return ops.constant(np.array(values, np.int32))


def part(value: Any, axis: int, start: int, stop: int = np.iinfo(np.int32).max, step: int = 1) -> Node:
    return ops.slice(value, whole([start]), whole([stop]), whole([step]), whole([axis]))
