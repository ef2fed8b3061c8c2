"""Carries one task from its rule to an outcome: retries, placing outputs, reasons and failures."""

import contextlib
import errno
import functools
import pkgutil
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from irforge.base.errors import ConfigError, InternalError, Skipped, TaskError, Unavailable
from irforge.base.files import write_atomically
from irforge.base.redact import redact
from irforge.engine.action import File, Stale
from irforge.engine.slots import queued
from irforge.rules.evidence import is_waived
from irforge.run import rejections
from irforge.run.build import Build
from irforge.run.lock.records import record_of
from irforge.run.lock.settings import traced
from irforge.run.outcome import Outcome, Status
from irforge.run.placing import place_outputs, remove_outputs
from irforge.run.recorder import Recorder
from irforge.run.results import describing
from irforge.run.stamp import Stamp, explain, outcome_of
from irforge.run.works import Work
from irforge.stages.table import after

T = TypeVar("T")

_ATTEMPTS = 12
_rule = functools.cache(pkgutil.resolve_name)


def products(task: Recorder) -> list[Any]:
    """Of the tasks that this one needs. Those that it gathers come with their variants, less any that are skipped."""

    def product(work: Work) -> Any:
        task.follow(done := finished(task.build, work))
        return done.made.product

    def gathered(works: list[Work]) -> list[Any]:
        found = []
        for work in works:
            with contextlib.suppress(Skipped):
                found.append((work.variant, product(work)))
        return found

    return [gathered(need) if isinstance(need, list) else product(need) for need in task.work.needs]


def _is_private(task: Recorder) -> bool:
    """Tell whether the figures of a validation show the user's data."""
    scoring = describing.scoring(task)
    return bool(scoring and task.build.engine.is_private(scoring))


def _apply_rule(task: Recorder) -> Recorder:
    work, variant = task.work, task.work.variant
    if work.unlisted and work.target:
        raise Skipped(f"{work.model.name} has targets of its own, and {work.target.name} is not among them.")
    if work.stage.locked(variant):
        variant = replace(variant, model=traced(work.model, task.settings))
    task.finish(_rule(work.stage.rule)(task, variant, *products(task)))
    if report := task.made.report:
        task.facts["the thresholds"] = report.thresholds
        if not (task.build.dry or _is_private(task) or task.build.store.path(report.figures.digest).exists()):
            task.readable(report.figures)  # Brings it from the shared store, for the HTML report.
    if task.made.problems:
        raise TaskError("\n".join(task.made.problems))
    return task


def finished(build: Build, work: Work, task: Recorder | None = None) -> Recorder:
    """Applies a rule once for this build, whether its own task asks first or a later one."""

    def apply() -> Recorder:
        return _apply_rule(task or Recorder(build, work))

    done: Recorder = build.finished.get(work.name, apply) if after(work.step)[1:] else apply()
    return done


def retrying(build: Build, work: Work, attempt: Callable[[Recorder], T]) -> tuple[Recorder, T]:
    """Starts again, with a new recorder, when an input changes or leaves the store under it."""
    for _ in range(_ATTEMPTS):
        task = Recorder(build, work)
        try:
            return task, attempt(task)
        except Stale as stale:
            cause = stale
            _forget(build, work)
    raise TaskError(f"{cause}, again and again. Build when nothing else is writing to it.")


def perform(build: Build, work: Work, previous: Stamp | None) -> tuple[Outcome, Stamp | None]:
    """Never raises. Only a task that passed gets a stamp."""
    started, stamp = _clock(), None
    tries: list[Recorder] = []
    early = build.judged_early.pop(work.name, None)
    if early and early.status == "failed":
        return early, None

    def attempt(task: Recorder) -> bool:
        tries.append(task)
        tries.append(done := finished(build, work, task))
        return not _still_fails(done) and place_outputs(done, work, done.outputs)

    try:
        restored = retrying(build, work, attempt)[1]
        task = tries[-1]
        ran = any(tried.ran for tried in tries) or bool(early and early.status == "built")
        outcome = _success(task, previous, ran, restored)
        if work.name not in build.withheld:
            facts = msgspec.Raw(msgspec.json.encode(task.facts))
            stamp = Stamp(build.fingerprint(work), task.watched, facts, outcome, record_of(task))
    except Skipped as skip:
        remove_outputs(build, work)
        outcome = outcome_of(work, "skipped", str(skip))
    except Exception as error:
        outcome = _failure(tries[-1], error)
        if not build.interrupted and work.name not in build.withheld:
            remove_outputs(build, work)
            if work.stage.judges and _blames_the_artifact(tries[-1], error):
                for judged in work.waits_for:
                    _withhold(tries[-1].earlier(judged.step), outcome)
    build.saw(tries[-1].watched)
    outcome.seconds = round(_clock() - started, 3)
    return outcome, stamp


def _blames_the_artifact(task: Recorder, error: Exception) -> bool:
    """Tell whether a verdict went against it, a tool failed on it, or what is built into it was refused.

    A device or a file that is absent is none of these.
    """
    if not all(task.follows(judged.step) for judged in task.work.waits_for):
        return False
    if task.made.problems or not isinstance(error, TaskError) or isinstance(error, Unavailable):
        return bool(task.made.problems)
    return error.key.startswith("mo_params") if error.key else bool(error.log)


