"""Ranks each model's candidates for each target."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from irforge.run.results.entries import Entry


class Choice(NamedTuple):
    model: str
    target: str
    objective: str
    ranked: list[Entry]
    """The candidates. Those that pass come first, the best of them first."""
    by: str
    """What decided, in words."""

    @property
    def winner(self) -> Entry | None:
        return self.ranked[0] if self.ranked[0].verdict == "passed" else None

    def place(self, entry: Entry) -> str:
        if entry.verdict != "passed":
            return "lost" if entry.verdict == "failed" else "unchecked"
        return "winner" if entry is self.winner else str(self.ranked.index(entry) + 1)

    def plain(self) -> dict[str, Any]:
        """Return the choice as last-run.json has it."""

        def row(entry: Entry) -> dict[str, Any]:
            named = {"model": entry.name, "precision": entry.precision, "verdict": entry.verdict}
            speed = {"latency_ms": entry.latency_ms} | ({"estimate": entry.estimate} if entry.estimate else {})
            return named | {"metrics": entry.quality, "size": entry.size} | speed

        about = {"model": self.model, "target": self.target, "objective": self.objective, "by": self.by}
        return about | {"winner": self.winner and row(self.winner), "ranking": list(map(row, self.ranked))}


def _size(entry: Entry) -> tuple[float, float]:
    """Return the key that ranks by size, and two that are as small by their first metric."""
    name, value = next(iter(entry.quality.items()), ("", None))
    return entry.size or math.inf, math.inf if value is None else value if name in entry.lower_is_better else -value


def _loads(entry: Entry) -> bool:
    return not entry.artifact or entry.artifact.loads


def _by_speed(passed: list[Entry]) -> tuple[list[Entry], str]:
    timed = all(entry.latency_ms is not None for entry in passed)
    on_device = timed and all(entry.evidence == "device" for entry in passed)
    estimates = {id(entry): entry.estimate["ms"] for entry in passed if entry.estimate}
    if not on_device and len(estimates) == len(passed):
        ranked = sorted(passed, key=lambda entry: (estimates[id(entry)], _size(entry)))
        return ranked, "estimated time, as no device was there to time them"
    if not timed:
        return sorted(passed, key=_size), "size, as no device was there to time them"
    ranked = sorted(passed, key=lambda entry: (entry.latency_ms, _size(entry)))
    by = "latency" if on_device else "latency on the CPU, as no device was there to time them"
    # Or noise would pick another winner on each machine.
    best = min((entry for entry in ranked if entry.spread[0] <= ranked[0].spread[1]), key=_size)
    if best is not ranked[0]:
        return [best, *(entry for entry in ranked if entry is not best)], f"{by}; then size, as their spreads overlap"
    return ranked, by


def choices(entries: Iterable[Entry]) -> list[Choice]:
    contests: dict[tuple[str, str, str], list[Entry]] = {}
    for entry in entries:
        if entry.objective:
            contests.setdefault((entry.model, entry.target, entry.objective), []).append(entry)
    chosen = []
    for (model, target, objective), rivals in contests.items():
        passed = [entry for entry in rivals if entry.verdict == "passed"]
        ranked, by = _by_speed(passed) if passed and objective == "fastest" else (sorted(passed, key=_size), "size")
        if 0 < sum(map(_loads, ranked)) < len(ranked):
            ranked, by = sorted(ranked, key=_loads, reverse=True), f"{by}, among those that a camera can load"
        others = sorted(
            (entry for entry in rivals if entry.verdict != "passed"), key=lambda entry: (entry.verdict, _size(entry))
        )
        entered = [entry for entry in ranked + others if entry.artifact or entry.verdict != "unchecked"]
        chosen.append(Choice(model, target, objective, entered or others, by))
    return chosen


def standing(entries: list[Entry]) -> list[Entry]:
    """Return the entries with one for each model's candidates: the winner, or if none passes the first of the rest."""
    first = {id(choice.ranked[0]) for choice in choices(entries)}
    return [entry for entry in entries if not entry.objective or id(entry) in first]
