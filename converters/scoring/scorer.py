"""Feeds the manifest's metrics, for the artifact and for the reference alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..protocol import Json
from ..streams import Array, Chunk, Steps
from . import adapters, metrics
from .metrics import Predictions


class Predictor:
    def __init__(self, options: Json) -> None:
        kinds = {metric["type"] for metric in options["metrics"]}
        self._options = options["adapter"] or {"type": "raw" if "psnr" in kinds else "classification", "output": None}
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
            size = (shape[image["layout"].index("H")], shape[image["layout"].index("W")])
        found: dict[str, list[Array]] = {}
        for index in range(count):
            step, row = divmod(index, batch)
            own = {name: steps[step] for name, steps in outputs.items()}
            if self._options["type"] == "ssd":  # One table holds the whole batch.
                own["#image"] = np.array(row)
            elif batch > 1:
                own = {name: array[row : row + 1] if len(array) == batch else array for name, array in own.items()}
            for field, value in self._adapter(own, size).items():
                if field == "detections":
                    geometry = chunk.meta["geometry"][index] if "geometry" in chunk.meta else [*size[::-1], 0, 0]
                    value = np.array(value, np.float64).reshape(-1, 6)
                    value[:, 2:] = value[:, 2:] * np.tile(geometry[:2], 2) + np.tile(geometry[2:], 2)
                found.setdefault(field, []).append(value)
        return {
            field: np.stack(rows).reshape(count, -1) if field == "scores" else rows for field, rows in found.items()
        }


class Scorer:
    def __init__(self, options: Json) -> None:
        self._kinds = [metric["type"] for metric in options["metrics"]]
        self._pairs = [[metrics.KINDS[metric["type"]](metric) for _ in range(2)] for metric in options["metrics"]]
        self._predict = Predictor(options) if self._pairs else None

    def add(self, chunk: Chunk, got: dict[str, Steps], expected: Chunk | None, annotation: Chunk | None) -> None:
        if not self._predict:
            return
        own = self._predict(chunk, got)
        source = self._predict(chunk, expected.arrays) if expected else None
        truth: Any = annotation and (annotation.meta["truth"] or annotation.arrays["truth"])
        for kind, (ours, theirs) in zip(self._kinds, self._pairs):
            if kind == "agreement" and source:
                ours.add(own, source)
                theirs.add(source, source)
            elif kind == "psnr" and source and not (truth and isinstance(truth[0], np.ndarray)):
                ours.add(own, source.get("values", source.get("scores")))
            elif kind != "agreement" and truth:
                ours.add(own, truth)
                if source:
                    theirs.add(source, truth)

    def results(self) -> list[Json]:
        return [
            {"type": kind, "name": ours.name, "value": ours.value(), "source": theirs.value()}
            for kind, (ours, theirs) in zip(self._kinds, self._pairs)
        ]
