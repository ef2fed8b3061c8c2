"""The names that doit looks for in a dodo.py, made for one build."""

import atexit
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import doit
from doit import doit_cmd
from doit.exceptions import InvalidDodoFile

from irforge.base.errors import ConfigError
from irforge.run.build import Build
from irforge.run.doit.database import Codec, usable_database
from irforge.run.doit.graph import Graph
from irforge.run.doit.release import ReleaseTask
from irforge.run.doit.reporter import Reporter
from irforge.run.ending import INTERRUPTED, Listener
from irforge.spec.settings import Settings
from irforge.stages.table import STAGES


def given_variables() -> dict[str, str]:
    return dict(doit_cmd._CMDLINE_VARS or {})


def build_from_command_line() -> Build:
    return Build(Settings.parse(given_variables(), Path(doit.get_initial_workdir() or Path.cwd())))


def doit_config(build: Build, listener: Listener) -> dict[str, Any]:
    atexit.register(gc.freeze)  # Or the interpreter walks every object as it ends, to free what the system would.
    atexit.register(build.close)  # For a user who picks another reporter.
    return {
        "default_tasks": list(STAGES),
        # A worker process that dies hangs doit. Threads suffice, as actions run in the toolchains' processes.
        "par_type": "thread",
        "num_process": build.threads,
        "continue": True,
        "backend": "sqlite3",
        "codec_cls": Codec,
        "dep_file": usable_database(build.places.state),
        "reporter": Reporter(build, listener),
    }


def run_steps(build: Build, steps: Sequence[str], listener: Listener) -> None:
    """Runs tasks with doit's scheduler but without its command line, which keeps its state in globals."""
    from doit.control import TaskControl
    from doit.dependency import Dependency, SqliteDB
    from doit.loader import load_tasks
    from doit.runner import MThreadRunner

    try:
        control = TaskControl(load_tasks(creators(build)))
    except InvalidDodoFile as error:
        build.close()
        raise ConfigError(str(error)) from None
    control.process(list(steps))
    manager = Dependency(SqliteDB, usable_database(build.places.state), codec_cls=Codec)
    runner = MThreadRunner(manager, Reporter(build, listener, manager), continue_=True, num_process=build.threads)
    try:
        runner.run_all(control.task_dispatcher())
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            raise KeyboardInterrupt from None


class Creator:
    """doit takes any object with `create_doit_tasks` as a source of tasks."""

    def __init__(self, step: str, graph: Callable[[], Graph]) -> None:
        def create() -> Iterator[dict[str, Any]]:
            yield from graph().tasks(step)

        create.basename = step  # type: ignore[attr-defined]
        self.create_doit_tasks = create


def creators(build: Build, before: Callable[[], None] = lambda: None) -> dict[str, Creator | ReleaseTask]:
    @functools.cache
    def graph() -> Graph:
        before()
        if build.settings.scheduler and build.engine.cluster:
            try:
                build.engine.cluster.connect()
            except ConfigError as error:
                raise InvalidDodoFile(str(error)) from None
        return Graph(build)

    return {**{f"task_{step}": Creator(step, graph) for step in STAGES}, "task_release": ReleaseTask(build, graph)}
