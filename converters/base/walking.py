"""Walks a graph of any framework."""

from collections.abc import Iterable
from typing import Callable, TypeVar

_Node = TypeVar("_Node")


def reached(starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    """Return the starts, and all that their neighbours lead to."""
    seen, pending = set(), list(starts)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += neighbours(node)
    return seen
