"""Puts a task's outputs in their folders, and takes them away when it fails."""

import hashlib
from pathlib import Path

from irforge.context import Build
from irforge.engine.action import File
from irforge.engine.hashes import signature
from irforge.errors import TaskError
from irforge.files import hash_file, published
from irforge.places import backdate, sweep_leftovers
from irforge.selection import Work
from irforge.steps.job import Job


def holds(path: Path, content: File | bytes) -> bool:
    digest = content.digest if isinstance(content, File) else hashlib.sha256(content).hexdigest()
    return path.is_file() and hash_file(path) == digest


def place(job: Job, path: Path, content: File | bytes) -> bool:
    """Makes a file hold this content, as a copy that users may edit. False if it already did."""
    before = signature(path)
    fresh = not holds(path, content)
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


def place_outputs(job: Job) -> bool:
    places, work = job.build.places, job.work
    if work.step == "compile":
        places.remove([f for f in places.artifact_files(job.model, job.precision, work.target) if f not in job.outputs])
    elif work.step == "convert" and not job.outputs:
        places.remove(places.ir_files(job.model, job.precision))
    return sum(place(job, path, content) for path, content in job.outputs.items()) > 0


def remove_outputs(build: Build, work: Work) -> None:
    """Leaves nothing that looks current: neither this task's outputs, nor those made from them."""
    if work.step != "validate":
        build.places.remove(build.places.artifact_files(work.model, work.precision, work.target))
    if work.step == "convert":
        build.places.remove(build.places.ir_files(work.model, work.precision))
