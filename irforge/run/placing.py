"""Puts a task's outputs in their folders, and takes them away when it fails."""

import hashlib
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.base.files import hash_file, published
from irforge.engine.action import File
from irforge.engine.hashes import signature
from irforge.rules import stages
from irforge.run.build import Build
from irforge.run.observed import Observed
from irforge.run.places import backdate, sweep_leftovers
from irforge.run.works import Work


def holds(path: Path, content: File | bytes) -> bool:
    digest = content.digest if isinstance(content, File) else hashlib.sha256(content).hexdigest()
    return path.is_file() and hash_file(path) == digest


def place(task: Observed, path: Path, content: File | bytes) -> bool:
    """Makes a file hold this content, as a copy that users may edit. False if it already did."""
    before, places = signature(path), task.build.places
    fresh = not holds(path, content)
    if fresh:
        if places.is_source(path):
            raise TaskError(f"{places.relative(path)} is a model's source, and is also an output. Move one of the two.")
        sweep_leftovers(path)
        with published(path) as temporary:
            if isinstance(content, File):
                task.build.engine.copy(content, temporary)
            else:
                temporary.write_bytes(content)
            backdate(temporary)
            mine = signature(temporary)
        # The rename moves ctime; the rest shows that another build has not replaced the file meanwhile.
        after = signature(path)
        before = after if after.split(":")[:2] == mine.split(":")[:2] else "replaced"
    task.watched[f"file:{places.relative(path)}"] = before
    return fresh


def place_outputs(task: Observed, work: Work, outputs: dict[Path, File | bytes]) -> bool:
    """Also removes what an earlier build of the task placed and this one does not."""
    places = task.build.places
    places.remove([f for f in places.placed(work.stage, work.model, work.precision, work.target) if f not in outputs])
    return sum(place(task, path, content) for path, content in outputs.items()) > 0


def remove_outputs(build: Build, work: Work) -> None:
    """Leaves nothing that looks current: neither this task's outputs, nor those made from them."""
    for step in stages.after(work.step):
        build.places.remove(build.places.placed(stages.STAGES[step], work.model, work.precision, work.target))
