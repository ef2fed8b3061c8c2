"""Feeds the manifest's metrics, for the artifact and for the reference alike."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..contracts import Adapting, MetricRequest, MetricValue, WithMetrics
from ..runtime import streams
from ..runtime.streams import Array, Chunk, Steps
from . import adapters
from .metric import Measuring, Predictions

Runs = Iterable[tuple[Chunk, dict[str, Steps]]]
"""Each chunk of inputs, with its outputs."""


def stored() -> Runs:
    return zip(streams.read("inputs"), (chunk.arrays for chunk in streams.read("outputs")))


class Predictor:
    def __init__(self, options: Adapting) -> None:
        self._options = options["adapter"]
        self._adapter = adapters.make(self._options)
        self._image = next((t for t in options["signature"]["inputs"] if set("HW") <= set(t["layout"] or "")), None)

    def __call__(self, chunk: Chunk, outputs: dict[str, Steps]) -> Predictions:
        count, batch = len(chunk.meta["ids"]), chunk.meta["batch"]
        if self._options["type"] == "classification":
            scores = np.asarray(outputs[adapters.chosen(list(outputs), self._options["output"])], np.float32)
            return {"scores": scores.reshape(chunk.meta["steps"] * batch, -1)[:count]}
        size = (1, 1)
        if image := self._image:
            shape = chunk.arrays[image["name"]][0].shape
            size = (shape[str(image["layout"]).index("H")], shape[str(image["layout"]).index("W")])
        found: dict[str, list[Array]] = {}
        for index in range(count):
            step, row = divmod(index, batch)
            own = {name: steps[step] for name, steps in outputs.items()}
            if batch > 1 and self._options["type"] != "ssd":  # Whose one table holds the whole batch.
                own = {name: array[row : row + 1] if len(array) == batch else array for name, array in own.items()}
            for field, value in self._adapter(own, size, row).items():
                if field == "detections":
                    geometry = chunk.meta["geometry"][index] if "geometry" in chunk.meta else [*size[::-1], 0, 0]
                    value = np.array(value, np.float64).reshape(-1, 6)
                    value[:, 2:] = value[:, 2:] * np.tile(geometry[:2], 2) + np.tile(geometry[2:], 2)
                found.setdefault(field, []).append(value)
        return {
            field: np.stack(rows).reshape(count, -1) if field == "scores" else rows for field, rows in found.items()
        }


def _make(metric: MetricRequest) -> Measuring:
    """The action's `uses` puts this module in its key."""
    made: Measuring = importlib.import_module(f"..metrics.{metric['type']}", __package__).Metric(**metric["options"])
    return made


class Scorer:
    def __init__(self, options: WithMetrics) -> None:
        self._metrics = [(metric, _make(metric), _make(metric)) for metric in options["metrics"]]
        self._predict = Predictor(options) if self._metrics else None

    def add(self, chunk: Chunk, got: dict[str, Steps], expected: Chunk | None, annotation: Chunk | None) -> None:
        if not self._predict:
            return
        own = self._predict(chunk, got)
        source = self._predict(chunk, expected.arrays) if expected else None
        truth: Any = annotation and (annotation.meta["truth"] or annotation.arrays["truth"])
        for metric, ours, theirs in self._metrics:
            if metric["against"] == "reference":
                if source:
                    ours.add(own, source)
                    theirs.add(source, source)
            elif metric["against"] == "either" and source and not (truth and isinstance(truth[0], np.ndarray)):
                ours.add(own, source.get("values", source.get("scores")))
            elif truth:
                ours.add(own, truth)
                if source:
                    theirs.add(source, truth)

    def results(self) -> list[MetricValue]:
        return [
            {"type": metric["type"], "name": ours.name, "value": ours.value(), "source": theirs.value()}
            for metric, ours, theirs in self._metrics
        ]

    def figures(self) -> dict[str, Any]:
        """For the HTML report."""
        return {}
