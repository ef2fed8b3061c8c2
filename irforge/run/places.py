"""Where outputs go."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from irforge.base.files import StrPath
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import Model, Target, resolve_path
from irforge.spec.manifest.schema import Precision
from irforge.spec.settings import Settings
from irforge.stages.table import STAGES, Stage


class Slot(NamedTuple):
    """Where one task's files may lie."""

    task_name: str
    stems: list[str] = []
    """The usual path without a suffix, and the one for an artifact that failed validation."""
    paths: list[Path] = []
    """The names that its stage is known to use."""


class Places:
    reserved = frozenset("store private state logs reports downloads release failed edited".split())
    """The folders that irforge makes in the cache folder."""

    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._manifest = manifest
        self.root = root = manifest.root
        self._prefix = os.path.join(root, "")
        self.cache = resolve_path(root, manifest.build.cache_dir)
        self.store, self.state = self.cache / "store", self.cache / "state"
        self.logs, self.reports = self.cache / "logs", self.cache / "reports"
        self.moved_ir = settings.converted_model_dir
        self.converted = self.moved_ir or resolve_path(root, manifest.build.converted_model_dir)
        self.compiled = resolve_path(root, manifest.build.compiled_model_dir)
        self._folders = {name: str(getattr(self, name)) for name in ("converted", "compiled", "reports")}

    def relative(self, path: StrPath) -> str:
        """Return a path as the manifest would name it. Paths outside the project stay absolute."""
        return os.fspath(path).removeprefix(self._prefix)

    def bundle(self, version: str) -> Path:
        return self.cache / "release" / f"{self._manifest.project}-{version}.tar.gz"

    def stem(self, stage: Stage, model: Model, precision: str, target: Target | None) -> str:
        return self._stem(stage, model.name, precision, target.folder if target else None)

    def slot(self, task_name: str) -> Slot:
        """Return where a task's files may lie. The task need not be one of the manifest's any more."""
        stage_name, model, precision, target = [*task_name.split(":"), "", "", ""][:4]
        if not (stage := STAGES.get(stage_name)):
            return Slot(task_name)
        stems = [self._stem(stage, model, precision, target)]
        if target and not stage.judges:
            stems.append(str(self.cache / "failed" / model / precision / target / model))
        return Slot(task_name, stems, [Path(stem + suffix) for stem in stems for suffix in stage.suffixes])

    def tasks_on_disk(self, stage_name: str, model: str) -> Iterator[str]:
        """Name each task of a stage and a model that has a folder or a file where its outputs would be."""
        stage = STAGES[stage_name]
        for precision in get_args(Precision):
            folder, _, rest = self._stem(stage, model, precision, "\0").partition("\0")
            with contextlib.suppress(OSError, UnicodeError):
                names = sorted(os.listdir(os.path.dirname(folder)))
                if stage.per == "precision":
                    yield f"{stage_name}:{model}:{precision}"
                    continue
                targets = dict.fromkeys(name if rest else name.rpartition(".")[0] for name in names)
                yield from (
                    f"{stage_name}:{model}:{precision}:{target}" for target in targets if target and ":" not in target
                )

    def _stem(self, stage: Stage, name: str, precision: str, target: str | None) -> str:
        folder = model.table.converted_model_dir if (model := self._manifest.models.get(name)) else None
        moved = {"converted": str(resolve_path(self.root, folder))} if folder else {}
        return stage.stem.format(**self._folders | moved, model=name, precision=precision, target=target)