def _withhold(task: Recorder, verdict: Outcome) -> None:
    if folder := rejections.reject(task):
        verdict.notes = [*verdict.notes, f"The artifact is kept for inspection in {folder}."]


def _still_fails(task: Recorder) -> bool:
    """Validate again an artifact that failed before, as its gates or its data may have changed since.

    If it still fails and its validation is part of this run, that task reports the failure. Otherwise this one does.
    """
    build, work = task.build, task.work
    if not rejections.is_rejected(task):
        return False
    judge = next(later for later in build.works if later.stage.judges and work in later.waits_for)
    started = _clock()
    verdict = build.judged_early[judge.name] = evaluate(build, judge)[0]
    verdict.seconds = round(_clock() - started, 3)
    if verdict.passed or (verdict.status == "skipped" and is_waived(judge.variant)):
        rejections.lift(task)
        return False
    _withhold(task, verdict)
    if judge.name not in build.selected:
        lines = ["It failed validation, and is withheld until it passes.", verdict.reason, *verdict.notes[-1:]]
        raise TaskError("\n".join(lines), log=verdict.log)
    return True


def evaluate(build: Build, work: Work) -> tuple[Outcome, Recorder]:
    """As `perform`, but only the store is written to: no output is placed or removed."""
    tries: list[Recorder] = []

    def attempt(task: Recorder) -> None:
        tries.append(task)
        tries.append(finished(build, work, task))

    try:
        retrying(build, work, attempt)
        return _success(tries[-1], None, any(tried.ran for tried in tries), True), tries[-1]
    except Skipped as skip:
        return outcome_of(work, "skipped", str(skip)), tries[-1]
    except Exception as error:
        return _failure(tries[-1], error), tries[-1]


def _clock() -> float:
    """It stands while the task waits for other actions to leave it a core."""
    return time.monotonic() - queued()


def _forget(build: Build, work: Work) -> None:
    build.finished.forget(work.name)
    for earlier in work.earlier:
        _forget(build, earlier)


def _reported(task: Recorder) -> dict[str, Any]:
    fields: dict[str, Any] = {"notes": task.notes}
    if report := task.made.report:
        fields |= {name: getattr(report, name) for name in ("evidence", "ran_on", "metrics", "source_metrics")}
        fields["detail"] = {"file": report.figures.digest, **report.detail}
        fields["detail"] |= {"private": True} if _is_private(task) else {}
        fields["trial"] = describing.trial(task)
        if lower := describing.lower_is_better(task, report.metrics):
            fields["detail"].setdefault("lower_is_better", lower)
    if task.made.about:
        fields["artifact"] = describing.about(task, task.made.about)
    return fields


def _success(task: Recorder, previous: Stamp | None, ran: bool, restored: bool) -> Outcome:
    status: Status
    cause = explain(previous, task.facts)
    if task.made.skipped:
        status, reason = "skipped", task.made.skipped
    elif ran:
        status = "built"
        reason = "force=1 was given." if task.build.settings.force else cause or "The store no longer held the result."
    elif restored or (task.work.stage.judges and cause):
        status = "restored"
        reason = f"{cause or 'An output was missing or damaged.'} The store held the result."
    else:
        status, reason = "up-to-date", "Nothing that it depends on has changed."
    size = sum(content.size for content in task.outputs.values() if isinstance(content, File))
    outputs = [task.label(path) for path in task.outputs]
    return outcome_of(task.work, status, reason, outputs=outputs, size=size or None, **_reported(task))


def _failure(task: Recorder, error: Exception) -> Outcome:
    work, log = task.work, None
    if isinstance(error, Unavailable) and work.target and work.target.options.optional:
        return outcome_of(work, "skipped", f"This optional target is not available. {error}")
    if isinstance(error, TaskError):
        reason, log = str(error), error.log
        if error.key:
            place_in_file, line = task.build.manifest.locate(["models", work.model.name, *error.key.split(".")])
            reason += f"\n{place_in_file}: {line}" if line else ""
    elif isinstance(error, InternalError):
        reason, log = str(error), error.log
    elif isinstance(error, ConfigError):
        reason = str(error)
    elif isinstance(error, OSError):
        advice = "Check its permissions, or set cache_dir to a folder that you can write."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "Free some space (`irforge gc` trims the store) and build again."
        reason = f"{task.label(error.filename or task.build.places.cache)}: {error.strerror or error}. {advice}"
    else:
        reason = str(InternalError(f"{type(error).__name__}: {error}", None))
        log = str(task.build.places.logs / work.model.name / f"{work.step}-bug.log")
        try:
            write_atomically(Path(log), redact(traceback.format_exc()).encode())
        except OSError:
            log = None
    fields = _reported(task) | {"log": log and task.label(log), "blameless": not isinstance(error, TaskError)}
    return outcome_of(work, "failed", redact(reason), **fields)
