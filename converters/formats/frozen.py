"""Reads the constants with which the options replace inputs."""

from __future__ import annotations

import re
from typing import Any

from ..contracts import Failure, Params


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
    pairs = re.findall(r"([^,]+?)->(\[[^\]]*\]|[^,]+)", params.get("freeze_placeholder_with_value", ""))
    pairs += [(cut["name"] or "", cut["value"]) for cut in params.get("input", ()) if cut["value"]]
    return {name.strip(): _value(name, text) for name, text in pairs}
