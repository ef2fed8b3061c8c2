"""Adds to a draft what its file states of itself: an Ultralytics export's metadata, or an NN Archive's config."""

from typing import Any

from irforge.formats import nn_archive
from irforge.formats.onnx import ultralytics
from irforge.rules.formats import FORMATS
from irforge.run.recorder import Recorder
from irforge.ui.importers.editor import Draft, Editor
from irforge.ui.importers.looking import BUILT_IN

_ADAPTERS = {
    "SSD": "ssd",
    "MOBILENET": "ssd",
    "ClassificationParser": "classification",
    "SegmentationParser": "segmentation",
}
_RESIZING = {
    "LETTERBOX": [{"type": "letterbox"}],
    "STRETCH": [{"type": "resize"}],
    "CROP": [{"type": "resize", "aspect_ratio_scale": "greater"}, {"type": "crop"}],
}


def _of_an_export(metadata: ultralytics.Metadata, draft: Draft, defaults: dict[str, Any]) -> list[str]:
    means = {"mean_values": [0]} if "mean_values" in defaults else {}
    draft.table["mo_params"] = means | ({"scale_values": [255]} if "scale_values" in defaults else {"scale": 255})
    draft.table["mo_flags"] = ["reverse_input_channels"] * (metadata.channels == 3)
    draft.table["validate"] = {"preprocessing": _RESIZING["CROP" if metadata.task == "classify" else "LETTERBOX"]}
    if metadata.size and metadata.dynamic:
        draft.table["mo_params"]["input_shape"] = [1, metadata.channels, *metadata.size]
    draft.table["adapter"] = {"detect": "yolo", "classify": "classification"}.get(metadata.task or "")
    draft.remarks.append(BUILT_IN)
    return metadata.names


def _of_an_archive(model: nn_archive.Described, draft: Draft, *, compiled: bool) -> list[str]:
    means = {tensor.name: tensor.preprocessing.mean for tensor in model.inputs if any(tensor.preprocessing.mean or ())}
    scales = {
        tensor.name: tensor.preprocessing.scale
        for tensor in model.inputs
        if set(tensor.preprocessing.scale or ()) - {1}
    }
    rgb = any(tensor.takes_rgb(compiled=compiled) for tensor in model.inputs)
    steps = _RESIZING.get(next((tensor.preprocessing.resize_mode for tensor in model.inputs), None) or "", [])
    if compiled:
        steps = [*steps, *[{"type": "bgr_to_rgb"}] * rgb]
    elif means or scales or rgb:
        draft.table["mo_params"] = {"mean_values": means or None, "scale_values": scales or None}
        draft.table["mo_flags"] = ["reverse_input_channels"] * rgb
        draft.remarks.append(BUILT_IN)
    draft.table["validate"] = {"preprocessing": steps} if steps else None
    for head in (model.heads or ())[:1]:
        plain_boxes = not {"anchors", "mask_outputs", "keypoints_outputs"} & {k for k, v in head.metadata.items() if v}
        yolo = head.parser.startswith("YOLO") and plain_boxes and len(head.outputs or ()) > 1
        draft.table["adapter"] = "yolo" if yolo else _ADAPTERS.get(head.parser)
        return [str(name) for name in head.metadata.get("classes") or ()]
    return []


def complete(draft: Draft, editor: Editor) -> None:
    def read(recorder: Recorder) -> list[str]:
        source = FORMATS[recorder.task.model.format].gather(recorder, recorder.task.model)
        if config := nn_archive.config_of(recorder, source):
            return _of_an_archive(config, draft, compiled=source.form["framework"] == "blob")
        metadata = ultralytics.metadata(recorder, source)
        return (
            _of_an_export(metadata, draft, editor.content().get("defaults", {}).get("mo_params", {}))
            if metadata.task
            else []
        )

    if draft.table.keys() & {"onnx_model", "model"} and (labels := editor.sketch(draft).ask(read)):
        draft.table["labels"] = editor.write_labels(labels, draft)
