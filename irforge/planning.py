"""Works out what a build would do, by running the steps on an engine that only looks results up."""

import contextlib
from typing import NamedTuple

from irforge import __version__, targets
from irforge import stamp as stamps
from irforge.context import Build
from irforge.doit_glue.database import read_stamps
from irforge.engine.action import File, Stale
from irforge.engine.engine import WouldRun
from irforge.errors import Skipped, TaskError, Unavailable
from irforge.files import digest_of
from irforge.frameworks import FRAMEWORKS, SOURCE_KEYS
from irforge.manifest.model import resolve_path
from irforge.once import Once
from irforge.selection import Work
from irforge.steps.convert import staged_params
from irforge.steps.job import Job, tree_digest
from irforge.steps.placing import holds
from irforge.steps.runner import finished, lock_record
from irforge.store.entry import FORMAT
from irforge.toolchains import table


class Entry(NamedTuple):
    step: str
    model: str
    precision: str
    target: str | None
    action: str
    """build, restore, up-to-date, depends (on an earlier result), skip or fail."""
    reason: str


class Planner:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._stamps = read_stamps(build.places.state)
        self._decisions = Once[str, tuple[str, str]]()

    def entry(self, work: Work) -> Entry:
        target = work.target.name if work.target else None
        return Entry(work.step, work.model.name, work.precision, target, *self._decision(work))

    def _decision(self, work: Work) -> tuple[str, str]:
        return self._decisions.get(work.name, lambda: self._decide(work))

    def _decide(self, work: Work) -> tuple[str, str]:
        build, previous = self._build, stamps.decode(self._stamps.get(work.name))
        if work.after and not work.unlisted:
            before = self._decision(work.after)[0]
            if before in ("build", "depends"):
                return "depends", f"It depends on the result of {work.after.name}."
            if before == "fail":
                return "skip", f"It needs {work.after.name}, which would fail."
        if previous and not build.settings.force and not previous.objection(build, work):
            return (
                ("up-to-date", "Nothing has changed.") if previous.outcome.passed else ("skip", previous.outcome.reason)
            )
        job = Job(build, work)
        try:
            job = finished(build, work, job)
        except (WouldRun, Stale):
            cause = "force=1 was given." if build.settings.force else stamps.explain(previous, job.facts, partial=True)
            return "build", cause or "No store holds the result."
        except Skipped as skip:
            return "skip", str(skip)
        except TaskError as error:
            optional = isinstance(error, Unavailable) and work.target and work.target.options.optional
            return "skip" if optional else "fail", str(error)
        if job.skipped:
            return "skip", job.skipped
        cause = stamps.explain(previous, job.facts)
        missing = [content for path, content in job.outputs.items() if not holds(path, content)]
        if not missing and not (work.step == "validate" and cause):
            return "up-to-date", "Nothing has changed."
        stored = (file for file in missing if isinstance(file, File) and file.origin)
        if not build.remote and not all(build.store.path(file.digest).exists() for file in stored):
            return "build", "The store no longer holds the result."
        return "restore", f"{cause or 'An output is missing or damaged.'} A store holds the result."

    def lock_problem(self, work: Work) -> str | None:
        """How a task's record differs from the project. Outputs are compared only where a store knows them."""
        build, record = self._build, self._build.lock.content.artifacts.get(work.name)
        if (
            work.step == "validate"
            or work.unlisted
            or (work.target and not targets.family(work.target.device.kind).PORTABLE)
        ):
            return None
        if not record:
            return None if self._makes_nothing(work) else "it is not recorded"
        if record.options != stamps.options_digest(work):
            return "its options changed"
        job = Job(build, work)
        try:
            for name, identity in record.toolchains.items():
                if build.engine.toolchains.identity(name) != identity:
                    return f"the {name} toolchain changed"
            for label, digest in record.sources.items():
                if "://" not in label:
                    path = resolve_path(build.manifest.root, label)
                    if (
                        tree_digest(job.tree(path, "")) if label.endswith("/") else job.file(path, "").digest
                    ) != digest:
                        return f"{label} changed"
        except (TaskError, KeyError) as error:
            return str(error)
        with contextlib.suppress(WouldRun, Stale, Skipped, TaskError):
            if (fresh := lock_record(finished(build, work))) and fresh != record:
                return "its outputs changed"
        return None

    def _makes_nothing(self, work: Work) -> bool:
        """Whether a task is one that builds skip, judged without a store."""
        if work.target and work.precision not in targets.family(work.target.device.kind).PRECISIONS:
            return True
        if work.step == "convert" and work.model.framework == "ready":
            with contextlib.suppress(WouldRun, Stale, TaskError):
                kind = FRAMEWORKS["ready"].gather(Job(self._build, work)).form["framework"]
                return kind != "onnx" and not work.model.params and work.precision != "INT8"
        return self._decision(work)[0] == "skip"


def leftover_records(build: Build) -> dict[str, str | None]:
    gone = (task for task in build.lock.content.artifacts if not build.manifest.has_task(task))
    return dict.fromkeys(gone, "the manifest no longer has it")


def toolchains_key() -> str:
    return f"irforge-toolchains-{digest_of([table.lock_digest(name) for name in table.SPECS])[:16]}"


def cache_key(build: Build) -> str:
    """Changes with any selected model's files or settings, and is the same whatever the store holds."""
    parts: list[object] = [__version__, toolchains_key(), [(work.name, work.target) for work in build.works]]
    for work in {work.model.name: work for work in build.works if work.step == "convert"}.values():
        job, model = Job(build, work), work.model
        specs = [getattr(model.table, key) for key in SOURCE_KEYS[model.framework]]
        local = all(spec is None or isinstance(spec, str) for spec in specs)
        for read in (FRAMEWORKS[model.framework].gather, staged_params) if local else ():
            with contextlib.suppress(WouldRun, Stale, TaskError):
                read(job)
        for spec in (model.validate.data, model.validate.annotation, model.validate.expected, model.table.calibration):
            with contextlib.suppress(TaskError):
                parts.append(isinstance(spec, str) and tree_digest(job.tree(job.locate(spec, ""), "")))
        downloads = build.places.relative(build.places.cache)
        parts += [model, {k: v for k, v in job.sources.items() if "://" not in k and not k.startswith(downloads)}]
    return f"irforge-store{FORMAT}-{digest_of([parts, build.lock.content.downloads])[:32]}"
