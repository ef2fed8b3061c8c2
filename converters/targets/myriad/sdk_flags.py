"""Tells an archive's compile_tool the type and the memory order of each tensor.

Its lists by name are split at commas and lose their white space. Before 2022 they are split at every colon too. So a
tensor with such a name is reached through the flag for all inputs or all outputs, which the lists override.
"""

from __future__ import annotations

import re
from xml.etree import ElementTree

from ...contracts import SIDES, Failure
from .contracts import ArchiveCompilation

_OLD_API = "-ov_api_1_0"
"""The flag without which a 2022 tool treats a layout as preprocessing, which needs the model's own layout."""


def _inputs_in_use(xml: str) -> set[str]:
    """Return the inputs that something reads, as the tool refuses the name of any other."""
    root = ElementTree.parse(xml).getroot()
    read = {edge.get("from-layer") for edge in root.iterfind("edges/edge")}
    return {
        layer.attrib["name"] for layer in root.iterfind("layers/layer[@type='Parameter']") if layer.get("id") in read
    }


def _split(values: dict[str, str], option: str, unspoken: str) -> tuple[str | None, dict[str, str]]:
    """Return a value for every tensor of one side, if a name calls for that, and those to give by name."""
    hard = [name for pattern in (unspoken, ":") for name in values if re.search(pattern, name)]
    common = values[hard[0]] if hard else None
    named = {name: value for name, value in values.items() if value != common}
    for name in named:
        if re.search(unspoken, name):
            raise Failure(
                f'This archive\'s compile_tool cannot take the name "{name}", so that tensor cannot differ from the '
                f"others. Give them all one {option}, or rename it in the model."
            )
    return common, named


def for_tensors(options: ArchiveCompilation, xml: str, usage: str) -> list[str]:
    """Return the flags for each tensor's type and order. `usage` is the tool's own help, which shows its release."""
    flags, unspoken = ([_OLD_API], r"[,\s]") if _OLD_API in usage else ([], r"[,\s:]")
    in_use = _inputs_in_use(xml)
    orders = {**dict.fromkeys(options["planar"], "NCHW"), **dict.fromkeys(options["interleaved"], "NHWC")}
    for what in ("precision", "layout"):
        by_name: dict[str, str] = {}
        for side in SIDES:
            stated = options["precisions"][side]
            values = {name: stated[name] for name in stated if side == "outputs" or name in in_use}
            if what == "layout":
                values = {name: orders[name] for name in values if name in orders}
                if "NHWC" not in values.values():
                    continue
            common, named = _split(values, f"{side[:-1]}_{what}", unspoken)
            flags += [f"-{side[0]}{what[0]}", common] if common else []
            by_name.update(named)
        if by_name:
            flags += [f"-io{what[0]}", ",".join(f"{name}:{value}" for name, value in by_name.items())]
    return flags
