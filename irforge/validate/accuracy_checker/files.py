"""Gives an action the files that Accuracy Checker reads, under names that are the same on every machine."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.validate.accuracy_checker.contracts import Ask
from irforge.engine.action import Files
from irforge.rules.context import Context
from irforge.spec.manifest.checker import AccuracyChecker
from irforge.spec.manifest.model import Model
from irforge.validate.accuracy_checker.config import KEY, Chosen, Section, read

ROOT = "in/data/"
FOR_SCORING = ("segmentation_masks_source", "additional_data_source")

_CONVERTED = ("annotation", "dataset_meta")
_ATTRIBUTES = ("vocab_file", "merges_file", "mask_file", "stats_file", "tokenizer_dir")
_INSIDE = re.compile(rf"(?:/[^\s'\"]*/)?{ROOT}([^\s'\":,]+)")


def places(launcher: Section, dataset: Section) -> Iterator[tuple[Section, str, str]]:
    """Yield each path's table, its key, and the argument of Accuracy Checker's that it is relative to."""
    prefixes = dict.fromkeys(("data_source", *FOR_SCORING), "source") | dict.fromkeys(
        (*_CONVERTED, "subset_file"), "annotations"
    )
    yield from ((dataset, key, prefix) for key, prefix in prefixes.items() if isinstance(dataset.get(key), str))
    conversion, adapter = dataset.get("annotation_conversion") or {}, launcher.get("adapter")
    steps = [step for key in ("preprocessing", "postprocessing", "metrics") for step in dataset.get(key) or ()]
    for table in (conversion, *steps, *([adapter] if isinstance(adapter, dict) else [])):
        for key, value in table.items():
            if isinstance(value, str) and (str(key).endswith(("file", "dir")) or (value[1:] and os.path.isabs(value))):
                of_the_data = key == "mask_dir" or (table is conversion and key not in _ATTRIBUTES)
                yield table, key, "source" if of_the_data else "model_attributes"


class Mounts:
    """Knows the folders behind in/data, and rewrites the paths of the sections that it is given."""

    def __init__(self, ctx: Context, spec: AccuracyChecker, chosen: Chosen) -> None:
        self._ctx, self._spec, self._label = ctx, spec, chosen.label
        self._folders: dict[str, Path] = {}
        self.declared: list[tuple[Section, str]] = []
        dataset = chosen.dataset
        # A converted annotation is a cache, which may be stale. It is read only where the manifest points to it.
        if dataset.get("annotation_conversion"):
            kept = spec.annotations and ctx.exists(self._folder("annotations") / str(dataset.get("annotation")))
            for key in () if kept else _CONVERTED:
                dataset.pop(key, None)
        for table, key, prefix in list(places(chosen.launcher, dataset)):
            table[key] = ROOT + self._name(table[key], prefix)
            self.declared.append((table, key))

    def _folder(self, mount: str) -> Path:
        if mount not in self._folders:
            self._folders[mount] = self._ctx.locate(getattr(self._spec, mount), f"{KEY}.{mount}")
        return self._folders[mount]

    def _name(self, written: str, prefix: str) -> str:
        if written in self._spec.files:
            name = f"file{sorted(self._spec.files).index(written)}"
            located = self._ctx.locate(self._spec.files[written], f"{KEY}.files")
            self._folders[name] = located.parent
            return f"{name}/{located.name}"
        path = posixpath.normpath(written.replace("\\", "/"))
        mount = prefix if getattr(self._spec, prefix) else "source"
        if mount == "model_attributes" and not self._ctx.exists(self._folder(mount) / path):
            mount = "source" if self._ctx.exists(self._folder("source") / path) else mount
        folder = self._folder(mount)
        if not (os.path.isabs(path) or path.split("/")[0] == ".."):
            return posixpath.normpath(f"{mount}/{path}")
        project = self._ctx.locate(".", KEY)
        if not os.path.isabs(path) and folder.is_relative_to(project):
            parts = os.path.relpath(folder / path, project).split("/")
            above = parts.count("..")
            self._folders[f"up{above}"] = self._ctx.locate("../" * above or ".", KEY)
            return posixpath.normpath("/".join([f"up{above}", *parts[above:]]))
        self._folders["root"] = Path("/")
        return f"root{os.path.abspath(folder / path)}"

    def path(self, name: str) -> Path:
        mount, _, rest = name.partition("/")
        if mount not in self._folders:
            message = f"{self._label}: a component looks for {name} above the data's folder. Give a source further up."
            raise TaskError(message, key=f"{KEY}.source")
        return self._folders[mount] / rest

    def labelled(self, text: str) -> str:
        """Return the text with the user's paths in place of the worker's."""

        def label(match: re.Match[str]) -> str:
            return self._ctx.label(self.path(match[1])) if match[1].split("/")[0] in self._folders else match[0]

        return _INSIDE.sub(label, text)


class GivenFiles:
    """Holds the files and folders that one action has been given so far."""

    def __init__(self, ctx: Context, mounts: Mounts) -> None:
        self._ctx, self._mounts = ctx, mounts
        self.files: Files = {}
        self.known: set[str] = set()
        self.folders: set[str] = set()
        self._declared: list[str] = []
        self._asked: list[str] = []

    def declare(self, name: str, *, whole: bool) -> None:
        if not whole and self._is_folder(name):
            self.folders.add(name)
            self._declared.append(name)
        else:
            self._add(name)

    def _is_folder(self, name: str) -> bool:
        path = self._mounts.path(name)
        self._ctx.siblings(path)  # Not the path's own times: those of the project's folder change with each build.
        return path.is_dir()

    def _add(self, name: str) -> None:
        path = self._mounts.path(name)
        if any(f"{name}/".startswith(f"{known}/") for known in self.known):
            return
        if self._ctx.locate(".", KEY).resolve().is_relative_to(path.resolve()):
            self._add_around_the_project(name, path)
            return
        self.known.add(name)
        if path.is_dir():
            self.files |= {f"data/{name}/{inner}": file for inner, file in self._ctx.tree(path, KEY).items()}
            inside = (
                entry for entry in self._ctx.siblings(path / "any") if entry[0] not in "._" and (path / entry).is_dir()
            )
            self.folders |= {name, *(f"{name}/{entry}" for entry in inside)}  # An empty folder may be a class.
        elif self._ctx.exists(path):
            self.files[f"data/{name}"] = self._ctx.file(path, KEY)

    def _add_around_the_project(self, name: str, path: Path) -> None:
        """Add a folder that holds what each build writes. Its files come now, and a folder in it once it is read."""
        self.known.add(f"{name}/")
        self.folders.add(name)
        for entry in self._ctx.siblings(path / "any"):
            if entry.startswith(".") or entry.endswith((".toml", ".lock")) or entry == "__pycache__":
                continue
            if (path / entry).is_dir():
                self.folders.add(f"{name}/{entry}")
            elif (path / entry).is_file():
                self.files[f"data/{name}/{entry}"] = self._ctx.file(path / entry, KEY)

    def answer(self, ask: Ask) -> None:
        """Add what the action asked for. Each answer costs a run, so a second file from a folder brings all of it."""
        name, path = ask["path"], self._mounts.path(ask["path"])
        if not ask["listed"] and self._is_folder(name):
            self.folders.add(name)
            return
        if not ask["listed"]:
            holders = [folder for folder in self._declared if name.startswith(f"{folder}/") and "/" in folder]
            shared = [
                folder for folder in (posixpath.commonpath([name, other]) for other in self._asked) if "/" in folder
            ]
            shared = [folder for folder in shared if len(self._asked) > 8 or folder == posixpath.dirname(name)]
            self._asked.append(name)
            if path.exists() or len(self._asked) > 8:
                self._add(max(holders or shared or [name], key=len))
        self._add(name)


def read_declared(ctx: Context, model: Model, spec: AccuracyChecker) -> None:
    """Have the context see the files that the configuration names, if that downloads nothing."""
    if all(isinstance(location, str | None) for location in (*spec.paths().values(), *spec.files.values())):
        mounts = Mounts(ctx, spec, read(ctx, model, spec))
        for table, key in mounts.declared:
            GivenFiles(ctx, mounts).declare(table[key].removeprefix(ROOT), whole=True)
