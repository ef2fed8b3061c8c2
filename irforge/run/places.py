"""Where outputs go, and how they are put there and taken away."""

import contextlib
import functools
import glob
import json
import os
import time
from pathlib import Path

from irforge.base.files import StrPath, stays_inside
from irforge.engine.hashes import tick_ns
from irforge.rules.frameworks import FRAMEWORKS
from irforge.rules.stages import STAGES, Stage
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import Model, Target, resolve_path
from irforge.spec.settings import Settings


class Places:
    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._manifest = manifest
        self.root = root = manifest.root
        self._prefix = os.path.join(root, "")
        self.cache = resolve_path(root, manifest.build.cache_dir)
        self.store, self.state = self.cache / "store", self.cache / "state"
        self.logs, self.reports = self.cache / "logs", self.cache / "reports"
        self.converted = settings.converted_model_dir or resolve_path(root, manifest.build.converted_model_dir)
        self.compiled = resolve_path(root, manifest.build.compiled_model_dir)
        self._folders = {name: str(getattr(self, name)) for name in ("converted", "compiled", "reports")}

    def relative(self, path: StrPath) -> str:
        """As the manifest would name it. Paths outside the project stay absolute."""
        return os.fspath(path).removeprefix(self._prefix)

    def bundle(self, version: str) -> Path:
        return self.cache / "release" / f"{self._manifest.project}-{version}.tar.gz"

    def _parts(self, model: Model, precision: str) -> dict[str, str]:
        own = model.table.converted_model_dir
        moved = {"converted": str(resolve_path(self.root, own))} if own else {}
        return {**self._folders, **moved, "model": model.name, "precision": precision}

    def stem(self, stage: Stage, model: Model, precision: str, target: Target | None) -> str:
        return stage.stem.format(**self._parts(model, precision), target=target and target.folder)

    def artifact_stem(self, model: Model, precision: str, target: Target) -> str:
        """For plug-ins of irforge 0.1."""
        return self.stem(STAGES["compile"], model, precision, target)

    def placed(self, stage: Stage, model: Model, precision: str, target: Target | None) -> list[Path]:
        """What irforge may have placed for one target, or with none given for any."""
        if stage.per == "precision" or target:
            stem = self.stem(stage, model, precision, target)
            files = [Path(stem + suffix) for suffix in stage.suffixes]
        else:
            parts = {name: glob.escape(part) for name, part in self._parts(model, precision).items()}
            pattern = stage.stem.format(**parts, target="*")
            files = [Path(path) for suffix in stage.suffixes for path in sorted(glob.glob(pattern + suffix))]
        listed: list[Path] = []
        for sidecar in (file for file in files if file.suffix == ".json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                names = json.loads(sidecar.read_bytes())["hashes"]["files"]
                listed += [sidecar.parent / name for name in names if stays_inside(name)]
        return list(dict.fromkeys(listed + files))

    def is_source(self, path: Path) -> bool:
        return os.path.realpath(path) in self._sources

    def removable(self, files: list[Path]) -> list[Path]:
        return [file for file in files if file.is_file() and not self.is_source(file)]

    def remove(self, files: list[Path]) -> None:
        for file in self.removable(files):
            with contextlib.suppress(OSError):
                file.unlink()
                for folder in file.parents[:3]:
                    if folder in (self.converted, self.compiled, self.reports, self.root):
                        break
                    folder.rmdir()

    @functools.cached_property
    def _sources(self) -> set[str]:
        """Files that the manifest names as `model`, which may lie in an output folder and are the user's own."""
        ready = (model for model in self._manifest.models.values() if FRAMEWORKS[model.framework].ready)
        given = [spec for model in ready for spec in model.sources.values()]
        paths = [resolve_path(self.root, spec) for spec in given if isinstance(spec, str)]
        paths += [path.with_suffix(".bin") for path in paths if path.suffix.lower() == ".xml"]
        return {os.path.realpath(path) for path in paths}


def backdate(path: Path) -> None:
    """Sets a new output's time one tick back, so that any later write, however soon, changes its signature."""
    past = time.time_ns() - tick_ns(path.stat())
    os.utime(path, ns=(past, past))


def sweep_leftovers(path: Path) -> None:
    """Removes the temporary files that a killed build left beside an output."""
    for leftover in path.parent.glob(".*.irforge-tmp"):
        with contextlib.suppress(OSError):
            if time.time() - leftover.stat().st_mtime > 600:
                leftover.unlink()
