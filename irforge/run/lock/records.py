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


def record_of(task: Recorder) -> Record | None:
    work = task.work
    if not task.outputs or not work.stage.locked(work.variant):
        return None
    downloads = task.label(task.build.places.cache / "downloads")
    sources = {label: digest for label, digest in task.sources.items() if not label.startswith(downloads)}
    return Record(
        sources=sources,
        options=settings.digest(work, task.settings),
        toolchains=task.identities,
        outputs={path.name: content.digest for path, content in task.outputs.items() if isinstance(content, File)},
        read=" ".join(sorted(task.settings)),
        filters={label: " ".join(task.filters[label]) for label in sources if task.filters.get(label)},
        code={module: _code(module) or "" for module in task.modules},
        provider=work.target.provider if work.target else None,
    )


def _changed_source(task: Recorder, record: Record) -> str | None:
    for label, digest in record.sources.items():
        if "://" not in label:
            path, suffixes = resolve_path(task.build.manifest.root, label), tuple(record.filters.get(label, "").split())
            now = tree_digest(task.tree(path, "", suffixes)) if label.endswith("/") else task.file(path, "").digest
            if now != digest:
                return f"{label} changed"
    return None


def difference(task: Recorder, record: Record) -> str | None:
    """How the inputs differ from those recorded. This needs no store and no toolchain."""
    work, read = task.work, record.read
    if record.options != (settings.digest_as_released(work) if read is None else settings.digest(work, read.split())):
        return "its options changed"
    if read is not None and work.target and work.target.provider != record.provider:
        return "its target's plug-in changed"
    if changed := [module for module, digest in record.code.items() if _code(module) != digest]:
        return f"irforge's {changed[0]} changed"
    try:
        for name, identity in record.toolchains.items():
            if task.build.engine.toolchains.identity(name) != identity:
                return f"the {name} toolchain changed"
        return _changed_source(task, record)
    except (TaskError, KeyError) as error:
        return str(error)
