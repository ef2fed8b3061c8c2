"""Carries one task from its step's function to an outcome: retries, placing outputs, reasons and failures."""

import errno
import hashlib
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from irforge import targets
from irforge.build import Build
from irforge.engine.action import File, Stale
from irforge.engine.hashes import signature
from irforge.errors import ConfigError, Skipped, TaskError, Unavailable
from irforge.files import hash_file, published, write_atomically
from irforge.lockfile import Record
from irforge.outcome import Outcome, Status
from irforge.places import backdate, sweep_leftovers
from irforge.redact import redact
from irforge.selection import Work
from irforge.stamp import Stamp, explain, options_digest, outcome_of
from irforge.steps import compile as compile_step
from irforge.steps import convert, validate
from irforge.steps.job import Job

STEPS: dict[str, Callable[[Job], Any]] = {"convert": convert.run, "compile": compile_step.run, "validate": validate.run}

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


def perform(build: Build, work: Work, previous: Stamp | None) -> tuple[Outcome, Stamp | None]:
    """Never raises. Only a task that passed gets a stamp."""
    started, job, ran = time.monotonic(), Job(build, work), False
    stamp = None
    try:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                job = finished(build, work, job)
                restored = _place_outputs(job)
                break
            except Stale as stale:
                if attempt == _ATTEMPTS:
                    raise TaskError(f"{stale}, again and again. Build when nothing else is writing to it.") from None
                _forget(build, work)
                job, ran = Job(build, work), ran or job.ran
        outcome = _success(job, previous, ran or job.ran, restored)
        stamp = Stamp(build.fingerprint(work), job.watched, job.facts, outcome, _lock_record(job))
    except Skipped as skip:
        _remove_outputs(build, work)
        outcome = outcome_of(work, "skipped", str(skip), **job.report)
    except Exception as error:
        if not build.interrupted:
            _remove_outputs(build, work)
        outcome = _failure(job, error)
    outcome.seconds = round(time.monotonic() - started, 3)
    return outcome, stamp


def _forget(build: Build, work: Work | None) -> None:
    while work:
        build.finished_jobs.forget(work.name)
        work = work.after


def place(job: Job, path: Path, content: File | bytes) -> bool:
    """Makes a file hold this content, as a copy that users may edit. False if it already did."""
    digest = content.digest if isinstance(content, File) else hashlib.sha256(content).hexdigest()
    before = signature(path)
    fresh = not path.is_file() or hash_file(path) != digest
    if fresh:
        if job.build.places.is_source(path):
            raise TaskError(f"{job.label(path)} is a model's source, and is also an output. Move one of the two.")
        sweep_leftovers(path)
        with published(path) as temporary:
            if isinstance(content, File):
                job.build.engine.copy(content, temporary)
            else:
                temporary.write_bytes(content)
            backdate(temporary)
            mine = signature(temporary)
        # The rename moves ctime; the rest shows that another build has not replaced the file meanwhile.
        after = signature(path)
        before = after if after.split(":")[:2] == mine.split(":")[:2] else "replaced"
    job.watched[f"file:{job.label(path)}"] = before
    return fresh


def _place_outputs(job: Job) -> bool:
    places, work = job.build.places, job.work
    if work.step == "compile":
        places.remove([f for f in places.artifact_files(job.model, job.precision, work.target) if f not in job.outputs])
    elif work.step == "convert" and not job.outputs:
        places.remove(places.ir_files(job.model, job.precision))
    return sum(place(job, path, content) for path, content in job.outputs.items()) > 0


def _remove_outputs(build: Build, work: Work) -> None:
    """Leaves nothing that looks current: neither this task's outputs, nor those made from them."""
    if work.step != "validate":
        build.places.remove(build.places.artifact_files(work.model, work.precision, work.target))
    if work.step == "convert":
        build.places.remove(build.places.ir_files(work.model, work.precision))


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


def _lock_record(job: Job) -> Record | None:
    if job.work.step == "validate" or not job.outputs or (job.work.target and not targets.family(job.target.device.kind).PORTABLE):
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
