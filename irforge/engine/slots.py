"""Admits actions by cores, memory and devices."""

import contextlib
import os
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


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def usable_memory() -> int:
    limits = [1 << 62]
    with contextlib.suppress(OSError):
        limits += [int(kb) << 10 for kb in re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def memory_estimate(action: Action[Any]) -> int:
    model = (file.size for name, file in action.inputs.items() if not name.startswith(("data/", "streams/")))
    return BASE_BYTES + _COPIES * sum(model)


class Slots:
    """An action that alone exceeds the memory budget still runs, with nothing beside it."""

    def __init__(self, jobs: int, memory: int) -> None:
        self._jobs = jobs
        self._memory = memory
        self._running: list[int] = []
        self._changed = threading.Condition()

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
