"""`nn_archive`: the blob with a config.json that tells DepthAI how to feed it and how to read its outputs."""

from typing import Any

import msgspec

from irforge.base.errors import TaskError
from irforge.converters.contracts import Port
from irforge.converters.targets.myriad.contracts import NN_ARCHIVE, Archiving, YoloHead
from irforge.engine.action import Action, File
from irforge.formats import nn_archive
from irforge.formats.onnx import ultralytics
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir
from irforge.rules.tensors import with_memory_shape
from irforge.spec.manifest.model import Deployment, Model
from irforge.spec.manifest.schema import Crop, Letterbox, Resize
from irforge.targets.myriad.oak import feeding, parsers
from irforge.targets.myriad.oak.heads import has_it
from irforge.validate.accuracy_checker.steps import preprocessing
from irforge.validate.data import labels

Json = dict[str, Any]

_TYPES = {"U8": "uint8", "FP16": "float16", "FP32": "float32", "I32": "int32"}
_LAYOUTS = {1: "C", 2: "NC", 3: "NCD", 4: "NCHW", 5: "NCDHW"}
_CONFIDENCE, _OVERLAP, _MOST = 0.5, 0.5, 300
_NO_SUPPRESSION = 0.999
"""The overlap that suppresses nothing, for a model that was trained to give one box for each object."""


def _tensor(tensor: Port) -> Json:
    shape = with_memory_shape(tensor)["memory_shape"]
    layout = tensor["memory_order"] or _LAYOUTS.get(len(shape)) or "NCDEFGHW"[: len(shape)]
    return {"name": tensor["name"], "dtype": _TYPES[tensor["precision"]], "shape": shape or [1], "layout": layout}


def _resize_mode(ctx: Context, model: Model) -> Json:
    modes = {Letterbox: "LETTERBOX", Crop: "CROP", Resize: "STRETCH"}
    kinds = {type(step) for step in preprocessing(ctx, model)[0]}
    return next(({"resize_mode": mode} for kind, mode in modes.items() if kind in kinds), {})


def _input(ctx: Context, model: Model, ir: Ir, tensor: Port) -> Json:
    """Describe an input. The mean and the scale are in the blob, so none is left to apply."""
    described = _tensor(tensor)
    layout, channels = described["layout"], dict(zip(described["layout"], described["shape"], strict=False)).get("C")
    if not set("CHW") <= set(layout) or channels not in (1, 3):
        return described | {"input_type": "raw", "preprocessing": {}}
    order = "RGB" if feeding.takes_rgb(ctx, model, ir, tensor["name"]) else "BGR"
    colours = {"U8": f"{order}888", "FP16": f"{order}F16F16F16"}
    frame = ({"U8": "GRAY8", "FP16": "GRAYF16"} if channels == 1 else colours).get(tensor["precision"])
    frame = frame + ("i" if layout[-1] == "C" else "p") if frame and channels == 3 else frame
    steps = {"mean": [0] * channels, "scale": [1] * channels, "dai_type": frame, **_resize_mode(ctx, model)}
    return described | {"input_type": "image", "preprocessing": steps}


def _detector(given: Json, classes: int, overlap: float = _OVERLAP) -> Json:
    """Return a detector's thresholds. An adapter's defaults are for measuring, and would flood a camera with boxes."""
    return {
        "n_classes": classes,
        "iou_threshold": given.get("nms_threshold", overlap),
        "conf_threshold": given.get("confidence_threshold", _CONFIDENCE),
        "max_det": given.get("keep_top_k", _MOST),
    }


def _yolo(given: Json, names: list[str], head: YoloHead | None, classes: int = 0) -> Json:
    grids = sorted(name for name in names if "yolo" in name)
    more = sorted(name for name in names if name.endswith("_masks") or name.startswith("kpt_"))
    overlap = _NO_SUPPRESSION if head and head["table"] in ("best", "corners") else _OVERLAP
    metadata = _detector(given, head["classes"] if head else classes, overlap)
    metadata |= {"yolo_outputs": grids, "subtype": "yolov5" if head and head["anchors"] else "yolov8"}
    if head:
        metadata |= {"strides": head["strides"], "anchors": head["anchors"]}
    if head and head["masks"]:
        metadata |= {
            "mask_outputs": more,
            "protos_outputs": names[-1],
            "n_prototypes": head["masks"],
            "is_softmax": True,
        }
    if head and head["points"]:
        metadata |= {"keypoints_outputs": more, "n_keypoints": head["points"]}
    return {"parser": "YOLO", "metadata": metadata, "outputs": names}


def _head(ctx: Context, given: Json, ir: Ir, artifact: Artifact) -> Json | None:
    outputs = artifact.tensors["outputs"]
    names, head = [tensor["name"] for tensor in outputs], artifact.facts.get("camera_head")
    if head or (has_it(ir) and all("yolov6r2" in name for name in names)):
        return _yolo(given, names, head, outputs[0]["shape"][1] - 5)
    if not (tensor := parsers.output_of(given, artifact.tensors["outputs"], ir)):
        return None
    if given["type"] == "ssd":
        return {"parser": "SSD", "metadata": _detector(given, 0), "outputs": [tensor["name"]]}
    return parsers.head(ctx, given, ir, tensor)


