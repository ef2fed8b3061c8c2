"""Accuracy Checker's YAML: an entry for each launcher, or for several that differ only in their device."""

import copy
from pathlib import Path
from typing import Any

from irforge.base.errors import ConfigError
from irforge.formats.zoo.described import Described
from irforge.rules.formats import FORMATS
from irforge.spec.manifest import layers, schema
from irforge.spec.manifest.problems import Problems
from irforge.ui.importers import mo_arguments, native
from irforge.ui.importers.delegating import Delegate, Prefixes
from irforge.ui.importers.editor import Draft, Editor
from irforge.validate.accuracy_checker.config import FOR_IR, Section, feeding

_SOURCES = [key for framework in FORMATS.values() for key in framework.keys]
_OTHER_LAUNCHERS = {
    "caffe": {"model": "caffe_model", "weights": "caffe_weights"},
    "onnx_runtime": {"model": "onnx_model"},
    "tf": {"model": "tf_model"},
    "tf2": {"saved_model_dir": "tf_model"},
    "tf_lite": {"model": "tflite_model"},
    "mxnet": {"model": "mxnet_weights"},
}
_SAME_KEYS = ("batch", "async_mode", "num_requests", "allow_reshape_input", "device_config", "cpu_extensions")
_SAME_KEYS += ("gpu_extensions", "bitstream", "converted_model_dir")  # type: ignore[assignment]
_OF_ITS_OWN_RUN = ("output_names", "execution_providers", "tags")
"""The keys that say how another framework ran the source. irforge runs it from the IR's tensors."""


def _accepted(draft: Draft, item: dict[str, Any], kind: Any, where: str) -> dict[str, Any] | None:
    """Return the item without the keys that irforge does not take, or None if it cannot stand without them."""
    while True:
        problems = Problems()
        problems.convert(item, kind, [])
        if not problems:
            return item
        key, message = problems[0].path[:1], problems[0].message
        if not key or key[0] in ("type", "name"):
            draft.left_out(where, "irforge has no equivalent" if "known type" in message else message)
            return None
        draft.left_out(f"{where}.{key[0]}", "irforge has no equivalent" if "unknown key" in message else message)
        item = {name: value for name, value in item.items() if name != key[0]}


class _Launcher:
    def __init__(self, draft: Draft, path: Path, editor: Editor, prefixes: Prefixes) -> None:
        self._draft, self._path, self._editor, self._prefixes = draft, path, editor, prefixes

    def _find(self, value: Any, prefix: Path | None) -> Path:
        name = str(value).replace("\\", "/")
        return prefix / name if prefix else Path(name) if Path(name).exists() else self._path.parent / name

    def _model_path(self, key: str, value: Any) -> str:
        path = self._find(value, self._prefixes.models)
        if key == "transformations_config" and not path.exists():
            return str(value)
        if not path.exists():
            self._draft.remarks.append(f"{self._editor.relative(path)} does not exist yet; -m gives the models' folder")
        return self._editor.relative(path)

    def source(self, launcher: dict[str, Any], name: str) -> None:
        draft, framework = self._draft, launcher.pop("framework", "dlsdk")
        if framework not in ("dlsdk", "openvino", *_OTHER_LAUNCHERS):
            draft.obstacle = f"irforge has no source for the {framework} launcher. Export the model to ONNX."
            return
        for theirs, ours in _OTHER_LAUNCHERS.get(framework, dict(zip(_SOURCES, _SOURCES, strict=True))).items():
            if theirs in launcher:
                draft.table[ours] = self._model_path(ours, launcher.pop(theirs))
        if not draft.table and (folder := self._prefixes.models):
            files = (
                [folder]
                if folder.is_file()
                else [p for s in ("xml", "onnx", "blob") for p in sorted(folder.rglob(f"*.{s}"))]
            )
            if named := [path for path in files if path.stem == name] or files[: len(files) == 1]:
                draft.table["model"] = self._editor.relative(named[0])
        if not draft.table:
            draft.obstacle = f"its launcher names no model file. Give the folder that holds {name}.xml with -m."
            return
        options = dict.fromkeys(launcher.pop("mo_flags", None) or (), True) | (launcher.pop("mo_params", None) or {})
        if "model" in draft.table:  # Accuracy Checker ignores these for IR, which has them built in.
            draft.remarks += [f"It needs no conversion, so {key} is ignored, as before." for key in options]
        else:
            format_name = next(name for name, framework in FORMATS.items() if draft.table.keys() & set(framework.keys))
            mo_arguments.carry(draft, options, format_name, self._model_path)

    def options(self, launcher: dict[str, Any]) -> None:
        draft = self._draft
        if tags := [tag for tag in launcher.pop("tags", None) or () if tag in ("FP16", "FP32")]:
            draft.table.setdefault(
                "precisions", tags[:1] if "data_type" not in draft.table.get("mo_params", {}) else None
            )
        if launcher.get("cpu_extensions") == "AUTO" and not self._editor.settings.extensions:
            launcher.pop("cpu_extensions")  # It named a library whose layers are now built into the CPU plugin.
        same = layers.tidy({key: launcher.pop(key) for key in _SAME_KEYS if key in launcher}, [], Problems())
        if "model" in draft.table and same.pop("batch", 1) != 1:
            draft.remarks.append("Its batch is the model's own. That changes no figure.")
        draft.table |= _accepted(draft, same, schema.ModelTable, "launcher") or {}
        for key in launcher.keys() - feeding(launcher).keys() - set(_OF_ITS_OWN_RUN):
            draft.left_out(f"launcher.{key}")

    def inputs(self, launcher: dict[str, Any]) -> None:
        """Carry the inputs over, for a model with no data set, where no Accuracy Checker reads them."""
        items = layers.tidy({"inputs": launcher.get("inputs") or []}, [], Problems())["inputs"]
        kept = (_accepted(self._draft, item, schema.Input, f"inputs.{item.get('name')}") for item in items)
        self._draft.table["inputs"] = list(filter(None, kept))


