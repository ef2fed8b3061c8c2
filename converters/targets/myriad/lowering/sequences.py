"""The two ways of unrolling a recurrent layer share these parts."""

from __future__ import annotations

from collections.abc import Sequence

from ....graphs.api import Node, Value, ops

MAX_STEPS = 512
ACTIVATIONS = {"sigmoid": ops.sigmoid, "tanh": ops.tanh, "relu": ops.relu}


def directions(node: Node) -> list[bool]:
    """Tell, for each direction, whether it runs backwards."""
    return {"forward": [False], "reverse": [True]}.get(node.get_attributes()["direction"], [False, True])


def joined(parts: Sequence[Value], axis: int) -> Value:
    return ops.concat(list(parts), axis) if len(parts) > 1 else parts[0]


def activate(node: Node, index: int, value: Value) -> Value:
    attributes = node.get_attributes()
    clipped = ops.clamp(value, -attributes["clip"], attributes["clip"]) if 0 < attributes["clip"] < 1e30 else value
    return ACTIVATIONS[attributes["activations"][index].lower()](clipped)
