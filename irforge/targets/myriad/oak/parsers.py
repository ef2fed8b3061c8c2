"""Chooses the head of an archive by which DepthAI's parsers read a classifier or a mask as irforge's adapter does."""

from typing import Any, Literal

from msgspec.structs import replace

from irforge.base.errors import TaskError
from irforge.converters.contracts import Nothing, Port
from irforge.converters.validate.compare.contracts import HEADS
from irforge.engine.action import Action
from irforge.rules.context import Context
from irforge.rules.products import Ir
from irforge.spec.manifest.model import Deployment, Model
from irforge.targets.myriad.blob import reading

Json = dict[str, Any]
Values = Literal["softmax", "probabilities", "classes", "logits"]

_ENDS: dict[str, Values] = {"softmax": "softmax", "sigmoid": "probabilities", "topk": "classes", "argmax": "classes"}
_ONLY_MOVING = ("Convert", "Copy", "Permute")
_MOST_CLASSES = 255
"""A mask has a byte for each pixel, and 255 stands for no class."""


def adapter_of(model: Model) -> Json:
    """Return the adapter as the manifest has it, without its defaults."""
    adapter = model.table.adapter or {}
    return {"type": adapter} if isinstance(adapter, str) else adapter


def with_planar_masks(variant: Deployment, ir: Ir) -> Deployment:
    """Return the variant with a mask's classes first, as DepthAI takes any four axes of a blob for NCHW."""
    target = variant.target
    last = {tensor["name"]: "NCHW" for tensor in ir.signature["outputs"] if tensor["layout"] == "NHWC"}
    if adapter_of(variant.model).get("type") != "segmentation" or not last or target.options.output_layout:
        return variant
    return replace(variant, target=replace(target, options=replace(target.options, output_layout=last)))


def output_of(adapter: Json, outputs: list[Port], ir: Ir) -> Port | None:
    """Return the output that the adapter reads, if DepthAI has a parser for it."""
    aliases = {tensor["name"]: tensor["aliases"] for tensor in ir.signature["outputs"]}
    chosen = [port for port in outputs if adapter.get("output") in (None, port["name"], *aliases.get(port["name"], ()))]
    return chosen[0] if len(chosen) == 1 and adapter.get("type") in ("ssd", "classification", "segmentation") else None


def _values(ctx: Context, ir: Ir, port: Port) -> Values:
    """Return what the output holds, by the last layer that computes it."""
    if port["precision"] == "I32":
        return "classes"
    if not ir.files:
        file = ir.source.files["model.blob"]
        kinds = [stage["kind"] for stage in reading.facts(ctx.readable(file), file.label)[1]]
        return _ENDS.get(next((kind.lower() for kind in reversed(kinds) if kind not in _ONLY_MOVING), ""), "logits")
    heads = ctx.run(Action.of(HEADS, "openvino", ir.files, Nothing())).data["outputs"]
    head = heads[[tensor["name"] for tensor in ir.signature["outputs"]].index(port["name"])]
    return _ENDS.get(head["end"].lower(), "probabilities" if head["probabilities"] == 1 else "logits")


def _unreadable(port: Port, why: str, cure: str) -> TaskError:
    message = f"DepthAI would misread the mask {port['name']}, as {why}. {cure}, or set nn_archive = false."
    return TaskError(message, key="adapter")


def _mask(adapter: Json, port: Port, values: Values) -> Json:
    shape, threshold = port["shape"], adapter.get("threshold")
    if len(shape) == 4 and port["layout"] == "NHWC" and port["memory_order"] == "NCHW":
        shape = [shape[0], shape[3], *shape[1:3]]
    elif len(shape) not in (3, 4) or (adapter.get("layout") or ("HWC" if shape[-1] < shape[-3] else "CHW")) != "CHW":
        raise _unreadable(port, f"it takes {shape} for classes, height and width", "Export it in that order")
    channels = shape[-3]
    if channels > _MOST_CLASSES:
        raise _unreadable(port, f"it has over {_MOST_CLASSES} classes", "Remove the adapter")
    if values == "classes":
        if port["precision"] != "I32":
            cure = f'Give the target output_precision = {{ "{port["name"]}" = "I32" }}'
            raise _unreadable(port, "it takes a map of classes only as integers", cure)
        return {"n_classes": 0, "is_softmax": False, "classes_in_one_layer": True}
    metadata: Json = {"n_classes": channels, "is_softmax": values != "logits"}
    if channels > 1:
        if values == "logits" and port["precision"] == "FP32":
            raise _unreadable(port, "it drops scores below 0 unless they are FP16", "Remove output_precision")
        return metadata
    if threshold is not None and threshold < 0:
        raise _unreadable(port, "it takes a threshold below 0 for none", "Give one of 0 or more")
    return metadata | {"conf_threshold": (0 if values == "logits" else 0.5) if threshold is None else threshold}


def head(ctx: Context, adapter: Json, ir: Ir, port: Port) -> Json:
    """Return the head for a classifier or a mask, without the names of its classes."""
    values = _values(ctx, ir, port)
    if adapter["type"] == "segmentation":
        return {"parser": "SegmentationParser", "metadata": _mask(adapter, port, values), "outputs": [port["name"]]}
    count = 1 if values == "classes" else max(port["shape"][1:] or port["shape"])
    # The parser for classes takes only scores that sum to 1, or makes them so. The other passes on what it gets.
    if count == 1 or values == "probabilities":
        return {"parser": "RegressionParser", "metadata": {"n_classes": count}, "outputs": [port["name"]]}
    metadata = {"n_classes": count, "is_softmax": values == "softmax"}
    return {"parser": "ClassificationParser", "metadata": metadata, "outputs": [port["name"]]}