def _validated(
    draft: Draft, delegate: Delegate, model: Section, launcher: Section, zoo: Described | None
) -> list[Draft]:
    """Return a draft for each data set, as an entry has only one."""
    draft.table["adapter"], drafts = native.adapter(launcher.get("adapter")), []
    for index, dataset in enumerate(delegate.config.datasets(model)):
        variant = copy.deepcopy(draft)
        variant.name += f"-{dataset.get('name')}" if index else ""
        try:
            variant.table["validate"] = delegate.table(variant, model, launcher, dataset, zoo)
        except ConfigError as error:
            variant.left_out(f"dataset {dataset.get('name')}", str(error))
        drafts.append(variant)
    return drafts or [draft]


def with_a_zoo_model(draft: Draft, zoo: Described, delegate: Delegate) -> list[Draft]:
    """Draft from the launcher for IR. One for the model's framework runs the source, which irforge does itself."""
    pairs = [(model, launcher) for model in delegate.config.models() for launcher in delegate.config.launchers(model)]
    pairs = [pair for pair in pairs if pair[1].get("framework") in FOR_IR]
    if not (pairs := [pair for pair in pairs if pair[0].get("name") == draft.name] or pairs):
        draft.left_out(delegate.config.label, "it has no launcher for the converted model")
        return [draft]
    return _validated(draft, delegate, *pairs[0], zoo)


def read(content: dict[str, Any], path: Path, editor: Editor, prefixes: Prefixes) -> list[Draft]:
    delegate, drafts = Delegate(content, path, editor, prefixes), []
    for model in delegate.config.models():
        entries: list[tuple[Draft, Section, list[str]]] = []
        for section in delegate.config.launchers(model) or [{}]:
            launcher = copy.deepcopy(section)
            suffix = "-".join(map(str, launcher.get("tags") or [launcher.get("framework", "")])).lower()
            draft, device = Draft(f"{model['name']}-{suffix}"), launcher.pop("device", None)
            reader = _Launcher(draft, path, editor, prefixes)
            reader.source(launcher, str(model["name"]))
            if not draft.obstacle:
                reader.options(launcher)
                if not model.get("datasets"):
                    reader.inputs(launcher)
                for key in model.keys() - {"name", "launchers", "datasets"}:
                    draft.left_out(str(key))
            twins = (row for row in entries if (row[0].table, feeding(row[1])) == (draft.table, feeding(section)))
            if draft.obstacle or not (twin := next(twins, None)):
                entries.append(twin := (draft, section, []))
            twin[2].extend([str(device)] if device else [])
        for draft, section, devices in entries:
            draft.name = draft.name if len(entries) > 1 else str(model["name"])
            draft.table["targets"] = list(dict.fromkeys(devices))
            drafts += [draft] if draft.obstacle else _validated(draft, delegate, model, section, None)
    return drafts
