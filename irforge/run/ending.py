"""Ends a run: closes the engine, has the reports written, saves the lock and finds the exit status."""

from typing import Protocol

from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.run.stamp import outcome_of
from irforge.run.tasks import Task

INTERRUPTED = 130


class Listener(Protocol):
    """Whoever shows a run to the user."""

    def begin(self, total: int) -> None: ...

    def say(self, text: str) -> None: ...

    def started(self, name: str) -> None: ...

    def finished(self, name: str, outcome: Outcome) -> None: ...

    def stop(self) -> None: ...

    def write(self, outcomes: list[Outcome]) -> None:
        """Write the reports."""

    def summarise(self, outcomes: list[Outcome]) -> None: ...


def end(build: Build, selected: list[Task], listener: Listener, stopped_by: BaseException | None) -> int:
    build.interrupted = stopped_by is not None
    build.contests.end()
    outcomes = [
        build.outcomes.get(task.name) or outcome_of(task, "skipped", "The run was stopped before it.")
        for task in selected
    ]
    failed = any(outcome.status == "failed" for outcome in outcomes)
    try:
        build.close()
    finally:
        listener.stop()
    try:
        if outcomes or not build.tasks:
            listener.write(outcomes)
        lost = {task.name for task in selected if build.contests.lost_before(task)} | build.withheld
        build.lock.save(lambda name: name not in lost and build.manifest.has_task(name))
    except OSError as error:
        failed = True
        where = error.filename or build.places.cache
        listener.say(f"{where} cannot be written: {error.strerror}. Free some space or allow it.")
    if isinstance(stopped_by, KeyboardInterrupt):
        listener.say("Interrupted. Finished work is kept; build again to go on.")
        return INTERRUPTED
    if not stopped_by:
        listener.summarise(outcomes)
    return int(failed)
