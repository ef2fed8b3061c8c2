"""Finds how tasks end, without doing what a build does to the project: no output is placed, and no lock written."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from irforge.base.errors import TaskError
from irforge.base.once import Once
from irforge.run import stamp as stamps
from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.run.performing import evaluate
from irforge.run.tasks import Task


class Gathered(NamedTuple):
    outcome: Outcome
    probes: list[str]
    """All that the task observed."""
    stops: bool = False
    """Whether it failed, or a task before it did."""
    unfetched: bool = False
    """Whether it failed for want of a download."""


def judging(tasks: list[Task]) -> dict[tuple[str, str, str], Task]:
    """Return the tasks that pass a verdict, by their model's name, their precision and their target."""
    return {
        (task.model.name, task.precision, task.target.name): task for task in tasks if task.stage.judges and task.target
    }


def gather(build: Build, tasks: list[Task], saved: dict[str, Any], tell: Callable[[str], None]) -> dict[str, Gathered]:
    """Return how each task ends, by its name. `saved` has earlier stamps, and `tell` hears of what had to be built."""
    results = Once[str, Gathered]()

    def find(task: Task) -> Gathered:
        for earlier in task.waits_for:
            if (before := result(earlier)).stops:
                return Gathered(stamps.outcome_of(task, "skipped", before.outcome.reason), [], True)
        stamp = stamps.decode(saved.get(task.name))
        if stamp and not build.settings.force and not stamp.objection(build, task):
            return Gathered(stamp.outcome, list(stamp.watched))
        outcome, recorder = evaluate(build, task)
        if outcome.blameless:
            raise TaskError(f"{task.name}: {outcome.reason}" + (f"\nlog: {outcome.log}" if outcome.log else ""))
        if recorder.ran:
            tell(task.name)
        failed = outcome.status == "failed"
        return Gathered(outcome, list(recorder.watched), failed, failed and recorder.unfetched)

    def result(task: Task) -> Gathered:
        return results.get(task.name, lambda: find(task))

    needed = {earlier.name for task in tasks for earlier in task.waits_for}
    pool = ThreadPoolExecutor(2 * build.threads)  # Some wait for a conversion that they share.
    try:
        list(pool.map(result, (task for task in tasks if task.name not in needed)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {task.name: result(task) for task in tasks}
