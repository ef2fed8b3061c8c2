"""Lets a candidate fail without failing the build, so long as a rival is left for each target."""

import threading
from collections.abc import Iterable, Iterator

from irforge.run.outcome import Outcome
from irforge.run.tasks import Task

_NONE_LEFT = "No other candidate passes either."


def _chain(task: Task) -> Iterator[Task]:
    yield task
    for earlier in task.waits_for:
        yield from _chain(earlier)


class Contests:
    def __init__(self, outcomes: dict[str, Outcome]) -> None:
        self._outcomes = outcomes
        self._lock = threading.Lock()
        self._rivals: dict[tuple[str, str | None], list[Task]] = {}
        """For each model and target, the last task of each candidate."""

    def begin(self, selected: Iterable[Task]) -> None:
        tasks = [task for task in selected if task.model.candidate_of and not task.unlisted]
        needed = {earlier.name for task in tasks for earlier in task.waits_for}
        for task in tasks:
            if task.name not in needed:
                self._rivals.setdefault((task.model.family, task.target.name if task.target else None), []).append(task)

    def lost_before(self, task: Task) -> Task | None:
        """Return the earlier task that put this one's candidate out."""
        return next(iter(self._lost(task)), None) if task.model.candidate_of else None

    def record(self, task: Task, outcome: Outcome) -> None:
        """Record an outcome. The task that leaves a target no candidate fails, so that nothing after it runs."""
        with self._lock:
            self._outcomes[task.name] = outcome
            if not task.model.candidate_of:
                return
            # Without `begin`, as under another reporter, nothing would see that all have lost.
            if outcome.status == "failed" and self._rivals and not outcome.blameless:
                outcome.status, outcome.lost = "skipped", True
            if self._settle(self._rivals.get((task.model.family, outcome.target), [])):
                outcome.status, outcome.lost = "failed", False
                outcome.reason += f"\n{_NONE_LEFT}"

    def end(self) -> None:
        for rivals in self._rivals.values():
            self._settle(rivals)

    def _lost(self, task: Task) -> list[Task]:
        return [earlier for earlier in _chain(task) if (outcome := self._outcomes.get(earlier.name)) and outcome.lost]

    def _is_out(self, task: Task) -> bool:
        if not (outcome := self._outcomes.get(task.name)) or outcome.passed:
            return False
        chain = (self._outcomes.get(earlier.name) for earlier in _chain(task))
        if any(ended and (ended.lost or ended.status == "failed") for ended in chain):
            return True
        return bool(task.target and not outcome.artifact)

    def _settle(self, rivals: list[Task]) -> bool:
        """Make the rivals' failures count after all if all of them are out, and tell whether any did."""
        if not all(map(self._is_out, rivals)):
            return False
        lost = [self._outcomes[loser.name] for task in rivals for loser in self._lost(task)]
        for outcome in lost:
            outcome.status, outcome.lost = "failed", False
        return bool(lost)
