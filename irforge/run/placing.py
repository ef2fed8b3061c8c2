"""Puts a task's outputs in their folders, and takes them away when it fails."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from irforge.base.files import hash_file, published
from irforge.engine.action import File
from irforge.engine.hashes import signature, tick_ns
from irforge.run.build import Build
from irforge.run.observed import Observed
from irforge.run.tasks import Task
from irforge.stages import table

_LEFTOVER_SECONDS = 600


def _digest(content: File | bytes) -> str:
    return content.digest if isinstance(content, File) else hashlib.sha256(content).hexdigest()


def holds(path: Path, content: File | bytes) -> bool:
    return path.is_file() and hash_file(path) == _digest(content)


def _backdate(path: Path) -> None:
    """Set a new output's time one tick back, so that any later write, however soon, changes its signature."""
    past = time.time_ns() - tick_ns(path.stat())
    os.utime(path, ns=(past, past))


def _sweep_leftovers(path: Path) -> None:
    """Remove the temporary files that a killed build left beside an output."""
    for leftover in path.parent.glob(".*.irforge-tmp"):
        with contextlib.suppress(OSError):
            if time.time() - leftover.stat().st_mtime > _LEFTOVER_SECONDS:
                leftover.unlink()


def _is_current(recorder: Observed, path: Path, content: File | bytes) -> bool:
    recorder.watched[f"file:{recorder.build.places.relative(path)}"] = signature(path)
    return holds(path, content)


def _write(recorder: Observed, path: Path, content: File | bytes) -> None:
    _sweep_leftovers(path)
    with published(path) as temporary:
        if isinstance(content, File):
            recorder.build.engine.copy(content, temporary)
        else:
            temporary.write_bytes(content)
        _backdate(temporary)
        mine = signature(temporary)
    # The rename moves ctime; the rest shows that another build has not replaced the file meanwhile.
    after = signature(path)
    reading = after if after.split(":")[:2] == mine.split(":")[:2] else "replaced"
    recorder.watched[f"file:{recorder.build.places.relative(path)}"] = reading


def place(recorder: Observed, path: Path, content: File | bytes) -> None:
    """Make a file of irforge's own folder of downloads hold this content."""
    if not _is_current(recorder, path, content):
        _write(recorder, path, content)


def place_outputs(recorder: Observed, task: Task, outputs: dict[Path, File | bytes]) -> bool:
    """Make these the task's only files, as copies that users may edit. Return False if they were there already."""
    build = recorder.build
    slot = build.places.slot(task.name)
    fresh = [path for path, content in outputs.items() if not _is_current(recorder, path, content)]
    for line in build.owner.make_way(slot, fresh):
        build.tell(line)
    for file in build.owner.remove(slot, but=outputs):
        if not any(file.is_relative_to(os.path.dirname(stem)) for stem in slot.stems):
            build.tell(f"Removed {build.places.relative(file)}, as the manifest now puts it in another folder.")
    for path in fresh:
        _write(recorder, path, outputs[path])
    listed = not task.target or any(target.folder == task.target.folder for target in task.model.targets)
    build.owner.record(task.name, {path: _digest(content) for path, content in outputs.items()}, listed=listed)
    return bool(fresh)


def remove_outputs(build: Build, task: Task) -> None:
    """Leave nothing that looks current: neither this task's outputs, nor those made from them."""
    variant = task.name.partition(":")[2]
    for stage_name in table.after(task.stage_name):
        task_names = [name := f"{stage_name}:{variant}"]
        if table.STAGES[stage_name].per != task.stage.per:
            known = {*build.owner.ledger.copy(), *build.places.tasks_on_disk(stage_name, task.model.name)}
            task_names = [
                task_name for task_name in known if task_name.startswith(f"{name}:") or name.startswith(f"{task_name}:")
            ]
        for task_name in task_names:
            with contextlib.suppress(OSError, UnicodeError):  # The task has a reason of its own to give.
                build.owner.remove(build.places.slot(task_name))
