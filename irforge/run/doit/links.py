"""Edges that can only be added once doit has every task, the user's own included."""

import os
from typing import Any

from irforge.rules.formats import FORMATS
from irforge.run.build import Build
from irforge.spec.manifest.model import resolve_path


def link_producers(build: Build, tasks: dict[str, Any]) -> None:
    """Makes a model wait for the task, the user's or another model's, whose target is its source."""
    works = {work.name: work for work in build.works}
    foreign = [task for name, task in tasks.items() if name not in works and task.targets]
    chained = any(FORMATS[work.model.format].ready for work in build.works)
    makers = {os.path.abspath(path): t.name for t in (tasks.values() if chained else foreign) for path in t.targets}
    for work in build.works if makers else ():
        if not work.needs:
            local = (spec for spec in work.model.sources.values() if isinstance(spec, str))
            sources = (os.path.abspath(resolve_path(build.manifest.root, spec)) for spec in local)
            needed = {makers[path] for path in sources if path in makers}
            own = {name for name in needed if name in works and works[name].model is work.model}
            tasks[work.name].task_dep += sorted(needed - own)


def with_dependencies(tasks: dict[str, Any], selected: list[str]) -> set[str]:
    seen, pending = set(), list(selected)
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += tasks[name].task_dep
    return seen
