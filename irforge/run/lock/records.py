"""Makes a task's record from what the task observed, and observes the same again to check it."""

from irforge.base.errors import TaskError
from irforge.engine.action import File, tree_digest
from irforge.engine.code import WORKER, code_digest
from irforge.run.lock import settings
from irforge.run.lockfile import Record
from irforge.run.recorder import Recorder
from irforge.spec.manifest.model import resolve_path


def _code(module: str) -> str | None:
    try:
        return code_digest((module, *WORKER))
    except (OSError, ValueError):  # The record is of an irforge with other modules.
        return None


def record_of(recorder: Recorder) -> Record | None:
    task = recorder.task
    if not recorder.outputs or not task.stage.locked(task.variant):
        return None
    downloads = recorder.label(recorder.build.places.cache / "downloads")
    sources = {label: digest for label, digest in recorder.sources.items() if not label.startswith(downloads)}
    return Record(
        sources=sources,
        options=settings.digest(task, recorder.settings),
        toolchains=recorder.identities,
        outputs={path.name: content.digest for path, content in recorder.outputs.items() if isinstance(content, File)},
        read=" ".join(sorted(recorder.settings)),
        filters={label: " ".join(recorder.filters[label]) for label in sources if recorder.filters.get(label)},
        code={module: _code(module) or "" for module in recorder.modules},
        provider=task.target.provider if task.target else None,
    )


def _changed_source(recorder: Recorder, record: Record) -> str | None:
    for label, digest in record.sources.items():
        if "://" not in label:
            path, suffixes = (
                resolve_path(recorder.build.manifest.root, label),
                tuple(record.filters.get(label, "").split()),
            )
            now = (
                tree_digest(recorder.tree(path, "", suffixes))
                if label.endswith("/")
                else recorder.file(path, "").digest
            )
            if now != digest:
                return f"{label} changed"
    return None


def difference(recorder: Recorder, record: Record) -> str | None:
    """Say how the inputs differ from those recorded. This needs no store and no toolchain."""
    task, read = recorder.task, record.read
    if record.options != (settings.digest_as_released(task) if read is None else settings.digest(task, read.split())):
        return "its options changed"
    if read is not None and task.target and task.target.provider != record.provider:
        return "its target's plug-in changed"
    if changed := [module for module, digest in record.code.items() if _code(module) != digest]:
        return f"irforge's {changed[0]} changed"
    try:
        for name, identity in record.toolchains.items():
            if recorder.build.engine.toolchains.identity(name) != identity:
                return f"the {name} toolchain changed"
        return _changed_source(recorder, record)
    except (TaskError, KeyError) as error:
        return str(error)
