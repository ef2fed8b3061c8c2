"""A model in a manifest that is only in memory. Building it fills the store, and places no output."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from irforge.rules.products import Remedy
from irforge.run.build import Build
from irforge.run.lockfile import LockFile
from irforge.run.outcome import Outcome
from irforge.run.performing import evaluate, retrying
from irforge.run.recorder import Recorder
from irforge.run.tasks import Task
from irforge.spec.settings import Settings

T = TypeVar("T")


class Judged(NamedTuple):
    task: Task
    outcome: Outcome
    remedy: Remedy | None

    @property
    def failed(self) -> bool:
        return self.outcome.status == "failed"


def judged(build: Build) -> list[Judged]:
    """Validate all that a build has selected."""

    def judge(task: Task) -> Judged:
        outcome, recorder = evaluate(build, task)
        return Judged(task, outcome, recorder.made.remedy)

    pool = ThreadPoolExecutor(build.threads)
    try:
        return list(pool.map(judge, (task for task in build.tasks if task.stage.judges and not task.unlisted)))
    except KeyboardInterrupt:
        build.interrupted = True
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def with_keys(table: dict[str, Any], path: list[str], keys: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a table, in which the table at this path has these keys."""
    return table | ({path[0]: with_keys(table.get(path[0], {}), path[1:], keys)} if path else keys)


class Sketch(NamedTuple):
    settings: Settings
    """The variables, whose `models` select the model."""
    content: dict[str, Any]
    path: list[str]
    """The keys that lead to the model's own table."""

    def changed(self, keys: dict[str, Any]) -> "Sketch":
        return self._replace(content=with_keys(self.content, self.path, keys))

    @contextlib.contextmanager
    def opened(self) -> Iterator[Build]:
        build = Build(self.settings, content=self.content)
        build.lock = LockFile(self.settings.manifest.absolute().with_suffix(".lock"), build.places.state)
        build.tell = lambda message: print(message, file=sys.stderr)
        try:
            yield build
        finally:
            build.close()
            build.lock.save(lambda name: True)  # It has the checksums of what was downloaded.

    def ask(self, use: Callable[[Recorder], T]) -> T:
        """Call `use` with the context of the model's convert task."""
        with self.opened() as build:
            return retrying(build, build.tasks[0], use)[1]

    def judged(self) -> list[Judged]:
        with self.opened() as build:
            return judged(build)
