"""Writes irforge's normalised options as Model Optimizer's command line."""

import glob
import os
from typing import Any

from ....contracts import Cut, Failure, LayoutChange, did_you_mean
from ..contracts import Conversion

_FILE_LISTS = {"extensions", "transformations_config", "tensorflow_object_detection_api_pipeline_config", "k"}
_FILE_LISTS |= {"tensorflow_custom_layer_libraries", "caffe_parser_path", "counts"}
_SOURCE_OPTION = {"meta": "input_meta_graph", "saved_model": "saved_model_dir"}


def _bracket(values: list[Any]) -> str:
    return "[" + ",".join("?" if value == -1 and isinstance(value, int) else str(value) for value in values) + "]"


def _own_file(name: str, framework: str) -> str:
    import openvino.tools.mo as package

    folder = os.path.join(os.path.dirname(package.__file__), "front", framework)
    path = os.path.join(folder, os.path.basename(name))
    if not os.path.isfile(path):
        known = [os.path.basename(file) for file in glob.glob(os.path.join(glob.escape(folder), "*.json"))]
        raise Failure(
            f"{name} is neither beside the manifest nor among Model Optimizer's own "
            f"configurations.{did_you_mean(name, known)}",
            "mo_params.transformations_config",
        )
    return path


def _cuts(cuts: list[Cut]) -> dict[str, str]:
    if any(cut["name"] is None for cut in cuts):
        return {"input_shape": ",".join(_bracket(cut["shape"] or []) for cut in cuts)}
    parts = [
        str(cut["name"])
        + ("" if cut["shape"] is None else _bracket(cut["shape"]))
        + (f"{{{cut['type']}}}" if cut["type"] else "")
        + (f"->{cut['value']}" if cut["value"] else "")
        for cut in cuts
    ]
    return {"input": ",".join(parts)}


def _layout(item: LayoutChange) -> str:
    orders = "->".join(filter(None, [item["source"], item["target"]]))
    return f"{item['name']}({orders})" if item["name"] else orders


def command_line(request: Conversion) -> list[str]:
    form = request["form"]
    values: dict[str, Any] = {_SOURCE_OPTION.get(form.get("format", ""), "input_model"): f"in/{form['path']}"}
    values.update(framework=form["framework"], model_name="model", compress_to_fp16=request["fp16"])
    if form.get("format") == "text":
        values["input_model_is_text"] = True
    if "checkpoint" in form:
        values["input_checkpoint"] = f"in/{form['checkpoint']}.index"
    flags = []
    params: dict[str, Any] = dict(request["params"])
    for name, value in sorted(params.items()):
        if name == "input":
            values.update(_cuts(value))
        elif name in ("mean_values", "scale_values"):
            values[name] = ",".join((group["name"] or "") + _bracket(group["values"]) for group in value)
        elif name == "layout":
            values[name] = ",".join(map(_layout, value))
        elif name in _FILE_LISTS:
            paths = [
                _own_file(item[3:], form["framework"]) if item.startswith("mo:") else f"in/{item}" for item in value
            ]
            values[name] = ",".join(paths)
        elif value is True:
            flags.append(f"--{name}")
        else:
            values[name] = ",".join(value) if isinstance(value, list) else value
    return [f"--{name}={value}" for name, value in values.items()] + flags
