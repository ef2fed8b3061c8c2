"""The builds of one `irforge watch`, which share their workers."""

import contextlib
import os
from pathlib import Path

from irforge.base.errors import IrforgeError
from irforge.engine.action import Stale
from irforge.engine.engine import WouldRun
from irforge.engine.hashes import UNSETTLED
from irforge.engine.workers import Pool
from irforge.run import probes
from irforge.run.build import Build
from irforge.run.performing import finished
from irforge.run.recorder import Recorder
from irforge.run.tasks import Task
from irforge.run.watching.sights import Sights
from irforge.spec.settings import Settings


class Round(Build):
    def __init__(self, settings: Settings, pool: Pool, sights: Sights, *, dry: bool = False) -> None:
        self._sights = sights
        super().__init__(settings, dry=dry)
        self.pool = pool
        self._seen: set[tuple[str, str]] = set()

    def reading(self, path: Path) -> None:
        self._sights.add("file", str(path.absolute()))

    def saw(self, watched: dict[str, str]) -> None:
        self._seen.update(watched.items())

    def show(self) -> None:
        """Watch what the build read, but not its outputs: `doit clean` in another terminal should start no build."""
        outputs = {label for outcome in self.outcomes.values() for label in outcome.outputs}
        downloads = os.path.join(self.places.cache, "downloads", "")
        for probe, reading in self._seen:
            kind, _, label = probe.partition(":")
            path = os.path.join(self.root, label)
            if kind in probes.OF_FILES and label not in outputs and not path.startswith(downloads):
                self._add(kind, path, reading)
        if any(probe.startswith("pin:") for probe, _ in self._seen):
            self._sights.add("file", str(self.lock.path))

    def _add(self, kind: str, path: str, reading: str) -> None:
        """Watch a path. Each build changes a folder that holds the cache, so its other entries stand for it."""
        if kind != "folder" or not (cache := self.places.cache.resolve()).is_relative_to(real := Path(path).resolve()):
            self._sights.add(kind, path, reading)
        elif real != cache:
            self._sights.add("names", path, UNSETTLED)
            for entry in real.glob("[!.]*"):
                self._add("folder" if entry.is_dir() else "file", str(entry), UNSETTLED)


def _kind(task: Task) -> tuple[object, ...]:
    model = task.model
    return task.stage_name, model.format, task.precision, task.target and task.target.name, model.validate.has_data


def warm_up(settings: Settings, pool: Pool, task_names: set[str]) -> None:
    """Start the workers of tasks that were up to date, so that the first edit is as quick as the second."""
    with (
        contextlib.suppress(IrforgeError, OSError),
        contextlib.closing(Round(settings, pool, Sights(), dry=True)) as build,
    ):
        for task in {_kind(task): task for task in build.tasks if task.name in task_names}.values():
            recorder = Recorder(build, task)
            with contextlib.suppress(WouldRun, Stale, IrforgeError):
                recorder = finished(build, task, recorder)
            for action, _ in recorder.actions.values():
                if build.engine.toolchains.is_ready(action.toolchain):
                    build.engine.executor().warm_up(action)
