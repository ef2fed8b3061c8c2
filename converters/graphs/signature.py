"""Reads what irforge has noted in an IR, and saves an IR so that its bytes depend on nothing but the model."""

from __future__ import annotations

import json
import math
import os
import re
from typing import Any

from ..contracts import Failure, Largest
from .api import Model, ov

NOTE = "irforge"
"""The key of the runtime information in which an IR carries its states, names, preprocessing and losses."""


def note_in(model: Model) -> dict[str, Any]:
    return dict(json.loads(model.get_rt_info(NOTE).astype(str))) if model.has_rt_info(NOTE) else {}


def largest(model: Model) -> Largest | None:
    """Return the largest computed tensor. Weights are left out, with the layers that only widen them."""
    most, biggest = 0, None
    for node in model.get_ordered_ops():
        for index in range(0 if node.get_type_name() in ("Constant", "Convert") else node.get_output_size()):
            if (shape := node.get_output_partial_shape(index)).rank.is_static:
                sizes = shape.get_min_shape()
                if (count := math.prod(filter(None, sizes))) > most:
                    most, biggest = count, Largest(layer=node.get_friendly_name(), shape=[size or -1 for size in sizes])
    return biggest


def refuse_if_misread(model: Model) -> None:
    if lost := note_in(model).get("lost"):
        raise Failure(
            f"The converter ignores {lost[0]}, so the blob would be wrong.",
            kind="unreadable",
            suspects=lost[0].split('"')[1::2],
        )


def number_generated_names(model: Model) -> None:
    """Renumber OpenVINO's generated names, which count every node that the process ever made."""
    for index, node in enumerate(model.get_ordered_ops()):
        if node.get_friendly_name() == node.get_name() or re.fullmatch(r"Constant_\d+", node.get_friendly_name()):
            node.set_friendly_name(f"{node.get_type_name()}_n{index}")


def save(model: Model, *, fp16: bool = False) -> None:
    if model.has_rt_info("conversion_parameters"):
        for key, value in model.get_rt_info("conversion_parameters").astype(dict).items():
            if os.getcwd() in (text := str(value)):
                model.set_rt_info(text.replace(os.getcwd(), "DIR"), ["conversion_parameters", key])
    if fp16:
        ov.save_model(model, "out/model.xml", compress_to_fp16=True)
    else:
        ov.serialize(model, "out/model.xml", "out/model.bin")
