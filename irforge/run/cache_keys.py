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
    """Changes with any selected model's files or settings, and is the same whatever the store holds."""
    parts: list[object] = [__version__, toolchains_key(), [(work.name, work.target) for work in build.works]]
    downloads = build.places.relative(build.places.cache)
    for work in {work.model.name: work for work in build.works}.values():
        task, model, validate = Recorder(build, work), work.model, work.model.validate
        local = all(isinstance(spec, str) for spec in model.sources.values())
        for read in (FORMATS[model.format].gather, worker_params) if local else ():
            with contextlib.suppress(WouldRun, Stale, TaskError):
                read(task, model)
        for spec in (validate.data, validate.annotation, validate.expected, model.calibration.data):
            with contextlib.suppress(TaskError):
                parts.append(isinstance(spec, str) and tree_digest(task.tree(task.locate(spec, ""), "")))
        if checker := validate.accuracy_checker:
            with contextlib.suppress(WouldRun, Stale, TaskError):
                files.read_declared(task, model, checker)
        parts += [model, {k: v for k, v in task.sources.items() if "://" not in k and not k.startswith(downloads)}]
    return f"irforge-store{FORMAT}-{digest_of([parts, build.lock.content.downloads])[:32]}"
