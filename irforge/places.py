"""Where outputs go, and how they are put there and taken away."""

import contextlib
import functools
import json
import os
import time
from pathlib import Path

from irforge.engine.hashes import tick_ns
from irforge.files import StrPath, stays_inside
from irforge.manifest.load import Manifest
from irforge.manifest.model import Model, Target, resolve_path
from irforge.settings import Settings

_ARTIFACT_SUFFIXES = (".blob", ".ort", ".json")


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

    def relative(self, path: StrPath) -> str:
        """As the manifest would name it. Paths outside the project stay absolute."""
        return os.fspath(path).removeprefix(self._prefix)

    def ir_stem(self, model: Model, precision: str) -> str:
        own = model.table.converted_model_dir
        return f"{resolve_path(self.root, own) if own else self.converted}/{model.name}/{precision}/{model.name}"

    def artifact_stem(self, model: Model, precision: str, target: Target) -> str:
        return f"{self.compiled}/{model.name}/{precision}/{target.folder}/{model.name}"

    def ir_files(self, model: Model, precision: str) -> list[Path]:
        return [Path(self.ir_stem(model, precision) + suffix) for suffix in (".xml", ".bin")]

    def artifact_files(self, model: Model, precision: str, target: Target | None = None) -> list[Path]:
        """What irforge has placed for one target, or for any. The .json lists the files, and marks them as ours."""
        parent = self.compiled / model.name / precision
        files: list[Path] = []
        for folder in [parent / target.folder] if target else parent.glob("*/"):
            files += [folder / (model.name + suffix) for suffix in _ARTIFACT_SUFFIXES[:-1]]
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                listed = json.loads((folder / f"{model.name}.json").read_bytes())["hashes"]["files"]
                files += [folder / name for name in listed if stays_inside(name)]
            files.append(folder / f"{model.name}.json")
        return list(dict.fromkeys(files))

    def is_source(self, path: Path) -> bool:
        return os.path.realpath(path) in self._sources

    def removable(self, files: list[Path]) -> list[Path]:
        return [file for file in files if file.is_file() and not self.is_source(file)]

    def remove(self, files: list[Path]) -> None:
        for file in self.removable(files):
            with contextlib.suppress(OSError):
                file.unlink()
                for folder in file.parents[:3]:
                    if folder in (self.converted, self.compiled, self.root):
                        break
                    folder.rmdir()

    @functools.cached_property
    def _sources(self) -> set[str]:
        """Files that the manifest names as `model`, which may lie in an output folder and are the user's own."""
        given = [spec for m in self._manifest.models.values() for spec in (m.table.model, m.table.weights)]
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
