"""Admits actions by cores, memory and devices."""

import contextlib
import math
import re
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from irforge.engine.action import Action
from irforge.engine.store.local import file_lock

BASE_BYTES = 300 << 20
# Converters hold about this many copies of a model. Data is streamed, so it does not count.
_COPIES = 6
_WIDENING = 32
"""A network's first layers give this many times the values of its input."""


def memory_estimate(action: Action[Any]) -> int:
    model = (file.size for name, file in action.inputs.items() if not name.startswith(("data/", "streams/")))
    fed = 0
    with contextlib.suppress(LookupError, TypeError):  # Not every action runs a model.
        fed = sum(4 * abs(math.prod(own["shape"])) for own in action.options["signature"]["inputs"])
    return BASE_BYTES + _COPIES * sum(model) + _WIDENING * fed


class Slots:
    """An action that alone exceeds the memory budget still runs, with nothing beside it."""

    def __init__(self, jobs: int, memory: int) -> None:
        self._jobs = jobs
        self._memory = memory
        self._running: list[int] = []
        self._changed = threading.Condition()

    @property
    def shared(self) -> bool:
        return len(self._running) > 1

    @contextlib.contextmanager
    def take(self, memory: int, *, alone: bool = False) -> Iterator[None]:
        """One that must run `alone` waits for a pause, and holds up no other action until then."""
        memory = self._memory + 1 if alone else memory

        def fits() -> bool:
            return not self._running or (
                len(self._running) < self._jobs and sum(self._running) + memory <= self._memory
            )

        with self._changed:
            self._changed.wait_for(fits)
            self._running.append(memory)
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(memory)
                self._changed.notify_all()


def _lock_of(folder: Path, unit: str) -> Any:
    return file_lock(folder / re.sub(r"[^\w.-]", "_", unit))


def is_claimed(folder: Path, unit: str) -> bool:
    try:
        with _lock_of(folder, unit).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


@contextlib.contextmanager
def claim_device(folder: Path, units: Sequence[str]) -> Iterator[str]:
    """Waits until one of these units is free of every build that shares `folder`, and yields its name."""
    locks = {unit: _lock_of(folder, unit) for unit in units}
    while True:
        for unit, lock in locks.items():
            try:
                held = lock.acquire(blocking=False)
            except TimeoutError:
                continue
            with held:
                yield unit
            return
        time.sleep(0.05)
