"""Keeps a run on one core until it has work that several can share.

Restoring small results is Python between short system calls, which only one thread can run at a time. On several cores
each call hands the interpreter and its data to another of them, and that doubles the time.
"""

import contextlib
import functools
import os
import sys
from typing import Any, NamedTuple

_WORTH_A_CORE = 1 << 20
"""Hashing so many bytes takes about as long as a task's Python."""
_STARTS_A_PROCESS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "os.exec"}


class _Masks(NamedTuple):
    one: set[int]
    all: set[int]


_masks: _Masks | None = None
_gathered = False


def count() -> int:
    """The cores that this process was given, whether or not it uses them now."""
    if _masks and os.sched_getaffinity(0) == _masks.one:
        return len(_masks.all)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gather() -> None:
    """Confines this thread, and those that it starts, to the core that the system has chosen for it."""
    global _masks, _gathered
    with contextlib.suppress(OSError), open("/proc/thread-self/stat", "rb") as status:
        masks = _Masks({int(status.read().rpartition(b")")[2].split()[36])}, os.sched_getaffinity(0))
        if masks.one < masks.all:
            _free_new_processes()
            _masks, _gathered = masks, True
            os.sched_setaffinity(0, masks.one)


def spread() -> None:
    """Gives those threads their cores back."""
    global _gathered
    if _masks:
        others, _gathered = _gathered, False
        _free(0, _masks)  # Every time: a thread that was just being started may have been missed.
        with contextlib.suppress(OSError):
            for thread in os.listdir("/proc/self/task") if others else ():
                _free(int(thread), _masks)


def spread_for(size: int) -> None:
    """Before so many bytes are hashed, copied or sent."""
    if size > _WORTH_A_CORE:
        spread()


def _free(thread: int, masks: _Masks) -> None:
    with contextlib.suppress(OSError):  # It has ended.
        if os.sched_getaffinity(thread) == masks.one:
            os.sched_setaffinity(thread, masks.all)


@functools.cache
def _free_new_processes() -> None:
    """A process would keep its parent's one core for life, and a plug-in may start one too."""

    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_A_PROCESS:
            spread()

    sys.addaudithook(heard)
