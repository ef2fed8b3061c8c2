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
from irforge.run.tasks import Task


class Entry(NamedTuple):
    step: str
    model: str
    precision: str
    target: str | None
    action: str
    """One of build, restore, up-to-date, depends (on an earlier result), skip and fail."""
    reason: str


class Planner:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._stamps = read_stamps(build.places.state)
        self._decisions = Once[str, tuple[str, str]]()

    def entry(self, task: Task) -> Entry:
        target = task.target.name if task.target else None
        return Entry(task.stage_name, task.model.name, task.precision, target, *self._decision(task))

    def _decision(self, task: Task) -> tuple[str, str]:
        return self._decisions.get(task.name, lambda: self._decide(task))

    def _decide(self, task: Task) -> tuple[str, str]:
        build, previous = self._build, stamps.decode(self._stamps.get(task.name))
        for earlier in task.waits_for:
            before = self._decision(earlier)[0]
            if before in ("build", "depends"):
                return "depends", f"It depends on the result of {earlier.name}."
            if before == "fail":
                return "skip", f"It needs {earlier.name}, which would fail."
        if previous and not build.settings.force and not previous.objection(build, task):
            return (
                ("up-to-date", "Nothing has changed.") if previous.outcome.passed else ("skip", previous.outcome.reason)
            )
        recorder = Recorder(build, task)
        try:
            recorder = finished(build, task, recorder)
        except (WouldRun, Stale):
            cause = (
                "force=1 was given." if build.settings.force else stamps.explain(previous, recorder.facts, partial=True)
            )
            return "build", cause or "No store holds the result."
        except Skipped as skip:
            return "skip", str(skip)
        except TaskError as error:
            optional = isinstance(error, Unavailable) and task.target and task.target.options.optional
            return "skip" if optional else "fail", str(error)
        if recorder.made.skipped:
            return "skip", recorder.made.skipped
        if rejections.is_rejected(recorder):
            return "skip", "It failed validation, and is withheld until it passes."
        cause = stamps.explain(previous, recorder.facts)
        missing = [content for path, content in recorder.outputs.items() if not holds(path, content)]
        if not missing and not (task.stage.judges and cause):
            return "up-to-date", "Nothing has changed."
        stored = (file for file in missing if isinstance(file, File) and file.origin)
        if not build.remote and not all(build.store.path(file.digest).exists() for file in stored):
            return "build", "The store no longer holds the result."
        return "restore", f"{cause or 'An output is missing or damaged.'} A store holds the result."

    def lock_problem(self, task: Task) -> str | None:
        """Say how a task's record differs from the project. Outputs are compared only where a store knows them."""
        build, record = self._build, self._build.lock.content.artifacts.get(task.name)
        if not task.model.candidate_of and rejections.any_of(build, task):
            with contextlib.suppress(WouldRun, Stale, Skipped, TaskError):
                if rejections.is_rejected(finished(build, task)):
                    return "it failed validation"
        if task.unlisted or not task.stage.locked(task.variant):
            return None
        if not record:
            return None if self._has_lost(task) or self._places_nothing(task) else "it is not recorded"
        if difference := records.difference(Recorder(build, task), record):
            return difference
        with contextlib.suppress(WouldRun, Stale, Skipped, TaskError):
            fresh = records.record_of(finished(build, task))
            if fresh and fresh.outputs != record.outputs:
                return "its outputs changed"
        return None

    def _has_lost(self, task: Task) -> bool:
        """Tell whether a rival is recorded. A candidate that does not build has no record, yet the lock is whole."""
        tasks = self._build.tasks if task.model.candidate_of else []
        rivals = (
            other for other in tasks if (other.model.family, other.stage_name) == (task.model.family, task.stage_name)
        )
        return any(rival.name in self._build.lock.content.artifacts for rival in rivals)

    def _places_nothing(self, task: Task) -> bool:
        with contextlib.suppress(WouldRun, Stale, TaskError):
            tells = task.stage.places_nothing
            if tells and pkgutil.resolve_name(tells)(Recorder(self._build, task), task.variant):
                return True
        return self._decision(task)[0] == "skip"


def leftover_records(build: Build) -> dict[str, str | None]:
    gone = (name for name in build.lock.content.artifacts if not build.manifest.has_task(name))
    return dict.fromkeys(gone, "the manifest no longer has it")
