"""Keys under which a CI service can keep the store and the toolchains."""

import contextlib

from irforge.base.errors import TaskError
from irforge.base.files import digest_of
from irforge.base.version import __version__
from irforge.engine.action import Stale, tree_digest
from irforge.engine.engine import WouldRun
from irforge.engine.store.entry import FORMAT
from irforge.engine.toolchains import table
from irforge.rules.formats import FORMATS
from irforge.rules.params import worker_params
from irforge.run.build import Build
from irforge.run.recorder import Recorder
from irforge.validate.accuracy_checker import files


def toolchains_key() -> str:
    locks = [table.lock_digest(name) for name in table.files() if table.locked(name)]
    return f"irforge-toolchains-{digest_of(locks)[:16]}"


def cache_key(build: Build) -> str:
    """Return a key that changes with any selected model's files or settings, but not with what the store holds."""
    parts: list[object] = [__version__, toolchains_key(), [(task.name, task.target) for task in build.tasks]]
    downloads = build.places.relative(build.places.cache)
    for task in {task.model.name: task for task in build.tasks}.values():
        recorder, model, validate = Recorder(build, task), task.model, task.model.validate
        local = all(isinstance(spec, str) for spec in model.sources.values())
        for read in (FORMATS[model.format].gather, worker_params) if local else ():
            with contextlib.suppress(WouldRun, Stale, TaskError):
                read(recorder, model)
        for spec in (validate.data, validate.annotation, validate.expected, model.calibration.data):
            with contextlib.suppress(TaskError):
                parts.append(isinstance(spec, str) and tree_digest(recorder.tree(recorder.locate(spec, ""), "")))
        if checker := validate.accuracy_checker:
            with contextlib.suppress(WouldRun, Stale, TaskError):
                files.read_declared(recorder, model, checker)
        parts += [model, {k: v for k, v in recorder.sources.items() if "://" not in k and not k.startswith(downloads)}]
    return f"irforge-store{FORMAT}-{digest_of([parts, build.lock.content.downloads])[:32]}"
