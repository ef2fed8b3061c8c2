"""doit's reporter. doit has no other hook at the start and the end of a run, so this hands those on too."""

import sys
from typing import Any

from doit.globals import Globals

from irforge.run.build import Build
from irforge.run.doit import database, idle, links, runner, tidying
from irforge.run.doit.release import ReleaseTask
from irforge.run.ending import INTERRUPTED, Listener, end
from irforge.run.outcome import Status
from irforge.run.stamp import outcome_of
from irforge.run.works import Work
from irforge.stages.table import STAGES


def _runs_users_code(task: Any) -> bool:
    """Itself, or through tasks that doit only makes or selects once the run has begun."""
    return bool(task.actions or task.loader or task.setup_tasks or task.calc_dep) and not ReleaseTask.of(task)


class Reporter:
    desc = "irforge's lines, summary and reports"

    def __init__(self, build: Build, listener: Listener, manager: Any = None) -> None:
        self._build, self._listener, self._manager = build, listener, manager
        self._works = {work.name: work for work in build.works}
        self._selected: list[Work] = []
        self._settled: set[str] = set()
        self._other_failures = 0
        self._last_words: list[str] = []
        build.tell = listener.say

    def initialize(self, tasks: dict[str, Any], selected: list[str]) -> None:
        database.share(manager := self._manager or Globals.dep_manager)
        links.link_producers(self._build, tasks)
        wanted = links.with_dependencies(tasks, selected)
        if (running := runner.calling()) and wanted & self._works.keys():
            runner.refuse_processes(running)
        if "release" in wanted and (release := ReleaseTask.of(tasks["release"])):
            release.prepare()
            self._last_words = release.said
        self._selected = [work for work in self._build.works if work.name in wanted]
        self._build.selected = wanted
        try:
            tidying.tidy(self._build)
        except OSError as error:
            self.runtime_error(f"{error.filename} is no longer asked for, and cannot be removed: {error.strerror}.")
        self._build.contests.begin(self._selected)
        self._listener.begin(len(self._selected))
        # A task of the user's own may write what one of ours reads, without having it as a target.
        if not running or any(_runs_users_code(tasks[name]) for name in wanted - self._works.keys()):
            return
        runner.run_ahead(running, self._build)
        for name in () if running.always_execute else idle.settle(self._build, self._selected, tasks, manager):
            self._settled.add(name)
            self._listener.finished(name, self._build.outcomes[name])

    def execute_task(self, task: Any) -> None:
        if task.name in self._works:
            self._listener.started(task.name)
        elif task.actions and not ReleaseTask.of(task):
            self._listener.say(f".  {task.title()}")

    def add_success(self, task: Any) -> None:
        if task.name in self._works:
            self._listener.finished(task.name, self._build.outcomes[task.name])

    def skip_uptodate(self, task: Any) -> None:
        if task.name not in self._settled:
            self.add_success(task)

    def skip_ignore(self, task: Any) -> None:
        self._record(task.name, "skipped", "It is marked with `doit ignore`; `doit forget` undoes that.")
        if release := ReleaseTask.of(task):
            self._other_failures += 1
            release.said.append("Nothing was released, as a task is marked with `doit ignore`. Run `doit forget`.")

    def add_failure(self, task: Any, failure: Any) -> None:
        if task.name in self._build.outcomes:
            self.add_success(task)
        elif task.name in self._works and task.executed:
            said = failure.get_msg().strip().rpartition("\n")[2]
            self._record(task.name, "failed", f"It could not be started or recorded: {said}")
        elif task.name in self._works:
            self._record(task.name, "skipped", f"It needs {failure.message}, which did not succeed.")
        elif release := ReleaseTask.of(task):
            self._other_failures += 1
            release.said.append(failure.get_msg().strip() if task.executed else release.prepare().refusal())
        elif task.name not in STAGES:
            self._other_failures += 1
            output = "".join(f"{action.out or ''}{action.err or ''}" for action in task.actions if task.executed)
            self._listener.say(f"{task.name} failed: {failure.get_msg()}{output}".rstrip())

    def runtime_error(self, message: str) -> None:
        self._other_failures += 1
        self._listener.say(message)

    def cleanup_error(self, error: Any) -> None:
        self._listener.say(error.get_msg())

    def get_status(self, task: Any) -> None:
        pass

    teardown_task = get_status

    def complete_run(self) -> None:
        stopped_by = sys.exception()
        status = end(self._build, self._selected, self._listener, stopped_by) or int(bool(self._other_failures))
        for line in self._last_words:
            self._listener.say(line)
        if status == INTERRUPTED or (status and not stopped_by):
            raise SystemExit(status)  # doit would say 2 once a task that depends on a failed one is left out.

    def _record(self, name: str, status: Status, reason: str) -> None:
        if work := self._works.get(name):
            outcome = self._build.outcomes[name] = outcome_of(work, status, reason)
            self._listener.finished(name, outcome)
