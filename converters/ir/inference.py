"""Runs an IR on the CPU in FP32, for looking inside it."""

from __future__ import annotations

import json
import os
from typing import Any

from ..contracts import Signature
from ..runtime.stepping import Infer
from ..runtime.streams import Feed, cast
from .api import Model, ov, shape_of, type_name

_CORES: list[Any] = []
"""An extension's operations live only as long as the core that loaded it."""


def new_core() -> Any:
    _CORES.append(core := ov.Core())
    if os.path.exists("in/extensions/cpu.so"):
        core.add_extension(os.path.abspath("in/extensions/cpu.so"))
    return core


def read(core: Any = None) -> Model:
    return (core or new_core()).read_model("in/model.xml")


def port_named(ports: Any, name: str) -> int:
    return next(index for index, port in enumerate(ports) if name in port.get_names())


def lowered_axes(model: Model) -> dict[str, list[int]]:
    """Of the inputs that lowering transposed."""
    return json.loads(model.get_rt_info("irforge_axes").astype(str)) if model.has_rt_info("irforge_axes") else {}


def on_the_cpu(model: Model, signature: Signature, axes: dict[str, list[int]] | None = None) -> Infer:
    """Gives the signature's outputs by name, and any further results of the model as "#0", "#1", …

    `axes` has the transposition of each input that the model takes in another order than the stream's.
    """
    inputs = {tensor["name"]: port_named(model.inputs, tensor["name"]) for tensor in signature["inputs"]}
    names = {port_named(model.outputs, tensor["name"]): tensor["name"] for tensor in signature["outputs"]}
    labels = [names.get(index, f"#{index - len(names)}") for index in range(len(model.outputs))]
    compiled: list[Any] = []

    def infer(feed: Feed) -> Feed:
        arrays = {
            index: cast(feed[name], type_name(model.input(index))).transpose(
                (axes or {}).get(name) or range(feed[name].ndim)
            )
            for name, index in inputs.items()
        }
        if not all(model.input(i).get_partial_shape().compatible(ov.PartialShape(a.shape)) for i, a in arrays.items()):
            model.reshape({index: list(array.shape) for index, array in arrays.items()})
            compiled.clear()
        if not compiled:
            compiled.append(new_core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}))
        return dict(zip(labels, compiled[0]({index: array.copy() for index, array in arrays.items()}).to_tuple()))

    return infer


def computed_floats(model: Model) -> list[Any]:
    """Every floating-point tensor that depends on an input, in the order of computation."""
    live: set[str] = set()
    found = []
    for node in model.get_ordered_ops():
        kind = node.get_type_name()
        depends = any(value.get_node().get_name() in live for value in node.input_values())
        if kind == "Parameter" or (depends and kind not in ("Result", "ShapeOf")):
            live.add(node.get_name())
            found += [output for output in node.outputs() if output.get_element_type().is_real()]
    return [output for output in found if 0 not in (shape_of(output) or [])]
