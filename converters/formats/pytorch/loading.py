"""Opens any of PyTorch's sources, cut as the options say."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

# A .pt2 may hold its tensors as pickles, which torch would otherwise run.
os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
os.environ["HF_HUB_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import torchvision  # noqa: F401  It defines operations, such as nms.

from ...base import protobuf
from ...contracts import Failure, SourceModel
from .. import asked
from ..failures import while_loading
from .graph import Graph
from .programs import Program
from .scripts import Script

warnings.simplefilter("ignore")


def _program(path: str) -> Any:
    from torch.export import passes

    with protobuf.mapped(Path(path)) as content:
        from_transformers = content.find(b"transformers.modeling_outputs") >= 0
    if from_transformers:  # Its classes for results must be known.
        import transformers.modeling_outputs  # noqa: F401
    return passes.move_to_device_pass(torch.export.load(path), "cpu")


def _script(path: str) -> Any:
    try:
        return torch.jit.load(path, map_location="cpu", _restore_shapes=True).eval()
    except RuntimeError:  # As when an example is not a tensor.
        return torch.jit.load(path, map_location="cpu").eval()


def whole(request: SourceModel, *, as_it_is: bool = False) -> Graph:
    form, path = request["form"], f"in/{request['form']['path']}"
    if form["format"] == "hub":
        from ..hub import model

        return Program(model.Model(request["params"]).exported())
    with while_loading(f"PyTorch {torch.__version__}", path):
        loaded = _script(path) if form["format"] == "torchscript" else _program(path)
    return Script(loaded) if form["format"] == "torchscript" else Program(loaded, as_it_is=as_it_is)


def load(request: SourceModel, *, to_run: bool = False) -> Graph:
    """Return the graph, cut. One that is `to_run`, and is not cut, stays exactly as it was saved."""
    params = request["params"]
    graph = whole(request, as_it_is=to_run and "output" not in params)
    inner = asked.inner_inputs(params, list(graph.inputs))
    if inner or "output" in params:
        graph = graph if "output" in params or not to_run else whole(request)
        graph.cut(inner, params.get("output", []))
    return graph


def shapes(graph: Graph, request: SourceModel) -> dict[str, list[int] | None]:
    """Return the inputs' shapes. A trace is taken to hold for its example alone, unless the options say otherwise."""
    wanted = asked.shapes(request["params"], {name: port.shape or port.example for name, port in graph.inputs.items()})
    for name, shape in wanted.items():
        if (fixed := graph.inputs[name].shape) is None or shape is None:
            continue
        if len(shape) != len(fixed) or any(fixed_size not in (-1, size) for fixed_size, size in zip(fixed, shape)):
            raise Failure(
                f"{name} was exported as {str(fixed).replace('-1', '?')}, and cannot be "
                f"{str(shape).replace('-1', '?')}. Remove that option, or export the model again with that shape or "
                "with dynamic_shapes.",
                "mo_params",
            )
    return wanted
