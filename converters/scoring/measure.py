"""Runs an artifact over the data and measures it. It passes no verdict: thresholds are the host's business."""

from __future__ import annotations

import itertools
import json
import os
import statistics
import time
from collections.abc import Iterator
from typing import Callable

import numpy as np

from .. import streams
from ..data import text
from ..protocol import Json
from ..stepping import Infer, Stepper
from ..streams import Array, Chunk, Steps
from . import adapters, thumbnails
from .errors import LOWEST, Errors
from .scorer import Predictor, Scorer

RunChunk = Callable[[Chunk], dict[str, Steps]]

_WORST_SAMPLES = 4
_LATENCY_SECONDS, _LATENCY_RUNS = 0.05, 15


def _latency(infer: Infer, chunk: Chunk) -> float:
    """The median of a few single inferences, in milliseconds."""
    feed = chunk.feed(0)
    times: list[float] = []
    while len(times) < _LATENCY_RUNS and (len(times) < 2 or sum(times) < _LATENCY_SECONDS):
        start = time.perf_counter()
        infer(feed)
        times.append(time.perf_counter() - start)
    return round(statistics.median(times[1:]) * 1000, 4)


def _optional(name: str) -> Iterator[Chunk | None]:
    return streams.read(name) if os.path.exists(f"in/streams/{name}.stream") else itertools.repeat(None)


def _compare(errors: Errors, got: Steps, expected: Steps | None, chunk: Chunk, offset: int) -> Array:
    if not isinstance(got, list) and not isinstance(expected, list):
        return errors.add(got, expected, chunk, 0, offset)
    pairs = ((got[step][None], None if expected is None else expected[step][None]) for step in range(len(got)))
    return np.concatenate([errors.add(own, other, chunk, step, offset) for step, (own, other) in enumerate(pairs)])


def _predictions(run_chunk: RunChunk, options: Json) -> Json:
    """For `irforge infer`: the best classes or detections of each sample."""
    predict, top = Predictor(options), options["top_k"]
    labels = text.read_labels("in/labels") if os.path.exists("in/labels") else {}
    found = []
    for chunk in streams.read("inputs"):
        field, rows = next(iter(predict(chunk, run_chunk(chunk)).items()))
        for row in (np.nan_to_num(row) for row in rows):
            if field == "detections":
                best = [(int(d[0]), d[1], d[2:].round(1).tolist()) for d in row[np.argsort(-row[:, 1])[:top]]]
            else:
                scores = row.reshape(-1)
                best = [(int(index), scores[index], None) for index in np.argsort(-scores, kind="stable")[:top]]
            found.append([{"index": i, "label": labels.get(i), "score": float(s), "box": box} for i, s, box in best])
    return {"predictions": found}


def measure(infer: Infer | None, options: Json, run_chunk: RunChunk | None = None) -> Json:
    """`run_chunk` is a faster way than `infer` to run many independent steps. With no `infer`, nothing is timed."""
    signature = options["signature"]
    if not run_chunk:
        assert infer
        run_chunk = Stepper(infer, signature)
    if "top_k" in options:
        return _predictions(run_chunk, options)
    scorer = Scorer(options)
    outputs: dict[str, Errors] = {}
    worst: list[tuple[float, str, streams.Feed]] = []
    offset = samples = 0
    latency = None
    for chunk, expected, annotation in zip(streams.read("inputs"), _optional("expected"), _optional("truth")):
        got = run_chunk(chunk)
        latency = _latency(infer, chunk) if infer and latency is None else latency
        by_step = np.zeros(chunk.meta["steps"])
        for name, steps in got.items():
            reference = expected.arrays.get(name) if expected else None
            by_step = np.maximum(by_step, _compare(outputs.setdefault(name, Errors()), steps, reference, chunk, offset))
        scorer.add(chunk, got, expected, annotation)
        for step in np.argsort(-by_step, kind="stable")[: _WORST_SAMPLES if expected else 0]:
            if len(worst) < _WORST_SAMPLES or by_step[step] > worst[-1][0]:
                worst.append((by_step[step], chunk.sample_id(step), {k: v.copy() for k, v in chunk.feed(step).items()}))
                worst = sorted(worst, key=lambda item: -item[0])[:_WORST_SAMPLES]
        offset, samples = offset + chunk.meta["steps"], samples + len(chunk.meta["ids"])

    detail = {
        "plots": {
            name: {"lowest": LOWEST, "counts": e.counts.tolist()} for name, e in outputs.items() if e.counts.any()
        },
        "worst": [
            {
                "id": name,
                "error": float(error) if np.isfinite(error) else None,
                "png": next(
                    filter(None, (thumbnails.draw(feed[t["name"]], t, options["rgb"]) for t in signature["inputs"])),
                    None,
                ),
            }
            for error, name, feed in worst
        ],
    }
    with open("out/detail.json", "w") as file:
        json.dump(detail, file)
    adapter = options["adapter"] or {}
    return {
        "outputs": {name: errors.summary() for name, errors in outputs.items()},
        "unordered": [adapters.chosen(list(outputs), adapter["output"])] if adapter.get("type") == "ssd" else [],
        "metrics": scorer.results(),
        "samples": samples,
        "latency_ms": latency,
    }
