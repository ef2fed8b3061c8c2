"""The names that doit looks for in a dodo.py, made for one build."""

import atexit
import functools
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import doit
from doit.control import TaskControl
from doit.exceptions import InvalidDodoFile
from doit.loader import load_tasks
from doit.runner import MThreadRunner

from irforge.base.errors import ConfigError
from irforge.run.build import Build
from irforge.run.doit import database
from irforge.run.doit.graph import Graph
from irforge.run.doit.release import ReleaseTask
from irforge.run.doit.reporter import Reporter
from irforge.run.ending import INTERRUPTED, Listener
from irforge.spec.settings import VARIABLES, Settings
from irforge.stages.table import STAGES

_TASKS_AHEAD = 6
"""The tasks in flight beyond `jobs`, which keep the cores busy while others wait for a warm worker's imports."""


def given_variables() -> dict[str, str]:
    """Return doit's variables. It does not list them, so it is asked for irforge's and for each word in argv."""
    names = (*(word.partition("=")[0] for word in sys.argv[1:]), *VARIABLES)
    return {name: value for name in names if (value := doit.get_var(name)) is not None}


def build_from_command_line() -> Build:
    return Build(Settings.parse(given_variables(), Path(doit.get_initial_workdir() or Path.cwd())))


class Creator:
    """Makes a stage's tasks. doit takes any object with `create_doit_tasks` as a source of tasks."""

    def __init__(self, stage_name: str, graph: Callable[[], Graph]) -> None:
        def create() -> Iterator[dict[str, Any]]:
            yield from graph().tasks(stage_name)

        create.basename = stage_name  # type: ignore[attr-defined]
        self.create_doit_tasks = create


def _creators(build: Build, before: Callable[[], None] | None = None) -> dict[str, Any]:
    @functools.cache
    def graph() -> Graph:
        if before:
            before()
        if build.settings.scheduler and build.engine.cluster:
            try:
                build.engine.cluster.connect()
            except ConfigError as error:
                raise InvalidDodoFile(str(error)) from None
        return Graph(build)

    return {
        **{f"task_{stage_name}": Creator(stage_name, graph) for stage_name in STAGES},
        "task_release": ReleaseTask(build, graph),
    }


def threads_alone(build: Build) -> int:
    """Return the threads for a run with no dodo.py. The engine limits actions to `jobs`, but not a user's tasks."""
    return build.threads + _TASKS_AHEAD if build.threads == build.jobs > 1 else build.threads


def namespace(
    build: Build, listener: Listener, threads: int, before: Callable[[], None] | None = None
) -> dict[str, Any]:
    """Return DOIT_CONFIG and the task creators. `before` runs once the whole dodo.py has been read."""
    atexit.register(gc.freeze)  # Or the interpreter walks every object as it ends, to free what the system would.
    atexit.register(build.close)  # For a user who picks another reporter.
    creators = _creators(build, before)
    config = {
        "default_tasks": list(STAGES),
        # A worker process that dies hangs doit. Threads suffice, as actions run in the toolchains' processes.
        "par_type": "thread",
        "num_process": threads,
        "continue": True,
        "backend": "irforge",
        "dep_file": str(build.places.state / database.FILE),
        "reporter": Reporter(build, listener, creators["task_release"]),
    }
    return {"DOIT_CONFIG": config, **creators}


def run_stages(build: Build, stage_names: Sequence[str], listener: Listener) -> None:
    """Run tasks with doit's scheduler but without its command line, which keeps its state in globals."""
    creators = _creators(build)
    try:
        control = TaskControl(load_tasks(creators))
    except InvalidDodoFile as error:
        build.close()
        raise ConfigError(str(error)) from None
    control.process(list(stage_names))
    saved, reporter = database.open_database(build.places.state), Reporter(build, listener, creators["task_release"])
    runner = MThreadRunner(saved, reporter, continue_=True, num_process=threads_alone(build))
    try:
        runner.run_all(control.task_dispatcher())
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            raise KeyboardInterrupt from None
