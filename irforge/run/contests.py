"""Lets a candidate fail without failing the build, so long as a rival is left for each target."""

import threading
from collections.abc import Iterable, Iterator

from irforge.run.outcome import Outcome
from irforge.run.works import Work

_NONE_LEFT = "No other candidate passes either."


def _chain(work: Work) -> Iterator[Work]:
    yield work
    for earlier in work.waits_for:
        yield from _chain(earlier)


class Contests:
    def __init__(self, outcomes: dict[str, Outcome]) -> None:
        self._outcomes = outcomes
        self._lock = threading.Lock()
        self._rivals: dict[tuple[str, str | None], list[Work]] = {}
        """For each model and target, the last task of each candidate."""

    def begin(self, selected: Iterable[Work]) -> None:
        works = [work for work in selected if work.model.candidate_of and not work.unlisted]
        needed = {earlier.name for work in works for earlier in work.waits_for}
        for work in works:
            if work.name not in needed:
                self._rivals.setdefault((work.model.family, work.target.name if work.target else None), []).append(work)

    def lost_before(self, work: Work) -> Work | None:
        """The earlier task that put this one's candidate out."""
        return next(iter(self._lost(work)), None) if work.model.candidate_of else None

    def record(self, work: Work, outcome: Outcome) -> None:
        """The task that leaves a target with no candidate fails, so that nothing which needs it runs."""
        with self._lock:
            self._outcomes[work.name] = outcome
            if not work.model.candidate_of:
                return
            # Without `begin`, as under another reporter, nothing would see that all have lost.
            if outcome.status == "failed" and self._rivals and not outcome.blameless:
                outcome.status, outcome.lost = "skipped", True
            if self._settle(self._rivals.get((work.model.family, outcome.target), [])):
                outcome.status, outcome.lost = "failed", False
                outcome.reason += f"\n{_NONE_LEFT}"

    def end(self) -> None:
        for rivals in self._rivals.values():
            self._settle(rivals)

    def _lost(self, work: Work) -> list[Work]:
        return [own for own in _chain(work) if (outcome := self._outcomes.get(own.name)) and outcome.lost]

    def _is_out(self, work: Work) -> bool:
        if not (outcome := self._outcomes.get(work.name)) or outcome.passed:
            return False
        chain = (self._outcomes.get(own.name) for own in _chain(work))
        if any(own and (own.lost or own.status == "failed") for own in chain):
            return True
        return bool(work.target and not outcome.artifact)

    def _settle(self, rivals: list[Work]) -> bool:
        """Where all are out, their failures count after all."""
        if not all(map(self._is_out, rivals)):
            return False
        lost = [self._outcomes[own.name] for work in rivals for own in self._lost(work)]
        for outcome in lost:
            outcome.status, outcome.lost = "failed", False
        return bool(lost)
