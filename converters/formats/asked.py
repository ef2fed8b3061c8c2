"""What the options ask of a source's inputs."""

from __future__ import annotations

from ..contracts import Cut, Params
from .failures import ShapeCount


def inner_inputs(params: Params, own: list[str]) -> list[str]:
    """All the inputs that the options name, if any of them is not among the model's own."""
    named = [cut["name"] for cut in params.get("input", ()) if cut["name"]]
    return named if set(named) - set(own) else []


def cuts_by_name(params: Params, names: list[str]) -> dict[str, Cut]:
    given = params.get("input", [])
    if any(cut["name"] is None for cut in given) and len(given) != len(names):
        raise ShapeCount(len(given), len(names))
    return {cut["name"] or name: cut for cut, name in zip(given, names + [""] * len(given))}


def shapes(params: Params, own: dict[str, list[int] | None]) -> dict[str, list[int] | None]:
    """Each input's shape once the options apply. -1 stands for an axis that stays open, also within bounds."""
    cuts, found = cuts_by_name(params, list(own)), {}
    for name, shape in own.items():
        if name in cuts and (given := cuts[name]["shape"]) is not None:
            shape = [size if isinstance(size, int) else -1 for size in given]
        found[name] = [params["batch"], *shape[1:]] if shape and "batch" in params else shape
    return found
