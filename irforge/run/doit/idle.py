"""Settles the tasks that are up to date before doit dispatches any, which costs more for each than the check."""

import contextlib
import functools
import gc
from collections.abc import Iterator
from typing import Any

from irforge.run import probes
from irforge.run.build import Build
from irforge.run.works import Work
from irforge.stages.table import STAGES


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Stamps are many objects, and no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def settle(build: Build, works: list[Work], tasks: dict[str, Any], manager: Any) -> list[str]:
    """Takes them out of their groups. doit still visits one that is named, or that another task needs."""
    read = functools.cache(functools.partial(probes.read, build))  # Nothing runs yet, so one look serves all tasks.
    settled: dict[str, None] = {}
    with _uncollected():
        for work in works:
            task = tasks[work.name]
            free = all(name in settled for name in task.task_dep) and not manager.status_is_ignore(task)
            if free and task.meta["node"].holds(manager.get_values(work.name), read):
                settled[work.name] = None
    for step in STAGES.keys() & tasks.keys():
        tasks[step].task_dep = [name for name in tasks[step].task_dep if name not in settled]
    return list(settled)
