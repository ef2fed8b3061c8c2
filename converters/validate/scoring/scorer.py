"""Feeds the manifest's metrics, for the artifact and for the reference alike."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...runtime import streams
from ...runtime.streams import Chunk, Feed, Steps
from ..data.contracts import Classes
from ..data.failures import BadAnnotation, LabelCount
from . import adapters
from .contracts import Adapting, MetricRequest, MetricValue, WithMetrics
from .failures import ClassOutOfRange
from .mask_figures import MaskFigures
from .metric import Measuring, Predictions
from .segments import NO_CLASS, Mask


def stored() -> Iterable[tuple[Chunk, dict[str, Steps]]]:
    """Return each chunk of inputs with its outputs."""
    return zip(streams.read("inputs"), (chunk.arrays for chunk in streams.read("outputs")))


def _in_the_original(adapted: Feed, geometry: Sequence[float]) -> dict[str, Any]:
    """Take a prediction back through the preprocessing."""
    placed: dict[str, Any] = dict(adapted)
    if "detections" in placed:
        rows = placed["detections"] = np.array(placed["detections"], np.float64).reshape(-1, 6)
        rows[:, 2:] = rows[:, 2:] * np.tile(geometry[:2], 2) + np.tile(geometry[2:], 2)
    if "keypoints" in placed:
        rows = placed["keypoints"] = np.array(placed["keypoints"], np.float64).reshape(-1, 3)
        rows[:, :2] = rows[:, :2] * geometry[:2] + geometry[2:]
    if "masks" in placed:
        classes = placed["masks"].reshape(placed["masks"].shape[-2:]).astype(np.int32).clip(min=NO_CLASS)
        placed["masks"] = Mask(classes, int(placed.pop("classes", 0)) or None, list(geometry))
    return placed


class Predictor:
    def __init__(self, request: Adapting) -> None:
        self._settings = request["adapter"]
        self.image = next((t for t in request["signature"]["inputs"] if set("HW") <= set(t["layout"] or "")), None)
        channels_last = bool(self.image and str(self.image["layout"]).endswith("C"))
        self._adapter = adapters.make(self._settings, channels_last=channels_last)

    def __call__(self, chunk: Chunk, outputs: dict[str, Steps]) -> Predictions:
        count, batch = len(chunk.meta["ids"]), chunk.meta["batch"]
        if self._settings["type"] == "classification":
            scores = np.asarray(outputs[adapters.chosen(list(outputs), self._settings["output"])], np.float32)
            return {"scores": scores.reshape(chunk.meta["steps"] * batch, -1)[:count]}
        size = (1, 1)
        if image := self.image:
            shape = chunk.arrays[image["name"]][0].shape
            size = (shape[str(image["layout"]).index("H")], shape[str(image["layout"]).index("W")])
        predictions: dict[str, list[Any]] = {}
        for index in range(count):
            step, row = divmod(index, batch)
            of_sample = {name: steps[step] for name, steps in outputs.items()}
            if batch > 1 and self._settings["type"] != "ssd":  # Whose one table holds the whole batch.
                of_sample = {
                    name: array[row : row + 1] if len(array) == batch else array for name, array in of_sample.items()
                }
            geometry = chunk.meta["geometry"][index] if "geometry" in chunk.meta else [*size[::-1], 0, 0]
            for field, value in _in_the_original(self._adapter(of_sample, size, row), geometry).items():
                predictions.setdefault(field, []).append(value)
        return {
            field: np.stack(rows).reshape(count, -1) if field == "scores" else rows
            for field, rows in predictions.items()
        }


def _make(metric: MetricRequest) -> Measuring:
    """Return a new metric. The action's `uses` puts its module in the key."""
    made: Measuring = importlib.import_module(f"..metrics.{metric['type']}", __package__).Metric(**metric["options"])
    return made


def _check_classes(annotated: Classes, count: int) -> None:
    """Fail if the annotation's classes do not fit. A single output is the class, or the probability of class 1."""
    if count > 1 and annotated["implied"] not in (None, count):
        raise BadAnnotation(
            f"The annotation has {annotated['implied']} classes, and the model has {count}, so their order "
            "cannot number them. List the model's classes in a labels file."
        )
    if 1 < count <= annotated["highest"]:
        raise ClassOutOfRange(annotated["highest"], count, annotated["named"])
    if annotated["named"] and 1 < count != annotated["named"]:
        raise LabelCount(annotated["named"], count)


class Scorer:
    def __init__(self, request: WithMetrics) -> None:
        self._metrics = [(metric, _make(metric), _make(metric)) for metric in request["metrics"]]
        self._predict = Predictor(request) if self._metrics or request["adapter"]["type"] == "segmentation" else None
        annotated = any(metric["against"] == "annotation" for metric in request["metrics"])
        self._classes = request.get("classes") if annotated else None
        self._masks = MaskFigures(self._predict.image if self._predict else None, request["rgb"])
        self._annotated: set[int] = set()

    def add(self, chunk: Chunk, got: dict[str, Steps], expected: Chunk | None, annotation: Chunk | None) -> None:
        if not self._predict:
            return
        predicted = self._predict(chunk, got)
        source = self._predict(chunk, expected.arrays) if expected else None
        truth: Any = annotation and (annotation.meta["truth"] or annotation.arrays["truth"])
        if self._classes and "scores" in predicted:
            _check_classes(self._classes, predicted["scores"].shape[1])
        if "masks" in predicted:
            self._masks.add(chunk, predicted["masks"], source["masks"] if source else None, truth)
        for index, (metric, ours, theirs) in enumerate(self._metrics):
            if metric["against"] == "reference":
                if source:
                    ours.add(predicted, source)
                    theirs.add(source, source)
            elif metric["against"] == "either" and source and not (truth and isinstance(truth[0], np.ndarray)):
                ours.add(predicted, source.get("values", source.get("scores")))
            elif truth:
                self._annotated.add(index)
                ours.add(predicted, truth)
                if source:
                    theirs.add(source, truth)

    def results(self) -> list[MetricValue]:
        def chance(metric: Measuring) -> float:
            return float(getattr(metric, "chance", float)() or 0)

        return [
            {
                "type": metric["type"],
                "name": ours.name,
                "value": ours.value(),
                "source": (source := theirs.value()),
                "chance": chance(ours if source is None else theirs) if index in self._annotated else None,
            }
            for index, (metric, ours, theirs) in enumerate(self._metrics)
        ]

    def figures(self) -> dict[str, Any]:
        """Return the pictures for the HTML report."""
        return {"masks": self._masks.worst} if self._masks.worst else {}
