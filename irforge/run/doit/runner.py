"""doit's runner. A reporter is told nothing of it, but is called by it."""

import inspect
from typing import Any

from doit.exceptions import InvalidCommand
from doit.runner import MRunner

from irforge.run.build import Build

_TASKS_AHEAD = 6
"""About as many as there are kinds of warm worker in a build."""


def calling() -> Any:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "run_all":
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def refuse_processes(runner: Any) -> None:
    if type(runner) is MRunner:
        raise InvalidCommand(
            "irforge's tasks share one engine, so they run in threads. Leave out -P process, or par_type in "
            "DOIT_CONFIG; the conversions still run in processes of their own."
        )


def run_ahead(runner: Any, build: Build) -> None:
    """Starts more tasks than there are jobs, so that no core is idle while tasks wait for a worker's imports.

    The engine still admits only `jobs` actions. It cannot hold back a user's own tasks, so this is not for those.
    """
    if getattr(runner, "num_process", None) == build.jobs > 1:
        runner.num_process += _TASKS_AHEAD
