"""Declares what PyTorch's two kinds of graph have in common."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import torch
from torch.utils import _pytree as pytree

from ...contracts import Layer


class Input(NamedTuple):
    dtype: Any
    shape: list[int] | None
    """The shape, as far as the graph fixes it."""
    example: list[int] | None
    """The shape that it was exported with."""


class Graph(Protocol):
    inputs: dict[str, Input]
    outputs: list[str]

    def cut(self, inputs: list[str], outputs: list[str]) -> None:
        """Cut the graph. Either list may be empty, to leave that end as it is."""

    def run(self, tensors: list[Any]) -> list[Any]: ...

    def convertible(self) -> Any:
        """Return the graph in a form that OpenVINO converts."""

    def layers(self) -> list[Layer]: ...


def named(result: Any, is_tensor: Any = torch.is_tensor) -> dict[str, Any]:
    """Return the tensors of a model's result by their keys or fields, or else as output, or output_0 and so on."""
    leaves = [(path, leaf) for path, leaf in pytree.tree_flatten_with_path(result)[0] if is_tensor(leaf)]
    tensors = {}
    for index, (path, leaf) in enumerate(leaves):
        if any(not isinstance(step, pytree.SequenceKey) for step in path):
            tensors["_".join(str(step).strip("[].'") for step in path)] = leaf
        else:
            tensors["output" if len(leaves) == 1 else f"output_{index}"] = leaf
    return tensors
