"""Refuses doit's process runner. doit does not say which runner it chose, so each action checks where it runs."""

import os
from collections.abc import Callable
from typing import Any

from doit.exceptions import TaskError


class InAnotherProcess(TaskError):  # type: ignore[misc]
    """The failure on which the reporter ends the run."""


def in_this_process(action: Callable[[Any], Any]) -> Callable[[Any], Any]:
    process = os.getpid()

    def run(task: Any) -> Any:
        if os.getpid() == process:
            return action(task)
        return InAnotherProcess(
            "irforge's tasks share one engine, so they run in threads. Leave out -P process, or par_type in "
            "DOIT_CONFIG; the conversions still run in processes of their own."
        )

    return run
