"""Admits actions by cores, memory and devices."""

import contextlib
import math
import re
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from irforge.base.errors import Unavailable
from irforge.base.locks import open_lock
from irforge.engine.action import Action
from irforge.engine.toolchains import table

MACHINE_FOLDER = Path("/tmp")
"""The folder of the devices' locks. It is not TMPDIR, which differs between users."""
BASE_BYTES = 300 << 20
# Converters hold about this many copies of a model. Data is streamed, so it does not count.
_COPIES = 6
_WIDENING = 32
"""A network's first layers give this many times the values of its input."""
_thread = threading.local()


def queued() -> float:
    """Return the seconds that this thread has waited for slots, in all."""
    return getattr(_thread, "queued", 0.0)


def memory_estimate(action: Action[Any]) -> int:
    model = (file.size for name, file in action.inputs.items() if not name.startswith(("data/", "streams/")))
    fed = 0
    with contextlib.suppress(LookupError, TypeError):  # Not every action runs a model.
        fed = sum(4 * abs(math.prod(tensor["shape"])) for tensor in action.options["signature"]["inputs"])
    return BASE_BYTES + _COPIES * sum(model) + _WIDENING * fed


class Slots:
    """Admits actions. One that exceeds the memory budget by itself still runs, with nothing beside it."""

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
        """Hold a slot. An action that must run `alone` waits for a pause, and holds up no other until then."""
        memory = self._memory + 1 if alone else memory

        def fits() -> bool:
            return not self._running or (
                len(self._running) < self._jobs and sum(self._running) + memory <= self._memory
            )

        with self._changed:
            since = time.monotonic()
            self._changed.wait_for(fits)
            _thread.queued = queued() + time.monotonic() - since
            self._running.append(memory)
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(memory)
                self._changed.notify_all()


def _try_to_claim(folder: Path, unit: str) -> contextlib.ExitStack | None:
    """Lock a unit in two places: every user has the machine's folder, and containers may share only the other."""
    import fcntl

    name, refusals = re.sub(r"[^\w.-]", "_", unit), []
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    paths = (MACHINE_FOLDER / f"irforge-{name}.lock", folder / name)
    with contextlib.ExitStack() as held:
        for path in paths:
            try:
                fcntl.flock(held.enter_context(open_lock(path)), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            except OSError as error:
                refusals.append(f"{path} ({error.strerror})")
        if len(refusals) == len(paths):
            raise Unavailable(
                f"{unit} cannot be reserved, as this user can lock neither {' nor '.join(refusals)}. "
                "Set IRFORGE_TOOLCHAINS to a folder of your own."
            )
        return held.pop_all()


def devices_folder() -> Path:
    return table.home() / "devices"


def is_claimed(folder: Path, unit: str) -> bool:
    try:
        held = _try_to_claim(folder, unit)
    except Unavailable:
        return False
    with held or contextlib.nullcontext():
        return held is None


@contextlib.contextmanager
def claim_device(folder: Path, units: Sequence[str]) -> Iterator[str]:
    """Wait until one of these units is free of every build on this machine or with this `folder`, and yield it."""
    while True:
        for unit in units:
            if held := _try_to_claim(folder, unit):
                with held:
                    yield unit
                return
        time.sleep(0.05)
