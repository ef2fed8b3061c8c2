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
from irforge.run.tasks import Task


def _folder(build: Build, task: Task) -> Path:
    return build.store.folder / "rejected" / digest_of(task.name)[:32]


def _mark(recorder: Recorder) -> Path:
    digests = sorted(file.digest for file in recorder.made.files.values() if isinstance(file, File))
    return _folder(recorder.build, recorder.task) / digest_of(digests)[:32]


def any_of(build: Build, task: Task) -> bool:
    """Tell, without applying its rule, whether any artifact of this task was ever rejected."""
    return _folder(build, task).exists()


def is_rejected(recorder: Recorder) -> bool:
    return bool(recorder.outputs) and any_of(recorder.build, recorder.task) and _mark(recorder).exists()


def lift(recorder: Recorder) -> None:
    _mark(recorder).unlink(missing_ok=True)


def reject(recorder: Recorder) -> str | None:
    """Move the files that a task has made to the folder of failed artifacts, and return where they are now."""
    build, task = recorder.build, recorder.task
    slot = build.places.slot(task.name)
    if not recorder.outputs or len(slot.stems) < 2:
        return None
    build.withheld.add(task.name)
    outputs = {Path(slot.stems[1] + suffix): file for suffix, file in recorder.made.files.items()}
    # The validation's own failure is the one to report, and the artifact must leave even if no copy can be kept.
    with contextlib.suppress(OSError):
        write_atomically(_mark(recorder), b"")
    try:
        place_outputs(recorder, task, outputs)
    except (OSError, Stale, TaskError):
        outputs = {}
        with contextlib.suppress(OSError):
            build.owner.remove(slot)
    recorder.outputs = outputs
    if outcome := build.outcomes.get(task.name):
        outcome.outputs = [recorder.label(path) for path in outputs]
    return recorder.label(Path(slot.stems[1]).parent) if outputs else None
