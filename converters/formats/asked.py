"""Works out what the options ask of a source's inputs."""

from __future__ import annotations

import re
from typing import Any

from ..contracts import Cut, Failure, Params
from .failures import ShapeCount


def inner_inputs(params: Params, inputs: list[str]) -> list[str]:
    """Return all the inputs that the options name, if any of them is not among the model's `inputs`."""
    named = [cut["name"] for cut in params.get("input", ()) if cut["name"]]
    return named if set(named) - set(inputs) else []


def cuts_by_name(params: Params, names: list[str]) -> dict[str, Cut]:
    cuts = params.get("input", [])
    if any(cut["name"] is None for cut in cuts) and len(cuts) != len(names):
        raise ShapeCount(len(cuts), len(names))
    return {cut["name"] or name: cut for cut, name in zip(cuts, names + [""] * len(cuts))}


def with_batch(params: Params, shape: list[int], names: set[str], place: int) -> list[int]:
    """Return the shape of the input at this place with any `batch`, on its first axis unless its layout has an N."""
    layouts = enumerate(params.get("layout", ()))
    order = next(
        (item["source"] for at, item in layouts if item["name"] in names or (at, item["name"]) == (place, None)), ""
    )
    axis = max(order.upper().find("N"), 0) if len(order) == len(shape) else 0
    return [params.get("batch", size) if index == axis else size for index, size in enumerate(shape)]


def shapes(params: Params, declared: dict[str, list[int] | None]) -> dict[str, list[int] | None]:
    """Return each input's shape once the options apply. -1 stands for an axis that stays open, also within bounds."""
    cuts, result = cuts_by_name(params, list(declared)), dict(declared)
    for place, (name, shape) in enumerate(declared.items()):
        if name in cuts and (wanted := cuts[name]["shape"]) is not None:
            shape = [size if isinstance(size, int) else -1 for size in wanted]
        result[name] = shape and with_batch(params, shape, {name}, place)
    return result


def _value(name: str, text: str) -> Any:
    words = re.split(r"[\s,]+", text.strip("[] "))
    try:
        items = [word.lower() == "true" if word.lower() in ("true", "false") else float(word) for word in words]
    except ValueError:
        raise Failure(
            f"The value that {name.strip()} is frozen to is no number, boolean or list of those. Correct it.",
            "mo_params",
        ) from None
    return items if text.strip().startswith("[") else items[0]


def frozen(params: Params) -> dict[str, Any]:
    """Return the constants with which the options replace inputs."""
    pairs = re.findall(r"([^,]+?)->(\[[^\]]*\]|[^,]+)", params.get("freeze_placeholder_with_value", ""))
    pairs += [(cut["name"] or "", cut["value"]) for cut in params.get("input", ()) if cut["value"]]
    return {name.strip(): _value(name, text) for name, text in pairs}
