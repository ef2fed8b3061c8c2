"""Operations of detection networks."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir.api import Node, ops
from .toolkit import known, like, older, opset_of, rule, shape


@rule("DetectionOutput")
def detection_output(node: Node) -> Any:
    if opset_of(node) < 8:
        return None
    priors = shape(node.input_value(2))[-1] // (4 if node.get_attributes()["normalized"] else 5)
    return older(node, 1, num_classes=shape(node.input_value(1))[-1] // priors)


@rule("ROIAlign")
def roi_align(node: Node) -> Any:
    """The old form has only asymmetric coordinates. The others shift each region, and differ below a pixel."""
    if opset_of(node) < 9:
        return None
    (value, regions, batches), attributes = node.input_values(), node.get_attributes()
    if attributes["aligned_mode"] == "asymmetric":
        return older(node, 3)
    shift = -0.5 / attributes["spatial_scale"] + (0.5 if attributes["aligned_mode"] == "half_pixel" else 0)
    return older(node, 3, [value, ops.add(regions, like(regions, shift)), batches])


@rule("NonMaxSuppression")
def non_max_suppression(node: Node) -> Any:
    """The two forms differ only in soft suppression."""
    sigma = known(node.input_value(5)) if node.get_input_size() > 5 else np.zeros(1)
    return older(node, 5).outputs() if opset_of(node) >= 9 and sigma is not None and not sigma.any() else None
