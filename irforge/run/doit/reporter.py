"""doit's reporter. doit has no other hook at the start and the end of a run, so this hands those on too."""

import sys
from typing import Any

from doit.exceptions import InvalidCommand

from irforge.run.build import Build
from irforge.run.doit import graph, tidying
from irforge.run.doit.release import NAME, ReleaseTask, is_release
from irforge.run.doit.threads import InAnotherProcess
from irforge.run.ending import INTERRUPTED, Listener, end
from irforge.run.outcome import Status
from irforge.run.stamp import outcome_of
from irforge.run.tasks import Task
from irforge.stages.table import STAGES


def _with_dependencies(doit_tasks: dict[str, Any], selected: list[str]) -> set[str]:
    seen, pending = set(), list(selected)
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += doit_tasks[name].task_dep
    return seen


class Reporter:
    desc = "irforge's lines, summary and reports"

    def __init__(self, build: Build, listener: Listener, release: ReleaseTask) -> None:
        self._build, self._listener, self._release = build, listener, release
        self._tasks = {task.name: task for task in build.tasks}
        self._selected: list[Task] = []
        self._other_failures = 0
        build.tell = listener.say

    def initialize(self, doit_tasks: dict[str, Any], selected: list[str]) -> None:
        # A dodo.py's own tasks are seen first here. A file_dep would find them too, but doit would hash every source.
        users_targets = {name: doit_task.targets for name, doit_task in doit_tasks.items() if name not in self._tasks}
        for name, makers in graph.makers(self._build, users_targets).items():
            doit_tasks[name].update_deps({"task_dep": makers})
        wanted = self._build.selected = _with_dependencies(doit_tasks, selected)
        if NAME in wanted and is_release(doit_tasks[NAME]):
            self._release.prepare()
        self._selected = [task for task in self._build.tasks if task.name in wanted]
        try:
            tidying.tidy(self._build)
        except OSError as error:
            self.runtime_error(f"{error.filename} is no longer asked for, and cannot be removed: {error.strerror}.")
        self._build.contests.begin(self._selected)
        self._listener.begin(len(self._selected))

    def execute_task(self, doit_task: Any) -> None:
        if doit_task.name in self._tasks:
            self._listener.started(doit_task.name)
        elif doit_task.actions and not is_release(doit_task):
            self._listener.say(f".  {doit_task.title()}")

    def add_success(self, doit_task: Any) -> None:
        if doit_task.name in self._tasks:
            self._listener.finished(doit_task.name, self._build.outcomes[doit_task.name])

    skip_uptodate = add_success

    def skip_ignore(self, doit_task: Any) -> None:
        self._record(doit_task.name, "skipped", "It is marked with `doit ignore`; `doit forget` undoes that.")
        if is_release(doit_task):
            self._other_failures += 1
            self._release.messages.append(
                "Nothing was released, as a task is marked with `doit ignore`. Run `doit forget`."
            )

    def add_failure(self, doit_task: Any, failure: Any) -> None:
        if isinstance(failure, InAnotherProcess):
            raise InvalidCommand(failure.message)
        if doit_task.name in self._build.outcomes:
            self.add_success(doit_task)
        elif doit_task.name in self._tasks and doit_task.executed:
            cause = failure.get_msg().strip().rpartition("\n")[2]
            self._record(doit_task.name, "failed", f"It could not be started or recorded: {cause}")
        elif doit_task.name in self._tasks:
            self._record(doit_task.name, "skipped", f"It needs {failure.message}, which did not succeed.")
        elif is_release(doit_task):
            self._other_failures += 1
            self._release.messages.append(
                failure.get_msg().strip() if doit_task.executed else self._release.prepare().refusal()
            )
        elif doit_task.name not in STAGES:
            self._other_failures += 1
            output = "".join(
                f"{action.out or ''}{action.err or ''}" for action in doit_task.actions if doit_task.executed
            )
            self._listener.say(f"{doit_task.name} failed: {failure.get_msg()}{output}".rstrip())

    def runtime_error(self, message: str) -> None:
        self._other_failures += 1
        self._listener.say(message)

    def cleanup_error(self, error: Any) -> None:
        self._listener.say(error.get_msg())

    def get_status(self, doit_task: Any) -> None:
        pass

    teardown_task = get_status

    def complete_run(self) -> None:
        stopped_by = sys.exception()
        status = end(self._build, self._selected, self._listener, stopped_by) or int(bool(self._other_failures))
        for line in self._release.messages:
            self._listener.say(line)
        if status == INTERRUPTED or (status and not stopped_by):
            raise SystemExit(status)  # doit would say 2 once a task that depends on a failed one is left out.

    def _record(self, name: str, status: Status, reason: str) -> None:
        if task := self._tasks.get(name):
            outcome = self._build.outcomes[name] = outcome_of(task, status, reason)
            self._listener.finished(name, outcome)
