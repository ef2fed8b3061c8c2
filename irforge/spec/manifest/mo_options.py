"""Model Optimizer 2024.4's options. A test compares this table with the real tool's parser."""

from collections.abc import Callable
from typing import Any, NamedTuple

from irforge.base.errors import suggest
from irforge.spec.manifest import mo_syntax as syntax
from irforge.spec.manifest.problems import Problems
from irforge.spec.manifest.text import KeyPath


class Option(NamedTuple):
    parse: Callable[[Any], Any]
    framework: str | None = None
    """The only framework that it applies to."""


def _files(value: Any) -> list[Any]:
    return [value] if isinstance(value, dict) else value if isinstance(value, list) else str(value).split(",")


OPTIONS = {
    "input": Option(syntax.cuts),
    "input_shape": Option(syntax.shapes),
    "output": Option(syntax.names),
    "batch": Option(syntax.count),
    "mean_values": Option(syntax.channel_values),
    "scale_values": Option(syntax.channel_values),
    "scale": Option(syntax.divisor),
    "reverse_input_channels": Option(syntax.boolean),
    "layout": Option(syntax.layouts),
    "source_layout": Option(syntax.layouts),
    "target_layout": Option(syntax.layouts),
    "freeze_placeholder_with_value": Option(str),
    "transform": Option(str),
    "static_shape": Option(syntax.boolean),
    "use_new_frontend": Option(syntax.boolean),
    "use_legacy_frontend": Option(syntax.boolean),
    "extensions": Option(_files),
    "transformations_config": Option(_files),
    "input_model_is_text": Option(syntax.boolean, "tf"),
    "input_checkpoint": Option(_files, "tf"),
    "saved_model_tags": Option(lambda value: ",".join(syntax.names(value)), "tf"),
    "tensorflow_object_detection_api_pipeline_config": Option(_files, "tf"),
    "tensorflow_custom_layer_libraries": Option(_files, "tf"),
    "caffe_parser_path": Option(_files, "caffe"),
    "k": Option(_files, "caffe"),
    "disable_omitting_optional": Option(syntax.boolean, "caffe"),
    "enable_flattening_nested_params": Option(syntax.boolean, "caffe"),
    "input_symbol": Option(_files, "mxnet"),
    "legacy_mxnet_model": Option(syntax.boolean, "mxnet"),
    "enable_ssd_gluoncv": Option(syntax.boolean, "mxnet"),
    "counts": Option(_files, "kaldi"),
    "remove_output_softmax": Option(syntax.boolean, "kaldi"),
    "remove_memory": Option(syntax.boolean, "kaldi"),
}
FILE_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.parse is _files)

RENAMED = {"tensorflow_use_custom_operations_config": "transformations_config", "b": "batch", "s": "scale"}

# These change nothing in the IR, or ask for what Model Optimizer now always does.
WITHOUT_EFFECT = {"framework", "model_name", "log_level", "silent", "progress", "stream_output", "share_weights"}
WITHOUT_EFFECT |= {"keep_shape_ops", "disable_nhwc_to_nchw"}

_SOURCE = "irforge sets it from the model's source key (caffe_model, tf_model, onnx_model, …)"
_ND = "save the model as one .params file with MXNet first"
_GONE = "Model Optimizer 2024.4 no longer has it"
REFUSED = {
    **dict.fromkeys(["input_model", "input_proto", "input_meta_graph", "saved_model_dir"], _SOURCE),
    **dict.fromkeys(["nd_prefix_name", "pretrained_model_name", "save_params_from_nd"], _ND),
    **dict.fromkeys(["tensorboard_logdir", "tensorflow_custom_operations_config_update"], "it makes no IR"),
    **dict.fromkeys(["disable_fusing", "disable_gfusing", "finegrain_fusing", "move_to_preprocess"], _GONE),
    **dict.fromkeys(["disable_resnet_optimization", "generate_deprecated_IR_V7", "enable_concat_optimization"], _GONE),
    **dict.fromkeys(["mean_file", "mean_file_offsets"], f"{_GONE}; use mean_values"),
    "output_dir": "use converted_model_dir",
    "example_input": "give the shapes with input_shape",
}


def canonical_name(key: str) -> str:
    name = key.strip().lstrip("-").replace("-", "_")
    return RENAMED.get(name, name)


def normalise(options: dict[str, Any], framework: str, path: KeyPath, problems: Problems) -> dict[str, Any]:
    """Return the options in one spelling for each meaning, so that equal options give equal keys."""
    params: dict[str, Any] = {}
    for name, value in options.items():
        option, where = OPTIONS.get(name), [*path, name]
        if name in WITHOUT_EFFECT:
            continue
        if name in REFUSED:
            problems.add(where, f"remove this option: {REFUSED[name]}.")
        elif not option:
            problems.add(where, f"Model Optimizer has no such option. {suggest(name, [*OPTIONS, 'data_type'])}")
        elif option.framework not in (None, framework):
            problems.add(where, f"this option is for {option.framework} sources only. Remove it.")
        elif value is True and option.parse is not syntax.boolean:
            problems.add(where, "this option takes a value, so it belongs in mo_params with one.")
        else:
            try:
                if parsed := option.parse(value):
                    params[name] = parsed
            except ValueError as error:
                problems.add(where, f"{error}.")
    if params:
        for name, message in _combine(params):
            problems.add([*path, name], message)
    return params


def _combine(params: dict[str, Any]) -> list[tuple[str, str]]:
    """Fold the options that say the same thing into one, and return their conflicts."""
    conflicts = []
    if "scale" in params and "scale_values" in params:
        conflicts.append(("scale", "give scale or scale_values, not both."))
    if any(0 in group["values"] for group in params.get("scale_values", ())):
        conflicts.append(("scale_values", "inputs are divided by these, so none can be 0."))
    if "layout" in params and ("source_layout" in params or "target_layout" in params):
        conflicts.append(("layout", "give layout, or source_layout and target_layout, not both."))
    layouts = {item["name"]: item for item in params.pop("source_layout", ())}
    for item in params.pop("target_layout", ()):
        if item["name"] in layouts:
            layouts[item["name"]]["target"] = item["source"]
        else:
            conflicts.append(("target_layout", "give source_layout for the same tensor too."))
    if layouts:
        params["layout"] = list(layouts.values())

    shapes = params.pop("input_shape", None)
    if shapes and "input" not in params:
        params["input"] = [{"type": None, "value": None} | shape for shape in shapes]
    elif shapes:
        by_name = {shape["name"]: shape for shape in shapes}
        if len(shapes) != len(params["input"]):
            conflicts.append(("input_shape", f"{len(shapes)} shapes for the {len(params['input'])} names in input."))
        for cut, shape in zip(params["input"], shapes, strict=False):
            cut["shape"] = by_name.get(cut["name"], shape)["shape"]
    if "batch" in params and any(cut["shape"] for cut in params.get("input", ())):
        batch = params.pop("batch")
        if any(cut["shape"] and cut["shape"][0] != batch for cut in params["input"]):
            conflicts.append(("batch", "the input shape gives another batch. Keep one of the two."))
    return conflicts
