"""Says which outputs a metric against truth vouches for. Those may move, as they do when a model is trained again."""

from typing import Any

from irforge.rules import annotations
from irforge.run.recorder import Recorder
from irforge.run.results import describing
from irforge.run.results.entries import Entry

_AGAINST_THE_SOURCE = ("agreement", "matching")


def _against_truth(task: Recorder, request: dict[str, Any], after: Entry) -> list[str]:
    """Return the names of the metrics that the annotation decides. Any other compares a side with its own source."""
    model = task.work.model
    if model.validate.accuracy_checker:
        return [name for name in after.quality if name not in _AGAINST_THE_SOURCE]
    kinds = ("annotation", "either") if annotations.wanted(model) == "arrays" else ("annotation",)
    types = tuple(metric["type"] for metric in request["metrics"] if metric["against"] in kinds)
    named = {metric.name: metric.type for metric in model.validate.metrics}
    return [name for name in after.quality if model.validate.annotation and named.get(name, name).startswith(types)]


def read_by(adapter: dict[str, Any], outputs: list[Any]) -> set[str]:
    """Return the outputs that the adapter reads. One that names none reads them all."""
    given = {adapter.get(key) for key in ("output", "boxes_out", "scores_out")} | set(adapter.get("outputs") or ())
    whole = given == {None} or (adapter["type"] == "boxes" and not (adapter["boxes_out"] and adapter["scores_out"]))
    return {tensor["name"] for tensor in outputs if whole or given & {tensor["name"], *tensor["aliases"]}}


def vouched(task: Recorder, before: Entry, after: Entry) -> set[str]:
    """Return the outputs behind a figure that both sides have, from the same files. `task` validated `after`."""
    if not ((scoring := describing.scoring(task)) and after.trial):
        return set()
    request, signature = scoring.options, scoring.options["signature"]
    same_truth = not before.artifact or set(after.trial.sources.values()) <= set(before.sources.values())
    if not (same_truth and any(before.metrics.get(name) for name in _against_truth(task, request, after))):
        return set()
    return read_by(request["adapter"], signature["outputs"]) | {state["output"] for state in signature["states"]}
