"""Remembers which artifacts failed validation, and keeps them away from the paths at which good ones are expected.

The marks lie in the store's folder, where `gc` leaves them, so they outlive doit's database and travel with a CI cache.
"""

import contextlib
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.base.files import digest_of, write_atomically
from irforge.engine.action import File, Stale
from irforge.run.build import Build
from irforge.run.placing import place_outputs
from irforge.run.recorder import Recorder
from irforge.run.works import Work


def _folder(build: Build, work: Work) -> Path:
    return build.store.folder / "rejected" / digest_of(work.name)[:32]


def _mark(task: Recorder) -> Path:
    digests = sorted(file.digest for file in task.made.files.values() if isinstance(file, File))
    return _folder(task.build, task.work) / digest_of(digests)[:32]


def any_of(build: Build, work: Work) -> bool:
    """Tell, without applying its rule, whether any artifact of this task was ever rejected."""
    return _folder(build, work).exists()


def is_rejected(task: Recorder) -> bool:
    return bool(task.outputs) and any_of(task.build, task.work) and _mark(task).exists()


def lift(task: Recorder) -> None:
    _mark(task).unlink(missing_ok=True)


def reject(task: Recorder) -> str | None:
    """Move the files that a task has made to the folder of failed artifacts, and return where they are now."""
    build, work = task.build, task.work
    slot = build.places.slot(work.name)
    if not task.outputs or len(slot.stems) < 2:
        return None
    build.withheld.add(work.name)
    outputs = {Path(slot.stems[1] + suffix): file for suffix, file in task.made.files.items()}
    # The validation's own failure is the one to report, and the artifact must leave even if no copy can be kept.
    with contextlib.suppress(OSError):
        write_atomically(_mark(task), b"")
    try:
        place_outputs(task, work, outputs)
    except (OSError, Stale, TaskError):
        outputs = {}
        with contextlib.suppress(OSError):
            build.owner.remove(slot)
    task.outputs = outputs
    if outcome := build.outcomes.get(work.name):
        outcome.outputs = [task.label(path) for path in outputs]
    return task.label(Path(slot.stems[1]).parent) if outputs else None
