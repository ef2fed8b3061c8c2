"""Picks one launcher and one data set from an Accuracy Checker configuration, and fills in its definitions."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from irforge.base.errors import ConfigError, TaskError, suggest
from irforge.rules.context import Context
from irforge.spec.manifest.checker import AccuracyChecker
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.text import read_yaml

KEY = "validate.accuracy_checker"
FOR_IR = ("openvino", "dlsdk")

Section = dict[str, Any]

_STEPS = ("preprocessing", "postprocessing", "metrics")
_parsed: dict[str, Any] = {}
"""The parsed files, by digest. Many models share one file of definitions, which is long."""


class Chosen(NamedTuple):
    label: str
    """The user's name for the configuration's file."""
    launcher: Section
    dataset: Section


def _tables(parent: Any, key: str, label: str) -> list[Section]:
    items = parent.get(key) or []
    items = list(items.values()) if key == "datasets" and isinstance(items, dict) else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ConfigError(f"{label}: `{key}` must be a list, with a dash before each table. Correct it.")
    return items


def _filled(item: Section, known: list[Section], key: str) -> Section:
    """Return the item over its definition. Accuracy Checker replaces each value as a whole."""
    return copy.deepcopy(
        next((definition for definition in known if key in definition and definition[key] == item.get(key)), {}) | item
    )


class Config(NamedTuple):
    label: str
    content: Any
    definitions: Any = None
    definitions_label: str = "the definitions"

    def models(self) -> list[Section]:
        if isinstance(self.content, dict) and "evaluations" in self.content:
            raise ConfigError(
                f"{self.label} has `evaluations:`, which drive several networks from Python. irforge checks one "
                "network at a time: give each its own validate.data."
            )
        if not (isinstance(self.content, dict) and (models := _tables(self.content, "models", self.label))):
            raise ConfigError(f"{self.label} has no `models:`, so it is no Accuracy Checker configuration. Check it.")
        return models

    def _defined(self, key: str) -> list[Section]:
        if not isinstance(self.definitions, dict | None):
            raise ConfigError(f"{self.definitions_label} has no `datasets:` or `launchers:`. Check the path.")
        return _tables(self.definitions or {}, key, self.definitions_label)

    def launchers(self, model: Section) -> list[Section]:
        known = self._defined("launchers")
        return [_filled(launcher, known, "framework") for launcher in _tables(model, "launchers", self.label)]

    def datasets(self, model: Section) -> Iterator[Section]:
        for dataset in _tables(model, "datasets", self.label):
            defined = _filled({"name": dataset.get("name")}, self._defined("datasets"), "name")
            for key in defined.keys() & _STEPS:
                steps = _tables(defined, key, self.definitions_label)
                defined[key] = [_filled(step, self._defined(key), "type") for step in steps]
            yield {key: value for key, value in (defined | copy.deepcopy(dataset)).items() if value is not None}

    def _one(self, items: list[Section], key: str, wanted: str | None) -> Section:
        names = [str(item.get("name")) for item in items]
        what = "data set" if key == "dataset" else key
        if not items:
            raise ConfigError(f"{self.label} gives the model no {what}. Add one.")
        if wanted is None and len(items) > 1:
            raise ConfigError(f'{self.label} has several {what}s: {", ".join(names)}. Add {key} = "{names[0]}".')
        if wanted is not None and wanted not in names:
            raise ConfigError(f'{self.label} has no {what} "{wanted}". {suggest(wanted, names)}')
        return items[0 if wanted is None else names.index(wanted)]

    def _matching(self, model: Section, wanted: str | int | None) -> list[Section]:
        launchers = self.launchers(model)
        if isinstance(wanted, int):
            return launchers[wanted - 1 : wanted]
        words = FOR_IR if wanted is None else (wanted,)
        return [
            launcher
            for launcher in launchers
            if any(word in (launcher.get("framework"), *_tags(launcher)) for word in words)
        ]

    def chosen(self, spec: AccuracyChecker, name: str) -> Chosen:
        """Choose the launcher and the data set. The zoo lists a model for its framework, and again for its IR."""
        models = self.models()
        models = [entry for entry in models if spec.model == str(entry.get("name"))] or models
        self._one(models[:1] if spec.model is None else models, "model", spec.model)
        models = [entry for entry in models if self._matching(entry, spec.launcher)] or models
        models = [entry for entry in models if entry.get("name") == name] or models
        if spec.dataset is not None:
            having = [
                entry for entry in models if any(str(d.get("name")) == spec.dataset for d in self.datasets(entry))
            ]
            models = having or models
        if len(models) > 1 and len({str(entry.get("name")) for entry in models}) == 1:
            raise ConfigError(f'{self.label} has several models called "{models[0].get("name")}". Rename one.')
        model = self._one(models, "model", None)
        launchers = self._matching(model, spec.launcher) or (self.launchers(model) if spec.launcher is None else [])
        if not launchers:
            known = ", ".join(str(launcher.get("framework")) for launcher in self.launchers(model)) or "none"
            which = "" if spec.launcher is None else f' "{spec.launcher}"'
            raise ConfigError(f"{self.label} gives the model no launcher{which}. It has: {known}.")
        if any(feeding(launcher) != feeding(launchers[0]) for launcher in launchers):
            raise ConfigError(f"{self.label} has launchers with other inputs or adapters. Pick one: launcher = 1.")
        dataset = self._one(list(self.datasets(model)), "dataset", spec.dataset)
        self._check(dataset, launchers[0])
        return Chosen(self.label, feeding(launchers[0]), dataset)

    def _check(self, dataset: Section, launcher: Section) -> None:
        name = dataset.setdefault("name", "unnamed")
        for parent, key in (*((dataset, key) for key in _STEPS), (launcher, "inputs")):
            _tables(parent, key, self.label)
        if not isinstance(dataset.get("annotation_conversion") or {}, dict):
            raise ConfigError(f"{self.label}: `annotation_conversion` must be a table with a `converter`. Correct it.")
        if not (dataset.get("annotation") or dataset.get("annotation_conversion")):
            known = [str(definition.get("name")) for definition in self._defined("datasets")]
            where = f", and {self.definitions_label} does not define it. {suggest(str(name), known)}"
            advice = where if known else '. If another file defines it, add definitions = "dataset_definitions.yml".'
            raise ConfigError(f'{self.label} gives the data set "{name}" no annotation{advice}')
        if not dataset.get("metrics"):
            raise ConfigError(f'{self.label} gives the data set "{name}" no metrics. Add one.')


def _tags(launcher: Section) -> list[Any]:
    tags = launcher.get("tags") or []
    return tags if isinstance(tags, list) else [tags]


def feeding(launcher: Section) -> Section:
    """Return what a launcher says of the data. The manifest says the rest: the model, its options and the device."""
    keys = ("adapter", "inputs", "allow_reshape_input", "outputs", "reset_memory_state")
    return {key: launcher[key] for key in keys if launcher.get(key) is not None}


def _yaml(ctx: Context, path: Path, key: str) -> tuple[str, Any]:
    file = ctx.file(path, f"{KEY}.{key}")
    if file.digest not in _parsed:
        try:
            _parsed[file.digest] = read_yaml(path)
        except ConfigError as error:
            raise TaskError(str(error).replace(str(path), file.label), key=f"{KEY}.{key}") from None
    return file.label, _parsed[file.digest]


def read(ctx: Context, model: Model, spec: AccuracyChecker) -> Chosen:
    path = ctx.locate(spec.config, f"{KEY}.config")
    config = Config(*_yaml(ctx, path, "config"))
    named = config.content.get("global_definitions") if isinstance(config.content, dict) else None
    if spec.definitions or named:
        other = ctx.locate(spec.definitions, f"{KEY}.definitions") if spec.definitions else path.parent / str(named)
        label, content = _yaml(ctx, other, "definitions" if spec.definitions else "config")
        config = config._replace(definitions=content, definitions_label=label)
    try:
        return config.chosen(spec, model.family)
    except ConfigError as error:
        raise TaskError(str(error), key=KEY) from None
