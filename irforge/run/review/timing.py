"""Times both sides now, in turn. A stored timing was taken under another load, so it compares with nothing."""

import os
import statistics
from typing import Any

from msgspec.structs import replace

from irforge.engine.action import Action
from irforge.run.recorder import Recorder
from irforge.run.results.entries import Entry

_TURNS = 3


def action_of(recorder: Recorder) -> Action[Any] | None:
    return next((action for action, _ in recorder.actions.values() if action.alone), None)


def _with_timings(entry: Entry, timings: list[Any]) -> Entry:
    spreads = [figure for timed in timings for figure in timed.get("spread_ms") or [timed["latency_ms"]]]
    trial = entry.trial and replace(entry.trial, spread_ms=(min(spreads), max(spreads)))
    return replace(entry, latency_ms=statistics.median(timed["latency_ms"] for timed in timings), trial=trial)


def in_turn(*sides: tuple[Entry, Recorder, Action[Any]]) -> list[Entry]:
    """Return the entries with new timings. Each side has the task that validated it, and the action that times it."""
    timings: list[list[Any]] = [[] for _ in sides]
    for _ in range(_TURNS):
        for taken, (_, recorder, action) in zip(timings, sides, strict=True):
            unseen = replace(action, options=action.options | {"turn": os.urandom(8).hex()})  # No store has its key.
            taken.append(recorder.run(unseen).data)
    return [_with_timings(side[0], taken) for side, taken in zip(sides, timings, strict=True)]
