"""Finds the layers that a model cannot be built with, and the least that must be left to the host."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from irforge.converters.contracts import Layer, Shapes
from irforge.rules.advice.graph import Graph

_ROUNDS = 4
_HEADS = 3
_HEAD = 0.25
"""A layer that is within this share of the start may be part of the preprocessing."""
_WEIGHTED = re.compile(r"conv(?!ert)|matmul|gemm|dense|linear|fully|innerproduct|lstm|gru|rnn|attention", re.IGNORECASE)


class Cut(NamedTuple):
    culprits: list[Layer]
    kept: int
    """The number of layers that stay."""
    outputs: list[str] = []
    inputs: Shapes = {}


Builds = Callable[[Cut], bool]


def _is_worth_it(graph: Graph, dropped: Collection[int]) -> bool:
    """Tell whether half of the layers with weights stay, or a quarter of all where none is known to have any."""
    heavy = [place for place, layer in enumerate(graph.layers) if _WEIGHTED.search(layer["kind"])]
    places = heavy or range(len(graph.layers))
    return (2 if heavy else 4) * sum(place not in dropped for place in places) >= len(places)


def _tail(graph: Graph, culprits: Collection[int], more: Collection[int] = ()) -> Cut:
    dropped = graph.from_on({*culprits, *more})
    return Cut(
        [graph.layers[place] for place in sorted(culprits)], len(graph.layers) - len(dropped), graph.without(dropped)
    )


def _first_failing(graph: Graph, culprits: set[int], builds: Builds) -> int | None:
    """Find by halves the first layer that fails, among those that depend on no known culprit."""
    dropped = graph.from_on(culprits)
    places = [place for place in range(len(graph.layers)) if place not in dropped]
    good, bad = 0, len(places)
    while bad - good > 1:
        cut = _tail(graph, culprits, places[(middle := (good + bad) // 2) :])
        good, bad = (middle, bad) if not cut.outputs or builds(cut) else (good, middle)
    return places[good] if places else None


def _head(graph: Graph, culprits: set[int], shapes: Shapes, builds: Builds) -> Cut | None:
    if not culprits or min(culprits) > max(_HEAD * len(graph.layers), 1):
        return None
    later = [(place, name) for place, name in graph.narrows() if place >= max(culprits) and name in shapes]
    for place, name in [(place, name) for place, name in later if shapes[name] and -1 not in shapes[name][1:]][:_HEADS]:
        shape = [max(size, 1) for size in shapes[name]]
        cut = Cut(
            [graph.layers[culprit] for culprit in sorted(culprits)], len(graph.layers) - place - 1, inputs={name: shape}
        )
        if _is_worth_it(graph, range(place + 1)) and builds(cut):
            return cut
    return None


def find(graph: Graph, suspects: Collection[str], shapes: Shapes, builds: Builds) -> Cut:
    """Return the best cut. One with neither inputs nor outputs names the culprits, although no cut gets past them."""
    culprits = graph.named(suspects)
    if len(culprits) > len(graph.layers) / 4 and len(culprits) > _ROUNDS:
        culprits = set()  # A kind that is all over the model fails in only some of its uses.
    for _ in range(_ROUNDS):
        tail = _tail(graph, culprits)
        if cut := _head(graph, culprits, shapes, builds):
            return cut
        if not _is_worth_it(graph, graph.from_on(culprits)):
            break
        if culprits and (not tail.outputs or builds(tail)):
            return tail
        if (found := _first_failing(graph, culprits, builds)) is None:
            break
        culprits.add(found)
    return Cut(_tail(graph, culprits).culprits, 0)
