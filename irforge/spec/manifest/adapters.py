"""The options of the adapters, which turn raw outputs into predictions. `converters/validate/scoring/` runs them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from irforge.base import entry_points
from irforge.base.errors import suggest
from irforge.converters.contracts import Tensor
from irforge.spec.manifest.metrics import TABLES
from irforge.spec.manifest.problems import Problems
from irforge.spec.manifest.schema import ModelTable
from irforge.spec.manifest.text import KeyPath
from irforge.spec.manifest.values import Finite, Fraction, Positive, Table


class OneOutput(Table):
    output: str | None = None


class Spatial(OneOutput):
    layout: Literal["CHW", "HWC"] | None = None


class Segmentation(Spatial):
    threshold: Finite | None = None


class Keypoints(Spatial):
    units: Literal["fractions", "pixels", "centred"] | None = None
    order: Literal["xy", "yx", "xxyy"] = "xy"
    values_per_point: Annotated[int, msgspec.Meta(ge=2)] | None = None
    cell_offset: Fraction = 0.5


class Detector(Table):
    confidence_threshold: Fraction = 0.01
    label_offset: int = 0


class Ssd(Detector):
    output: str | None = None


class Suppressing(Detector):
    nms_threshold: Fraction = 0.45
    keep_top_k: Positive = 200


class Boxes(Suppressing):
    boxes_out: str | None = None
    scores_out: str | None = None
    background: bool = True


class Yolo(Suppressing):
    version: Literal[2, 3, 5, 8, 10] | None = None
    classes: Positive | None = None
    anchors: list[float] = []
    anchor_masks: list[list[int]] = []
    outputs: list[str] = []
    raw_output: bool = True

    def __post_init__(self) -> None:
        if (self.version in (2, 3) and not self.anchors) or len(self.anchors) % 2:
            raise ValueError("versions 2 and 3 need anchors, as width and height pairs")


BUILT_IN: dict[str, type[Table]] = {
    "classification": OneOutput,
    "raw": OneOutput,
    "ssd": Ssd,
    "boxes": Boxes,
    "yolo": Yolo,
    "segmentation": Segmentation,
    "keypoints": Keypoints,
}
_USUAL_METRICS = {
    "classification": "accuracy",
    "raw": "cosine",
    **dict.fromkeys(("ssd", "boxes", "yolo"), "map"),
    "segmentation": "mean_iou",
    "keypoints": "pck",
}


def _split(spec: str | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    options = {"type": spec} if isinstance(spec, str) else dict(spec)
    return str(options.pop("type", "")), options


def with_a_metric(table: ModelTable) -> ModelTable:
    """Return the table with the adapter's usual metric, if it has an annotation that no metric would read."""
    validate = table.validate
    if not (validate and validate.annotation) or any(metric.kind.truth for metric in validate.metrics):
        return table
    if not (usual := _USUAL_METRICS.get(_split(table.adapter or "classification")[0])):
        return table
    return replace(table, validate=replace(validate, metrics=[*validate.metrics, TABLES[usual]()]))


def check(spec: str | dict[str, Any], path: KeyPath, problems: Problems) -> str:
    """Check an adapter's options, and return its type."""
    name, options = _split(spec)
    if name in BUILT_IN:
        problems.convert(options, BUILT_IN[name], path)
    elif name not in entry_points.named("adapters"):
        problems.add(path, f'"{name}" is no adapter. {suggest(name, [*BUILT_IN, *entry_points.named("adapters")])}')
    return name


def read_by(adapter: Mapping[str, Any], outputs: list[Tensor]) -> set[str]:
    """Return the outputs that a resolved adapter reads. One that names none reads them all."""
    named = {adapter.get(key) for key in ("output", "boxes_out", "scores_out")} | set(adapter.get("outputs") or ())
    whole = named == {None} or (adapter["type"] == "boxes" and not (adapter["boxes_out"] and adapter["scores_out"]))
    return {tensor["name"] for tensor in outputs if whole or named & {tensor["name"], *tensor["aliases"]}}


def resolve(spec: str | dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """Return the adapter's options with their defaults, and the source file of one that comes from another package."""
    name, options = _split(spec)
    if name in BUILT_IN:
        return {"type": name} | msgspec.structs.asdict(msgspec.convert(options, BUILT_IN[name])), None
    point = entry_points.named("adapters")[name]
    return {"type": "plugin", "function": point.attr, "options": options}, entry_points.source_file(point.module)
