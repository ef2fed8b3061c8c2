"""Works out what a build would do, by applying the rules on an engine that only looks results up."""

import contextlib
import pkgutil
from typing import NamedTuple

from irforge.base.errors import Skipped, TaskError, Unavailable
from irforge.base.once import Once
from irforge.engine.action import File, Stale
from irforge.engine.engine import WouldRun
from irforge.run import rejections
from irforge.run import stamp as stamps
from irforge.run.build import Build
from irforge.run.doit.database import read_stamps
from irforge.run.lock import records
from irforge.run.performing import finished
from irforge.run.placing import holds
from irforge.run.recorder import Recorder
from irforge.run.works import Work


class Entry(NamedTuple):
    step: str
    model: str
    precision: str
    target: str | None
    action: str
    """build, restore, up-to-date, depends (on an earlier result), skip or fail."""
    reason: str


class Planner:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._stamps = read_stamps(build.places.state)
        self._decisions = Once[str, tuple[str, str]]()

    def entry(self, work: Work) -> Entry:
        target = work.target.name if work.target else None
        return Entry(work.step, work.model.name, work.precision, target, *self._decision(work))

    def _decision(self, work: Work) -> tuple[str, str]:
        return self._decisions.get(work.name, lambda: self._decide(work))

    def _decide(self, work: Work) -> tuple[str, str]:
        build, previous = self._build, stamps.decode(self._stamps.get(work.name))
        for earlier in work.waits_for:
            before = self._decision(earlier)[0]
            if before in ("build", "depends"):
                return "depends", f"It depends on the result of {earlier.name}."
            if before == "fail":
                return "skip", f"It needs {earlier.name}, which would fail."
        if previous and not build.settings.force and not previous.objection(build, work):
            return (
                ("up-to-date", "Nothing has changed.") if previous.outcome.passed else ("skip", previous.outcome.reason)
            )
        task = Recorder(build, work)
        try:
            task = finished(build, work, task)
        except (WouldRun, Stale):
            cause = "force=1 was given." if build.settings.force else stamps.explain(previous, task.facts, partial=True)
            return "build", cause or "No store holds the result."
        except Skipped as skip:
            return "skip", str(skip)
        except TaskError as error:
            optional = isinstance(error, Unavailable) and work.target and work.target.options.optional
            return "skip" if optional else "fail", str(error)
        if task.made.skipped:
            return "skip", task.made.skipped
        if rejections.is_rejected(task):
            return "skip", "It failed validation, and is withheld until it passes."
        cause = stamps.explain(previous, task.facts)
        missing = [content for path, content in task.outputs.items() if not holds(path, content)]
        if not missing and not (work.stage.judges and cause):
            return "up-to-date", "Nothing has changed."
        stored = (file for file in missing if isinstance(file, File) and file.origin)
        if not build.remote and not all(build.store.path(file.digest).exists() for file in stored):
            return "build", "The store no longer holds the result."
        return "restore", f"{cause or 'An output is missing or damaged.'} A store holds the result."

    def lock_problem(self, work: Work) -> str | None:
        """How a task's record differs from the project. Outputs are compared only where a store knows them."""
        build, record = self._build, self._build.lock.content.artifacts.get(work.name)
        if not work.model.candidate_of and rejections.any_of(build, work):
            with contextlib.suppress(WouldRun, Stale, Skipped, TaskError):
                if rejections.is_rejected(finished(build, work)):
                    return "it failed validation"
        if work.unlisted or not work.stage.locked(work.variant):
            return None
        if not record:
            return None if self._has_lost(work) or self._places_nothing(work) else "it is not recorded"
        if difference := records.difference(Recorder(build, work), record):
            return difference
        with contextlib.suppress(WouldRun, Stale, Skipped, TaskError):
            fresh = records.record_of(finished(build, work))
            if fresh and fresh.outputs != record.outputs:
                return "its outputs changed"
        return None

    def _has_lost(self, work: Work) -> bool:
        """A candidate that does not build has no record, and the lock is whole if a rival has one."""
        works = self._build.works if work.model.candidate_of else []
        rivals = (w for w in works if (w.model.family, w.step) == (work.model.family, work.step))
        return any(rival.name in self._build.lock.content.artifacts for rival in rivals)

    def _places_nothing(self, work: Work) -> bool:
        with contextlib.suppress(WouldRun, Stale, TaskError):
            tells = work.stage.places_nothing
            if tells and pkgutil.resolve_name(tells)(Recorder(self._build, work), work.variant):
                return True
        return self._decision(work)[0] == "skip"


def leftover_records(build: Build) -> dict[str, str | None]:
    gone = (task for task in build.lock.content.artifacts if not build.manifest.has_task(task))
    return dict.fromkeys(gone, "the manifest no longer has it")
