"""Carries one task from its step's function to an outcome: retries, placing outputs, reasons and failures."""

import errno
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from irforge import targets
from irforge.context import Build
from irforge.engine.action import File, Stale
from irforge.errors import ConfigError, Skipped, TaskError, Unavailable
from irforge.files import write_atomically
from irforge.lockfile import Record
from irforge.outcome import Outcome, Status
from irforge.redact import redact
from irforge.selection import Work
from irforge.stamp import Stamp, explain, options_digest, outcome_of
from irforge.steps import compile as compile_step
from irforge.steps import convert, validate
from irforge.steps.job import Job
from irforge.steps.placing import place_outputs, remove_outputs

STEPS: dict[str, Callable[[Job], Any]] = {"convert": convert.run, "compile": compile_step.run, "validate": validate.run}

T = TypeVar("T")

_ATTEMPTS = 12


def finished(build: Build, work: Work, job: Job | None = None) -> Job:
    """Runs a step once for this build, whether its own task asks first or a later one."""

    def run() -> Job:
        fresh = job or Job(build, work)
        if work.unlisted:
            raise Skipped(f"{work.model.name} has targets of its own, and {fresh.target.name} is not among them.")
        fresh.product = STEPS[work.step](fresh)
        return fresh

    return build.finished_jobs.get(work.name, run) if work.step != "validate" else run()


def retrying(build: Build, work: Work, attempt: Callable[[Job], T]) -> tuple[Job, T]:
    """Starts again, with a new job, when an input changes or leaves the store under it."""
    for _ in range(_ATTEMPTS):
        job = Job(build, work)
        try:
            return job, attempt(job)
        except Stale as stale:
            cause = stale
            _forget(build, work)
    raise TaskError(f"{cause}, again and again. Build when nothing else is writing to it.")


def perform(build: Build, work: Work, previous: Stamp | None) -> tuple[Outcome, Stamp | None]:
    """Never raises. Only a task that passed gets a stamp."""
    started, stamp = time.monotonic(), None
    jobs: list[Job] = []

    def attempt(job: Job) -> bool:
        jobs.append(job)
        jobs.append(finished(build, work, job))
        return place_outputs(jobs[-1])

    try:
        restored = retrying(build, work, attempt)[1]
        job = jobs[-1]
        outcome = _success(job, previous, any(tried.ran for tried in jobs), restored)
        stamp = Stamp(build.fingerprint(work), job.watched, job.facts, outcome, lock_record(job))
    except Skipped as skip:
        remove_outputs(build, work)
        outcome = outcome_of(work, "skipped", str(skip))
    except Exception as error:
        if not build.interrupted:
            remove_outputs(build, work)
        outcome = _failure(jobs[-1], error)
    outcome.seconds = round(time.monotonic() - started, 3)
    return outcome, stamp


def _forget(build: Build, work: Work | None) -> None:
    while work:
        build.finished_jobs.forget(work.name)
        work = work.after


def _success(job: Job, previous: Stamp | None, ran: bool, restored: bool) -> Outcome:
    status: Status
    cause = explain(previous, job.facts)
    if job.skipped:
        status, reason = "skipped", job.skipped
    elif ran:
        status = "built"
        reason = "force=1 was given." if job.build.settings.force else cause or "The store no longer held the result."
    elif restored or (job.work.step == "validate" and cause):
        status = "restored"
        reason = f"{cause or 'An output was missing or damaged.'} The store held the result."
    else:
        status, reason = "up-to-date", "Nothing that it depends on has changed."
    size = sum(content.size for content in job.outputs.values() if isinstance(content, File))
    outputs = [job.label(path) for path in job.outputs]
    return outcome_of(job.work, status, reason, outputs=outputs, notes=job.notes, size=size or None, **job.report)


def lock_record(job: Job) -> Record | None:
    if (
        job.work.step == "validate"
        or not job.outputs
        or (job.work.target and not targets.family(job.target.device.kind).PORTABLE)
    ):
        return None
    before = job.earlier("convert") if job.work.after else job
    sources = {label: digest for label, digest in (before.sources | job.sources).items() if digest}
    downloads = job.label(job.build.places.cache / "downloads")
    return Record(
        sources={label: digest for label, digest in sources.items() if not label.startswith(downloads)},
        options=options_digest(job.work),
        toolchains=before.toolchains | job.toolchains,
        outputs={path.name: content.digest for path, content in job.outputs.items() if isinstance(content, File)},
    )


def _failure(job: Job, error: Exception) -> Outcome:
    work, log = job.work, None
    if isinstance(error, Unavailable) and work.target and work.target.options.optional:
        return outcome_of(work, "skipped", f"This optional target is not available. {error}")
    if isinstance(error, TaskError):
        reason, log = str(error), error.log
        if error.key:
            place_in_file, line = job.build.manifest.locate(["models", work.model.name, *error.key.split(".")])
            reason += f"\n{place_in_file}: {line}" if line else ""
    elif isinstance(error, ConfigError):
        reason = str(error)
    elif isinstance(error, OSError):
        advice = "Check its permissions, or set cache_dir to a folder that you can write."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "Free some space (`irforge gc` trims the store) and build again."
        reason = f"{job.label(error.filename or job.build.places.cache)}: {error.strerror or error}. {advice}"
    else:
        reason = f"This is a bug in irforge ({type(error).__name__}: {error}). Please report it with the log."
        log = str(job.build.places.logs / work.model.name / f"{work.step}-bug.log")
        try:
            write_atomically(Path(log), redact(traceback.format_exc()).encode())
        except OSError:
            log = None
    return outcome_of(work, "failed", redact(reason), notes=job.notes, log=log and job.label(log), **job.report)
