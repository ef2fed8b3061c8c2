"""Makes irforge a launcher that runs nothing, and shapes the data as Accuracy Checker's OpenVINO launcher does."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import yaml

from ...contracts import Failure, Signature, Tensor, suggest
from ...runtime.stepping import without_state
from ...runtime.streams import DTYPES, Array
from . import library
from .contracts import Configured
from .files import ROOT

library.openvino_launcher.format_map.update(f64=np.float64, u32=np.uint32, u64=np.uint64)


def _with_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item) for item in value]
    return Path(value) if isinstance(value, str) and value.startswith(f"{ROOT}/") else value


def sections(request: Configured) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the launcher and the data set."""
    return _with_paths(yaml.safe_load(request["launcher"])), _with_paths(yaml.safe_load(request["dataset"]))


def _names(tensors: list[Tensor]) -> dict[str, str]:
    aliases = {alias: tensor["name"] for tensor in tensors for alias in tensor["aliases"]}
    return aliases | {tensor["name"]: tensor["name"] for tensor in tensors}


def _parameter(tensor: Tensor, stated: dict[str, Any]) -> Any:
    shape = list(tensor["shape"])
    if wanted := stated.get("shape") if stated.get("type") != "CONST_INPUT" else None:
        if len(wanted) != len(shape) or any(
            fixed not in (-1, size) and size != -1 for fixed, size in zip(shape, wanted)
        ):
            raise Failure(
                f'the launcher gives "{tensor["name"]}" the shape {wanted}, but it has {shape}. Set '
                "mo_params.input_shape."
            )
        shape = [size if fixed == -1 else fixed for fixed, size in zip(shape, wanted)]
    if len(shape) > 1 and shape[0] == -1 and -1 not in shape[1:]:
        shape[0] = 1
    precision = str(stated.get("precision")).upper()
    kind = library.openvino_launcher.PRECISION_STR_TO_TYPE.get(precision) or ov.Type(np.dtype(DTYPES[tensor["type"]]))
    parameter = ops.parameter(ov.PartialShape(shape), kind, name=tensor["name"])
    if len(shape) > 3 and tensor["layout"]:
        parameter.set_layout(ov.Layout(tensor["layout"]))
    return parameter


class Launcher(library.openvino_launcher.OpenVINOLauncher):  # type: ignore[misc]
    """Holds a network that has the model's inputs and nothing else."""

    __provider__ = "irforge"

    def __init__(self, config: dict[str, Any], signature: Signature) -> None:
        inputs, self.out_tensor_name_to_node = _names(signature["inputs"]), _names(signature["outputs"])
        for item in config.get("inputs", ()):
            item["name"] = self._found(item["name"], inputs, "input")
        for name in config.get("outputs", ()):
            self._found(name, self.out_tensor_name_to_node, "output")
        validator = library.launcher.launcher.LauncherConfigValidator
        validator("launcher", on_extra_argument=validator.IGNORE_ON_EXTRA_ARGUMENT).validate(config)
        library.launcher.Launcher.__init__(self, config)
        stated = {item["name"]: item for item in config.get("inputs", ())}
        parameters = [_parameter(tensor, stated.get(tensor["name"], {})) for tensor in signature["inputs"]]
        self.network = ov.Model([ops.result(parameter) for parameter in parameters], parameters)
        self.dyn_input_layers, self._partial_shapes = self.get_dynamic_inputs(self.network)
        self.is_dynamic, self.disable_resize_to_input = True, False
        self.allow_reshape_input = bool(config.get("allow_reshape_input"))
        self._output_layouts, self._output_precisions = {}, {}  # type: ignore[var-annotated]
        self.try_to_set_default_layout()
        self._batch = max(self._get_model_batch_size() or 1, 1)
        self._inputs = super().inputs
        self._first = next((tensor["name"] for tensor in without_state(signature, "outputs")), None)

    @staticmethod
    def _found(name: Any, names: dict[str, str], side: str) -> str:
        match = names.get(library.utils.postprocess_output_name(str(name), names, raise_error=False))
        if match is None:
            raise Failure(f'the model has no {side} "{name}". {suggest(str(name), sorted(set(names.values())))}')
        return match

    @property
    def inputs(self) -> Any:
        return getattr(self, "_inputs", None) or super().inputs

    @property
    def output_blob(self) -> str | None:
        return self._first

    def feeder(self) -> Any:
        made = library.launcher.InputFeeder(
            self.config.get("inputs", []), self.inputs, self.input_shape, self.fit_to_input, self.default_layout
        )
        made.update_layout_configuration(self.layout_mapping)
        return made

    def describe(self, metadata: list[dict[str, Any]], feed: dict[str, Array]) -> None:
        """Add to the metadata what an inference would have added."""
        reshaped = self.dyn_input_layers or self.allow_reshape_input
        fixed = set(self.const_inputs + self.image_info_inputs) if not self.dyn_input_layers else set()
        self._fill_meta(metadata, {name: feed[name] for name in feed if name not in fixed} if reshaped else None)

    def fit_to_input(self, data: Any, layer_name: str, layout: Any, precision: Any, template: Any = None) -> Array:
        data = np.asarray(data)
        fitted: Array = super().fit_to_input(data, layer_name, layout, precision, template)
        return fitted.astype(np.uint8) if data.dtype == np.uint8 and fitted.dtype.kind == "f" else fitted

    def _align_data_shape(self, data: Array, input_blob: str, data_layout: Any) -> Array:
        """Accuracy Checker would pour data whose axes are in another order into the shape, and say nothing."""
        shape = list(self.inputs[input_blob].shape)
        ours, theirs = ([size for size in sizes[1:] if size != 1] for sizes in (data.shape, shape))
        permuted = ours != theirs and sorted(ours) == sorted(theirs)
        rows = max(data.shape[0], shape[0]) if shape and data.ndim else 1
        if permuted or rows * math.prod(data.shape[1:]) != math.prod(shape):
            raise Failure(
                f'the data for "{input_blob}" has the shape {list(data.shape)}, but the model takes {shape}. Check '
                "the preprocessing's sizes, and the input's layout."
            )
        aligned: Array = super()._align_data_shape(data, input_blob, data_layout) if shape else data.reshape(())
        return aligned
