"""The names that doit looks for in a dodo.py, made for one build."""

import atexit
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

import doit
from doit import doit_cmd

from irforge.build import Build
from irforge.doit_glue.database import usable_database
from irforge.doit_glue.graph import Graph
from irforge.doit_glue.reporter import Reporter
from irforge.selection import STEPS
from irforge.settings import Settings


def given_variables() -> dict[str, str]:
    return dict(doit_cmd._CMDLINE_VARS or {})


def build_from_command_line() -> Build:
    return Build(Settings.parse(given_variables(), Path(doit.get_initial_workdir() or Path.cwd())))


def doit_config(build: Build, stream: TextIO | None) -> dict[str, Any]:
    atexit.register(build.close)  # For a user who picks another reporter.
    return {
        "default_tasks": list(STEPS),
        # A worker process that dies hangs doit. Threads suffice, as actions run in the toolchains' processes.
        "par_type": "thread",
        "num_process": build.threads,
        "continue": True,
        "backend": "sqlite3",
        "dep_file": usable_database(build.places.state),
        "reporter": Reporter(build, stream),
    }


class Creator:
    """doit takes any object with `create_doit_tasks` as a source of tasks."""

    def __init__(self, step: str, graph: Callable[[], Graph]) -> None:
        def create() -> Iterator[dict[str, Any]]:
            yield from graph().tasks(step)

        create.basename = step  # type: ignore[attr-defined]
        self.create_doit_tasks = create


def creators(build: Build, before: Callable[[], None] = lambda: None) -> dict[str, Creator]:
    @functools.cache
    def graph() -> Graph:
        before()
        return Graph(build)

    return {f"task_{step}": Creator(step, graph) for step in STEPS}
