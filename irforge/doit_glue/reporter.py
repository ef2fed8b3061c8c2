"""doit's reporter: shows each task as it ends, then writes the reports and sets the exit status."""

import os
import sys
import time
from typing import Any, TextIO

from doit.globals import Globals

from irforge import reports
from irforge.context import Build
from irforge.doit_glue import database
from irforge.doit_glue.graph import source_paths
from irforge.outcome import Outcome
from irforge.reports.console import Console
from irforge.selection import STEPS, Work
from irforge.stamp import outcome_of

INTERRUPTED = 130


class Reporter:
    desc = "irforge's lines, summary and reports"

    def __init__(self, build: Build, stream: TextIO | None, manager: Any = None) -> None:
        self._manager = manager
        self._build = build
        self._works = {work.name: work for work in build.works}
        self._console = Console(stream, build.works)
        self._selected: list[Work] = []
        self._started = time.monotonic()
        self._other_failures = 0
        build.tell = self._console.say

    def initialize(self, tasks: dict[str, Any], selected: list[str]) -> None:
        database.share(self._manager or Globals.dep_manager)
        self._link_producers(tasks)
        seen, pending = set(), list(selected)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += tasks[name].task_dep
        self._selected = [work for work in self._build.works if work.name in seen]
        self._console.total = len(self._selected)

    def _link_producers(self, tasks: dict[str, Any]) -> None:
        """Makes a model wait for the task, the user's or another model's, whose target is its source."""
        foreign = [task for name, task in tasks.items() if name not in self._works and task.targets]
        chained = any(work.model.framework == "ready" for work in self._build.works)
        makers = {os.path.abspath(path): t.name for t in (tasks.values() if chained else foreign) for path in t.targets}
        for work in self._build.works if makers else ():
            if work.step == "convert":
                sources = map(os.path.abspath, source_paths(self._build, work.model))
                needed = {makers[path] for path in sources if path in makers}
                own = {name for name in needed if name in self._works and self._works[name].model is work.model}
                tasks[work.name].task_dep += sorted(needed - own)

    def execute_task(self, task: Any) -> None:
        if task.name in self._works:
            self._console.started(task.name)
        elif task.actions:
            self._console.say(f".  {task.title()}")

    def add_success(self, task: Any) -> None:
        if task.name in self._works:
            self._console.finished(task.name, self._build.outcomes[task.name])

    skip_uptodate = add_success

    def skip_ignore(self, task: Any) -> None:
        self._skip(task.name, "It is marked with `doit ignore`; `doit forget` undoes that.")

    def add_failure(self, task: Any, failure: Any) -> None:
        if task.name in self._build.outcomes:
            self.add_success(task)
        elif task.name in self._works:
            self._skip(task.name, f"It needs {failure.message}, which did not succeed.")
        elif task.name not in STEPS:
            self._other_failures += 1
            output = "".join(f"{action.out or ''}{action.err or ''}" for action in task.actions if task.executed)
            self._console.say(f"{task.name} failed: {failure.get_msg()}{output}".rstrip())

    def runtime_error(self, message: str) -> None:
        self._other_failures += 1
        self._console.say(message)

    def cleanup_error(self, error: Any) -> None:
        self._console.say(error.get_msg())

    def get_status(self, task: Any) -> None:
        pass

    teardown_task = get_status

    def complete_run(self) -> None:
        build = self._build
        build.interrupted = sys.exception() is not None
        outcomes = [self._outcome(work) for work in self._selected]
        try:
            build.close()
        finally:
            self._console.stop()
        try:
            if outcomes or not build.works:
                reports.write(build, outcomes)
            build.lock.save(build.manifest.has_task)
        except OSError as error:
            self._other_failures += 1
            self._console.say(f"{error.filename} cannot be written: {error.strerror}. Free some space or allow it.")
        if isinstance(sys.exception(), KeyboardInterrupt):
            self._console.say("Interrupted. Finished work is kept; build again to go on.")
            raise SystemExit(INTERRUPTED)
        if not build.interrupted:
            report = os.path.relpath(build.places.reports / "index.html")
            self._console.summary(outcomes, time.monotonic() - self._started, report)
            if self._other_failures or any(outcome.status == "failed" for outcome in outcomes):
                raise SystemExit(1)  # doit would say 2 once a task that depends on a failed one is left out.

    def _outcome(self, work: Work) -> Outcome:
        return self._build.outcomes.get(work.name) or outcome_of(work, "skipped", "The run was stopped before it.")

    def _skip(self, name: str, reason: str) -> None:
        if work := self._works.get(name):
            outcome = self._build.outcomes[name] = outcome_of(work, "skipped", reason)
            self._console.finished(name, outcome)
