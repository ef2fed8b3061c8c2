"""A build's tasks in doit's terms."""

import contextlib
import inspect
import os
from collections.abc import Iterator
from typing import Any, get_args

import msgspec
from doit.exceptions import TaskFailed

from irforge import stamp as stamps
from irforge import targets
from irforge.context import Build
from irforge.frameworks import FRAMEWORKS, SOURCE_KEYS
from irforge.manifest.model import Model, resolve_path
from irforge.manifest.schema import Precision
from irforge.selection import Work
from irforge.stamp import Stamp

DOCS = {
    "convert": "Convert the models to OpenVINO IR",
    "compile": "Compile a blob for each target",
    "validate": "Check by inference that each artifact computes what its source does",
}
# With threads, capturing would swap the one sys.stdout that all tasks share.
_NO_CAPTURE = {"capture": False}


class Node:
    """A task's up-to-date check, which only reads file times, and its action, which does the rest."""

    # doit asks for this on every check, and working it out takes longer than the check.
    __signature__ = inspect.signature(lambda task, values: None)

    def __init__(self, build: Build, work: Work) -> None:
        self._build = build
        self._work = work
        self._previous: Stamp | None = None
        self._objection: str | None = None

    def __call__(self, task: Any, values: dict[str, Any]) -> bool:
        build, work = self._build, self._work
        stamp = self._previous = stamps.decode(values.get("stamp"))
        if stamp is None or build.settings.force:
            self._objection = "force=1 was given" if stamp else "no earlier build is recorded"
            return False
        self._objection = stamp.objection(build, work)
        if self._objection:
            return False
        outcome = msgspec.structs.replace(stamp.outcome, seconds=0.0)
        if outcome.passed:
            outcome.status, outcome.reason = "up-to-date", "Nothing that it depends on has changed."
        build.outcomes[work.name] = outcome
        if stamp.lock:
            build.lock.record(work.name, stamp.lock)
        return True

    def __repr__(self) -> str:
        """`doit info` prints this as the reason."""
        return self._objection or "up to date"

    def run(self, task: Any) -> Any:
        from irforge.steps.runner import perform

        outcome, stamp = perform(self._build, self._work, self._previous)
        self._build.outcomes[self._work.name] = outcome
        if stamp:
            task.values["stamp"] = stamp.encode()
            if stamp.lock:
                self._build.lock.record(self._work.name, stamp.lock)
        return TaskFailed(outcome.reason) if outcome.status == "failed" else None


def source_paths(build: Build, model: Model) -> list[str]:
    specs = (getattr(model.table, key) for key in SOURCE_KEYS[model.framework])
    return [str(resolve_path(build.manifest.root, spec)) for spec in specs if isinstance(spec, str)]


def _cost(build: Build, model: Model) -> float:
    """A guess at a conversion's seconds. doit starts tasks in the order given, and the longest should be first."""
    size = 0
    for key in SOURCE_KEYS[model.framework]:
        if isinstance(spec := getattr(model.table, key), str):
            with contextlib.suppress(OSError):
                # A prototxt's length stands for the number of layers, which is what takes the time.
                size += os.stat(os.path.join(build.root, spec)).st_size * (5000 if key == "caffe_model" else 1)
    return FRAMEWORKS[model.framework].SECONDS + size / 50e6


class Graph:
    def __init__(self, build: Build) -> None:
        self._build = build
        costs = {work.model.name: _cost(build, work.model) for work in build.works if work.step == "convert"}
        self._works = sorted(build.works, key=lambda work: -costs[work.model.name])
        self._here = os.path.join(os.getcwd(), "")

    def tasks(self, step: str) -> Iterator[dict[str, Any]]:
        clean = [] if step == "validate" else [(self._clean, [step])]
        yield {"name": None, "doc": DOCS[step], "clean": clean}
        for work in self._works:
            if work.step == step:
                node = Node(self._build, work)
                yield {
                    "name": work.name.partition(":")[2],
                    "actions": [node.run],
                    "uptodate": [node],
                    "task_dep": [work.after.name] if work.after and not work.unlisted else [],
                    "targets": [path.removeprefix(self._here) for path in self._targets(work)],
                    "io": _NO_CAPTURE,
                    "clean": [(self._clean_one, [work])] if clean else [],
                }

    def _targets(self, work: Work) -> list[str]:
        """Declared so that a user's task can name them in its file_dep."""
        places, model = self._build.places, work.model
        if work.step == "convert" and model.framework != "ready":
            stem = places.ir_stem(model, work.precision)
            return [f"{stem}.xml", f"{stem}.bin"]
        if work.step == "compile" and work.target and not work.unlisted:
            suffix = targets.suffix(work.target.device.kind)
            stem = places.artifact_stem(model, work.precision, work.target)
            return [stem + suffix, f"{stem}.json"] if suffix else []
        return []

    def _clean(self, step: str, dryrun: bool) -> None:
        """Cleans every precision and target that the variables do not rule out, listed in the manifest or not."""
        settings = self._build.settings
        if not (settings.precisions or (settings.targets and step == "compile")):
            for model in {work.model.name: work.model for work in self._works}.values():
                for precision in get_args(Precision):
                    self._clean_one(Work(step, "", model, precision), dryrun)

    def _clean_one(self, work: Work, dryrun: bool) -> None:
        places = self._build.places
        if work.step == "convert":
            files = places.ir_files(work.model, work.precision)
        else:
            files = places.artifact_files(work.model, work.precision, work.target)
        for file in places.removable(files):
            print(f"{'would remove' if dryrun else 'removing'} {places.relative(file)}")
        if not dryrun:
            places.remove(files)
