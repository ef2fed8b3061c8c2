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
from irforge.run.works import Work


class Gathered(NamedTuple):
    outcome: Outcome
    probes: list[str]
    """All that it observed."""
    stops: bool = False
    """It failed, or a task before it did."""
    unfetched: bool = False
    """It failed for want of a download."""


def judging(works: list[Work]) -> dict[tuple[str, str, str], Work]:
    """Return the tasks that pass a verdict, by their model's name, their precision and their target."""
    return {(w.model.name, w.precision, w.target.name): w for w in works if w.stage.judges and w.target}


def gather(build: Build, works: list[Work], saved: dict[str, Any], tell: Callable[[str], None]) -> dict[str, Gathered]:
    """By the task's name. `saved` has the stamps of earlier builds, and `tell` hears of what had to be built."""
    results = Once[str, Gathered]()

    def find(work: Work) -> Gathered:
        for earlier in work.waits_for:
            if (before := result(earlier)).stops:
                return Gathered(stamps.outcome_of(work, "skipped", before.outcome.reason), [], True)
        stamp = stamps.decode(saved.get(work.name))
        if stamp and not build.settings.force and not stamp.objection(build, work):
            return Gathered(stamp.outcome, list(stamp.watched))
        outcome, task = evaluate(build, work)
        if outcome.blameless:
            raise TaskError(f"{work.name}: {outcome.reason}" + (f"\nlog: {outcome.log}" if outcome.log else ""))
        if task.ran:
            tell(work.name)
        failed = outcome.status == "failed"
        return Gathered(outcome, list(task.watched), failed, failed and task.unfetched)

    def result(work: Work) -> Gathered:
        return results.get(work.name, lambda: find(work))

    needed = {earlier.name for work in works for earlier in work.waits_for}
    pool = ThreadPoolExecutor(2 * build.threads)  # Some wait for a conversion that they share.
    try:
        list(pool.map(result, (work for work in works if work.name not in needed)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {work.name: result(work) for work in works}