def _name_the_classes(head: Json, names: labels.Names) -> None:
    """Write the labels into the head. Classes that have none go by their numbers."""
    metadata, count = head["metadata"], head["metadata"]["n_classes"]
    if head["parser"] == "SegmentationParser" and count == 1 and names:  # Its parser has no class for the background.
        names = {0: names[max(names)]} if max(names) == 1 else names
    if not (head["parser"] == "RegressionParser" and count == 1):
        labels.check(names, count, background=not head["parser"].startswith("YOLO"))
    if (count := max(count, max(names, default=-1) + 1)) and (names or not metadata["classes"]):
        metadata.update(classes=[names.get(index, str(index)) for index in range(count)], n_classes=count)


def _with(artifact: Artifact, file: File, inputs: dict[str, Json], heads: list[Json]) -> Artifact:
    """Return the artifact with its archive, and with what that tells a camera to do, for `irforge diff` to compare."""
    stated = {f"{key} of {name}": value for name, steps in inputs.items() for key, value in steps.items()}
    for place, head in enumerate(heads, 1):
        settings = {"parser": head["parser"], **head["metadata"]}
        stated |= {key + f" of head {place}" * (place > 1): value for key, value in settings.items()}
    classes = dict(enumerate(map(str, stated.pop("classes", None) or ())))
    about = {"labels": classes, "archive": {key: str(value) for key, value in stated.items() if value is not None}}
    facts = artifact.facts | {"nn_archive": {"preprocessing": inputs, "heads": heads}}
    return artifact._replace(files=artifact.files | {".tar.xz": file}, facts=facts, about=about)


def _copied(
    ctx: Context, archive: File, config: nn_archive.Described, names: labels.Names, artifact: Artifact
) -> Artifact:
    """Return the artifact with the archive that its blob came in, whose config says more than irforge can tell."""
    described = msgspec.to_builtins(config)
    heads = described["heads"] or []
    if names and heads and list(names.values()) != heads[0]["metadata"].get("classes"):
        raise TaskError(
            f"labels differs from the classes in {archive.label}, which is copied as it is. Remove labels, or "
            "unpack the archive and give its blob as the model.",
            key="labels",
        )
    ctx.note("The archive is the source's own, so the thresholds of the manifest are not in it.")
    return _with(artifact, archive, {item["name"]: item["preprocessing"] for item in described["inputs"]}, heads)


def _carried(earlier: list[nn_archive.Head], artifact: Artifact) -> list[Json]:
    """Return the heads of the archive that the model came in, as far as the blob still has their outputs."""
    names = {tensor["name"] for tensor in artifact.tensors["outputs"]}
    fitting = (head for head in earlier if set(head.outputs or ()) <= names and not artifact.restoring)
    return [msgspec.to_builtins(head) for head in fitting if not head.metadata.get("postprocessor_path")]


def added(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Artifact:
    model, suffix = variant.model, ".superblob" if ".superblob" in artifact.files else ".blob"
    names = labels.read(ctx, model)
    config = nn_archive.config_of(ctx, ir.source)
    if ir.source.archive and config and not ir.files:
        return _copied(ctx, ir.source.archive, config, names, artifact)
    given = parsers.adapter_of(model)
    earlier = (config.heads or []) if config else []
    heads = _carried(earlier, artifact)
    if lost := len(earlier) - len(heads):
        ctx.note(
            f"Left out {lost} of the heads of the source's archive. A head is carried over only if it needs no other "
            "file and the blob still has its outputs."
        )
    if not heads and (head := _head(ctx, given, ir, artifact)):
        stated = ultralytics.metadata(ctx, ir.source).names
        head["metadata"]["classes"] = stated if len(stated) == head["metadata"]["n_classes"] else []
        heads = [head]
    for head in heads[:1]:  # The labels are those of the first head.
        head["metadata"] = {"n_classes": 0, "classes": []} | head["metadata"]
        _name_the_classes(head, names)
    inputs = [_input(ctx, model, ir, tensor) for tensor in artifact.tensors["inputs"]]
    described = {
        "metadata": {"name": model.name, "path": model.name + suffix, "precision": "float16"},
        "inputs": inputs,
        "outputs": list(map(_tensor, artifact.tensors["outputs"])),
        "heads": heads,
    }
    request = Archiving(config={"config_version": "1.0", "model": described})
    result = ctx.run(Action.of(NN_ARCHIVE, "openvino", {"model": artifact.files[suffix]}, request))
    file = result.file("model.tar.xz", "the archive")
    return _with(artifact, file, {item["name"]: item["preprocessing"] for item in inputs}, heads)
