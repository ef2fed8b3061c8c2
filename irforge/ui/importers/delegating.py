"""Writes the `validate` table for one launcher and one data set of an Accuracy Checker configuration."""

import copy
import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

from irforge.base.errors import ConfigError
from irforge.formats.zoo.described import Described
from irforge.spec.manifest.checker import AccuracyChecker
from irforge.ui.importers import catalogue, native
from irforge.ui.importers.editor import Draft, Editor
from irforge.validate.accuracy_checker import files
from irforge.validate.accuracy_checker.config import Config, Section, feeding


class Prefixes(NamedTuple):
    """Accuracy Checker's own arguments."""

    models: Path | None = None
    source: Path | None = None
    definitions: Path | None = None
    annotations: Path | None = None
    model_attributes: Path | None = None
    optional: bool = False


def _undefined(config: Config) -> set[Any]:
    datasets = (dataset for model in config.models() for dataset in config.datasets(model))
    whole = ({"annotation_conversion"}, {"annotation", "data_source"})
    return {dataset.get("name") for dataset in datasets if not any(keys <= dataset.keys() for keys in whole)}


class Delegate:
    def __init__(self, content: Any, path: Path, editor: Editor, prefixes: Prefixes) -> None:
        self._path, self._editor, self._prefixes = path, editor, prefixes
        self.config, self._definitions = Config(str(path), content), prefixes.definitions
        self.config.models()
        if not self._definitions and (named := content.get("global_definitions")):
            self.config = self._with(path.parent / str(named))
        elif definitions := self._definitions or (_undefined(self.config) and self._zoos()):
            self.config, self._definitions = self._with(definitions), definitions

    def _with(self, path: Path) -> Config:
        return self.config._replace(definitions=self._editor.yaml(path), definitions_label=str(path))

    def _zoos(self) -> Path | None:
        """Return the zoo's definitions: those of a checkout that holds the file, or else the catalogue's."""
        places = itertools.product(
            self._path.absolute().parents[:5], (catalogue.DEFINITIONS, f"data/{catalogue.DEFINITIONS}")
        )
        if near := next((folder / name for folder, name in places if (folder / name).is_file()), None):
            return near
        helps = _undefined(self._with(catalogue.folder() / "data" / catalogue.DEFINITIONS)) != _undefined(self.config)
        return catalogue.definitions(self._editor) if helps else None

    def _choice(self, model: Section, launcher: Section, dataset: Section) -> dict[str, Any]:
        """Return the fewest keys that select exactly this model, launcher and data set."""
        position = self.config.launchers(model).index(launcher) + 1
        ways = itertools.product(
            (None, launcher.get("framework"), position),
            (None, str(model.get("name"))),
            (None, str(dataset.get("name"))),
        )
        error = ConfigError(f"{self._path} has another model of the same name. Rename one.")
        for which, called, on in ways:
            keys: dict[str, Any] = {"model": called, "dataset": on, "launcher": which}
            try:
                # Under a name that no model has, as the entry may be renamed.
                chosen = self.config.chosen(AccuracyChecker(config="", **keys), "")
            except ConfigError as refusal:
                error = refusal
                continue
            if (chosen.launcher, chosen.dataset) == (feeding(launcher), {"name": "unnamed"} | dataset):
                return keys
        raise error

    def _source(self, paths: list[str], draft: Draft) -> Path:
        """Return the data's folder: the working one, as for Accuracy Checker, or else that of the configuration."""
        folders = [self._prefixes.source] if self._prefixes.source else [Path(), self._path.parent]
        holder = next((folder for folder in folders if any((folder / path).exists() for path in paths)), None)
        if paths and not holder:
            where = self._editor.relative(folders[0] / paths[0])
            until = "Until then, no accuracy is measured." if self._prefixes.optional else "-s gives the data's folder."
            draft.remarks.append(f"The data set is not here yet: put it at {where}. {until}")
        return holder or folders[0]

    def table(
        self, draft: Draft, model: Section, launcher: Section, dataset: Section, zoo: Described | None
    ) -> Section:
        """Return the `validate` table, or raise ConfigError if Accuracy Checker could not run it either."""
        choice, editor, prefixes = self._choice(model, launcher, dataset), self._editor, self._prefixes
        places = [(table[key].replace("\\", "/"), prefix) for table, key, prefix in files.places(launcher, dataset)]
        source = self._source([path for path, prefix in places if prefix == "source"], draft)
        exact = None if prefixes.annotations or zoo else native.validation(feeding(launcher), copy.deepcopy(dataset))
        if exact and _lists_the_folder(source / exact["annotation"], source / exact["data"]):
            return exact | {key: editor.relative(source / exact[key]) for key in ("data", "annotation")}
        wanted = [path for path, prefix in places if prefix == "model_attributes"]
        folders = [prefixes.model_attributes, prefixes.models, self._path.parent]
        holder = next(
            (folder for folder in folders if folder and any((folder / path).exists() for path in wanted)), None
        )
        absent = [
            path for path in wanted if not any(folder and (folder / path).exists() for folder in (holder, source))
        ]
        downloads = {path: download for path in absent if zoo and (download := zoo.download(path))}
        for path in absent:
            if path not in downloads and not holder:
                draft.remarks.append(f"It needs {path}: put that in the data's folder, or give model_attributes.")
        # Accuracy Checker looks for a converted annotation in the working folder, and not among the data.
        kept = [] if dataset.get("annotation_conversion") else [p for p, prefix in places if prefix == "annotations"]
        here = Path() if any(Path(path).exists() for path in kept) and source.resolve() != Path.cwd() else None
        paths = {
            "config": self._path,
            "definitions": self._definitions,
            "source": source,
            "annotations": prefixes.annotations or here,
            "model_attributes": holder or prefixes.model_attributes,
        }
        keys: Section = {key: editor.relative(path) for key, path in paths.items() if path}
        return {"accuracy_checker": keys | choice | {"files": downloads, "optional": prefixes.optional or None}}


def _lists_the_folder(path: Path, folder: Path) -> bool:
    """Tell whether a list has `<file> <class>` once for each file, so that the folder gives the same samples."""
    if not (path.is_file() and path.suffix == ".txt" and folder.is_dir()):
        return False
    rows = [line.split() for line in path.read_bytes().splitlines()]
    plain = all(len(row) == 2 and row[1].isdigit() and b"@" not in row[0] for row in rows)
    return plain and sorted(row[0] for row in rows) == sorted(os.listdir(os.fsencode(folder)))
