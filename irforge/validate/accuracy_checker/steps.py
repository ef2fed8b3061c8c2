"""Restates Accuracy Checker's preprocessing in irforge's steps, for what has no data set: `infer`, and a camera."""

from typing import Any

import msgspec

from irforge.rules.context import Context
from irforge.spec.manifest import layers, mo_syntax
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import BgrToRgb, Letterbox, Normalization, Preprocessing, Resize
from irforge.validate.accuracy_checker import config
from irforge.validate.accuracy_checker.config import Section

_KEPT = ("type", "size", "dst_width", "dst_height", "central_fraction", "mean", "std")
_RGB_READERS = ("pillow_imread", "scipy_imread", "skimage_imread", "tf_imread")


def numbers(value: Any) -> Any:
    """Accuracy Checker also takes "(1, 2, 3)" for a list."""
    try:
        return mo_syntax.channel_values(value)[0]["values"] if isinstance(value, str) else value
    except ValueError:
        return value


def _nearest(step: Section) -> Any:
    """Return irforge's nearest step, or None if there is none."""
    step = layers.fold_case(step)
    kept = {key: numbers(value) if key in ("mean", "std") else value for key, value in step.items() if key in _KEPT}
    if step.get("type") in ("resize", "auto_resize"):
        scale = step.get("aspect_ratio_scale")
        kept |= {"type": "resize", "aspect_ratio_scale": scale if scale in ("greater", "fit_to_window") else None}
    if step.get("type") == "padding":
        return Letterbox(fill=0)
    try:
        return msgspec.convert([kept], Preprocessing)[0]
    except msgspec.ValidationError:
        return Normalization() if step.get("type") == "normalization" else None


def preprocessing(ctx: Context, model: Model) -> tuple[Preprocessing, list[str]]:
    """Return the manifest's steps, or else the nearest to the configuration's, and the steps that have no likeness."""
    if model.validate.preprocessing or not (spec := model.validate.accuracy_checker):
        return model.validate.preprocessing, []
    dataset = config.read(ctx, model, spec).dataset
    reader = dataset.get("reader")
    steps: Preprocessing = (
        [BgrToRgb()] if (reader.get("type") if isinstance(reader, dict) else reader) in _RGB_READERS else []
    )
    unknown = []
    for stated in dataset.get("preprocessing") or ():
        step = _nearest(stated)
        if isinstance(step, Letterbox) and steps and isinstance(steps[-1], Resize):
            steps.pop()
        steps += [step] if step else []
        unknown += [str(stated.get("type"))] if step in (None, Normalization()) else []
    return steps, unknown
