"""Adds to a draft what its file states of itself: an Ultralytics export's metadata, or an NN Archive's config."""

from typing import Any

from irforge.formats import nn_archive
from irforge.formats.onnx import ultralytics
from irforge.rules.formats import FORMATS
from irforge.run.recorder import Recorder
from irforge.ui.importers.editor import Draft, Editor
from irforge.ui.importers.looking import BUILT_IN, with_task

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


def _of_an_export(said: ultralytics.Metadata, draft: Draft, defaults: dict[str, Any]) -> list[str]:
    own = {"mean_values": [0]} if "mean_values" in defaults else {}
    draft.table["mo_params"] = own | ({"scale_values": [255]} if "scale_values" in defaults else {"scale": 255})
    draft.table["mo_flags"] = ["reverse_input_channels"] * (said.channels == 3)
    draft.table["validate"] = {"preprocessing": _RESIZING["CROP" if said.task == "classify" else "LETTERBOX"]}
    if said.size and said.dynamic:
        draft.table["mo_params"]["input_shape"] = [1, said.channels, *said.size]
    draft.table["adapter"] = {"detect": "yolo", "classify": "classification"}.get(said.task or "")
    draft.remarks.append(BUILT_IN)
    return said.names


def _of_an_archive(model: nn_archive.Described, draft: Draft, *, compiled: bool) -> list[str]:
    means = {own.name: own.preprocessing.mean for own in model.inputs if any(own.preprocessing.mean or ())}
    scales = {own.name: own.preprocessing.scale for own in model.inputs if set(own.preprocessing.scale or ()) - {1}}
    rgb = any(tensor.takes_rgb(compiled=compiled) for tensor in model.inputs)
    steps = _RESIZING.get(next((own.preprocessing.resize_mode for own in model.inputs), None) or "", [])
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
    def read(task: Recorder) -> list[str]:
        source = FORMATS[task.work.model.format].gather(task, task.work.model)
        if config := nn_archive.config_of(task, source):
            return _of_an_archive(config, draft, compiled=source.form["framework"] == "blob")
        said = ultralytics.metadata(task, source)
        return (
            _of_an_export(said, draft, editor.content().get("defaults", {}).get("mo_params", {})) if said.task else []
        )

    if draft.table.keys() & {"onnx_model", "model"} and (labels := with_task(draft, editor, read)):
        draft.table["labels"] = editor.write_labels(labels, draft)
