"""Spells out OpenVINO's FakeQuantize for ONNX Runtime. NNCF exports the models that it has trained with that node."""

from __future__ import annotations

from typing import Any

import numpy as np

from .editing import Editor, replace_nodes


def _levels(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    """round((clip(x) - low) / (high - low) * steps) / steps * (top - bottom) + bottom, with halves to even"""
    (x, low, high, bottom, top), steps = node.input, edit.constant(attributes["levels"] - 1, np.float32)
    inside = edit.Min(edit.Max(x, edit.Min(low, high)), edit.Max(low, high))
    exact = edit.Mul(edit.Div(edit.Sub(inside, low), edit.Sub(high, low)), steps)
    shift = edit.constant(2**23, np.float32)  # Adding this rounds, and needs no Round, which came with opset 11.
    level = edit.Sub(edit.Floor(edit.Add(exact, shift)), shift)
    return [edit.Add(edit.Mul(edit.Div(level, steps), edit.Sub(top, bottom)), bottom)]


def spell_out(model: Any) -> None:
    replace_nodes(model, lambda node: _levels if node.op_type == "FakeQuantize" else None)
