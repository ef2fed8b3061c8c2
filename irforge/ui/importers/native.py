"""Says in irforge's own keys what a section of Accuracy Checker's does, where they mean exactly the same."""

from typing import Any

from irforge.spec.manifest import adapters, schema
from irforge.spec.manifest.problems import Problems
from irforge.validate.accuracy_checker.config import Section
from irforge.validate.accuracy_checker.steps import numbers

_SIZE = {"size", "dst_width", "dst_height"}
_STEPS = {"resize": _SIZE, "bgr_to_rgb": set(), "rgb_to_bgr": set(), "normalization": {"mean", "std"}}
_DATASET = {"name", "data_source", "annotation_conversion", "annotation", "preprocessing", "metrics", "batch", "reader"}

_YOLO = {"classes": "classes", "anchors": "anchors", "threshold": "confidence_threshold", "raw_output": "raw_output"}
_YOLO |= {"anchor_masks": "anchor_masks", "outputs": "outputs"}
_YOLO_DEFAULTS = {"type": "yolo", "classes": 20, "confidence_threshold": 0.001, "raw_output": False}
_ANCHORS = {
    "yolo_v2": [1.3221, 1.73145, 3.19275, 4.00944, 5.05587, 8.09892, 9.47112, 4.84053, 11.2364, 10.0071],
    "tiny_yolo_v2": [1.08, 1.19, 3.42, 4.41, 6.63, 11.38, 9.42, 5.11, 16.62, 10.52],
    "yolo_v3": [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326],
    "tiny_yolo_v3": [10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319],
}
"""Accuracy Checker's named anchors. An adapter that is given none has those of its own name."""
_ADAPTERS: dict[str, tuple[Section, dict[str, str]]] = {
    "classification": ({"type": "classification"}, {"classification_output": "output"}),
    "segmentation": ({"type": "segmentation"}, {"make_argmax": ""}),
    "ssd": ({"type": "ssd", "confidence_threshold": 0}, {}),
    "ultra_lightweight_face_detection": (
        {"type": "boxes", "confidence_threshold": 0.7},
        {"boxes_out": "boxes_out", "scores_out": "scores_out", "score_threshold": "confidence_threshold"},
    ),
    "yolo_v2": (_YOLO_DEFAULTS | {"version": 2}, _YOLO | {"num": "", "coords": "", "cells": ""}),
    "yolo_v3": (_YOLO_DEFAULTS | {"version": 3, "classes": 80}, _YOLO | {"num": "", "coords": "", "cells": ""}),
}
"""Each adapter's defaults in Accuracy Checker, and our name for each option. One with none follows from the tensors."""


def _fits(value: Any, kind: Any) -> bool:
    problems = Problems()
    problems.convert(value, kind, [])
    return not problems


def adapter(section: Any) -> str | Section | None:
    """Return irforge's adapter for Accuracy Checker's. It serves `infer` and cameras, which run no Accuracy Checker."""
    options = dict(section) if isinstance(section, dict) else {"type": section}
    defaults, names = _ADAPTERS.get(kind := str(options.pop("type", None)), ({}, {}))
    if not defaults or options.keys() - names.keys():
        return None
    table = defaults | {names[key]: value for key, value in options.items() if names[key]}
    if "anchors" in names:
        table["anchors"] = _ANCHORS.get(str(anchors := table.get("anchors", kind))) or numbers(anchors)
    if not _fits({key: value for key, value in table.items() if key != "type"}, adapters.BUILT_IN[table["type"]]):
        return None
    return table if len(table) > 1 else str(table["type"])


def _preprocessing(sections: list[Section]) -> list[Section] | None:
    """Return the same steps in irforge's keys, if there are any.

    Accuracy Checker does not resize what is given no size, and resizes again in floating point.
    """
    kinds = [step.get("type") for step in sections]
    known = all(
        kind in _STEPS and step.keys() - {"type"} <= _STEPS[kind] for kind, step in zip(kinds, sections, strict=True)
    )
    sized = [step for step in sections if step.get("type") == "resize" and step.keys() & _SIZE]
    if not known or len(sized) != 1 or kinds.count("resize") != 1 or "normalization" in kinds[: kinds.index("resize")]:
        return None
    steps = [step | {key: numbers(step[key]) for key in ("mean", "std") if key in step} for step in sections]
    return steps if _fits(steps, schema.Preprocessing) else None


def validation(launcher: Section, dataset: Section) -> Section | None:
    """Return the `validate` table of a plain classification, with the paths as the configuration names them.

    Detection has none: `has_background`, `imageset_file`, COCO's numbering and the handling of boxes all differ.
    """
    conversion, metrics = dataset.get("annotation_conversion") or {}, dataset.get("metrics") or []
    plain = (
        launcher in ({"adapter": "classification"}, {"adapter": {"type": "classification"}})
        and dataset.keys() <= _DATASET
        and dataset.get("reader", "opencv_imread") == "opencv_imread"
        and conversion.keys() == {"converter", "annotation_file"}
        and conversion["converter"] == "imagenet"
        and all(metric.get("type") == "accuracy" and metric.keys() <= {"type", "name", "top_k"} for metric in metrics)
    )
    if not (plain and "data_source" in dataset and (steps := _preprocessing(dataset.get("preprocessing") or []))):
        return None
    table = {"data": dataset["data_source"], "annotation": conversion["annotation_file"]}
    table |= {"preprocessing": steps, "metrics": metrics}
    return table if _fits(table, schema.Validate) else None
