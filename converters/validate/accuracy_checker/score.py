"""Adapts, postprocesses and scores one stream of outputs: the source's, or an artifact's."""

from __future__ import annotations

import copy
import math
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...contracts import Told
from ...runtime import streams
from . import library, records
from .contracts import CHECKER_SCORE, Figure, Figures, WithPaths
from .failing import Doing, warnings_into
from .failures import ReadOutside
from .files import ROOT, Asked, Watch
from .launcher import Launcher, sections


class _Recorded(library.dataset.Dataset):  # type: ignore[misc]
    """Provides all that a metric asks of a data set."""

    def __init__(self, config: dict[str, Any], meta: dict[str, Any] | None) -> None:
        super().__init__(config, delayed_annotation_loading=True)
        self._meta = meta

    def __bool__(self) -> bool:
        return True

    @property
    def metadata(self) -> Any:
        return copy.deepcopy(self._meta)

    @property
    def labels(self) -> Any:
        return (self._meta or {}).get("label_map", {})


def _number(value: Any) -> float | None:
    return float(value) if np.size(value) == 1 and value not in ("", None) and math.isfinite(value) else None


def _figures(evaluator: Any) -> Iterator[Figure]:
    instances = evaluator.metric_executor.metrics
    for instance, result in zip(instances, evaluator.compute_metrics(print_results=False)):
        threshold = type(instance.metric_fn).parameters().get("threshold")
        own_threshold = threshold.description != library.metrics.Metric.parameters()["threshold"].description
        rows, metas = instance.presenter.extract_result(result)
        pairs = list(zip(rows, metas)) if isinstance(rows, list) else [(rows, metas)]
        for index, (row, meta) in enumerate(pairs):
            scale = meta.get("scale", 100)
            yield {
                "metric": str(result.name),
                "part": row["name"][len(result.name) + 1 :] if row["name"] != result.name else None,
                "value": _number(row["value"]),
                "scale": float(scale if np.isscalar(scale) else scale[index if index < len(scale) else 0]),  # type: ignore[arg-type]
                "lower_is_better": meta.get("target") == "higher-worse",
                "own_threshold": own_threshold,
            }


def _score(request: WithPaths) -> list[Figure]:
    for chunk in streams.read("made"):
        path = Path(os.path.normpath(chunk.meta["ids"][0]))
        if not path.is_relative_to(ROOT):
            raise ReadOutside(str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(chunk.arrays["content"][0].tobytes())
    doing = Doing(Watch(request))
    launcher_config, config = sections(request)
    chunks = streams.read("records")
    [meta] = records.read(next(chunks))
    with doing("setting up the adapter and the metrics"):
        launcher, dataset = Launcher(launcher_config, request["signature"]), _Recorded(config, meta)
        stated = launcher_config.get("adapter")
        adapter = library.adapters.create_adapter(stated, launcher, dataset) if stated else None
        steps = library.postprocessor.PostprocessingExecutor(
            config.get("postprocessing"), dataset.name, dataset.metadata
        )
        metrics = library.metrics.MetricsExecutor(config.get("metrics", []), dataset)
        evaluator = library.evaluators.ModelEvaluator(launcher, None, adapter, None, steps, dataset, metrics, False, {})
    types = {tensor["name"]: streams.DTYPES[tensor["type"]] for tensor in request["signature"]["outputs"]}
    for chunk, outputs in zip(chunks, streams.read("outputs")):
        step = 0
        for record in records.read(chunk, meta):
            # Copies, as a view that a metric keeps would keep its whole chunk.
            feeds = map(outputs.feed, range(step, step + record["steps"]))
            raw = [{name: np.array(feed[name], types[name]) for name in types if name in feed} for feed in feeds]
            step, doing.sample = step + record["steps"], str(record["identifiers"][0])[:200]
            with doing("scoring"):
                evaluator._process_batch_results(
                    raw, record["annotations"], record["identifiers"], record["numbers"], record["meta"]
                )
    doing.sample = None
    with doing("computing the metrics"):
        return list(_figures(evaluator))


@CHECKER_SCORE.serve
def run(request: WithPaths) -> Figures:
    random.seed(0)
    np.random.seed(0)
    notes: list[Told] = []
    try:
        with warnings_into(notes):
            return {"figures": _score(request), "notes": notes}
    except Asked as asked:
        return {"figures": [], "asked": asked.ask}
