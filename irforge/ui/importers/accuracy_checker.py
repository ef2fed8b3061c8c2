"""Accuracy Checker's YAML: an entry for each launcher, or for several that differ only in their device."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from irforge.rules.frameworks import FRAMEWORKS
from irforge.spec.manifest import adapters, layers, mo_syntax, schema
from irforge.spec.manifest.problems import Problems
from irforge.ui.importers import mo_arguments
from irforge.ui.importers.editor import Draft, Editor

_SOURCES = [key for framework in FRAMEWORKS.values() for key in framework.keys]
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
_ADAPTERS = {"ultra_lightweight_face_detection": {"type": "boxes"}, "super_resolution": {"type": "raw"}}
_ADAPTERS |= {"yolo_v2": {"type": "yolo", "version": 2}, "yolo_v3": {"type": "yolo", "version": 3}}  # type: ignore[dict-item]
_METRICS = {"coco_precision": {"type": "map", "overlap_threshold": "coco"}}
_METRICS["coco_orig_precision"] = _METRICS["coco_precision"]
_METRICS["segmentation_accuracy"] = {"type": "pixel_accuracy"}
_ANNOTATION_KEYS = {
    "cls_dataset_folder": "data_dir",
    "common_semantic_segmentation": "masks_dir",
    "imagenet": "annotation_file",
    "mscoco_detection": "annotation_file",
    "voc_detection": "annotations_dir",
}


class Prefixes(NamedTuple):
    models: Path | None
    source: Path | None
    definitions: dict[str, Any]


def _with_definition(item: dict[str, Any], known: Any, key: str) -> dict[str, Any]:
    return next((layers.merge(other, item) for other in known or () if other.get(key) == item.get(key)), item)


def _accepted(draft: Draft, item: dict[str, Any], kind: Any, where: str) -> dict[str, Any] | None:
    """The item without the keys that irforge does not take; None if it cannot stand without them."""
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


def _numbers(value: Any) -> Any:
    """Accuracy Checker also takes "(1, 2, 3)" for a list."""
    try:
        return mo_syntax.channel_values(value)[0]["values"] if isinstance(value, str) else value
    except ValueError:
        return value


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
            found = (
                [folder]
                if folder.is_file()
                else [p for s in ("xml", "onnx", "blob") for p in sorted(folder.rglob(f"*.{s}"))]
            )
            if named := [path for path in found if path.stem == name] or found[: len(found) == 1]:
                draft.table["model"] = self._editor.relative(named[0])
        if not draft.table:
            draft.obstacle = f"its launcher names no model file. Give the folder that holds {name}.xml with -m."
            return
        options = dict.fromkeys(launcher.pop("mo_flags", None) or (), True) | (launcher.pop("mo_params", None) or {})
        if "model" in draft.table:  # Accuracy Checker ignores these for IR, which has them built in.
            for key in options:
                draft.left_out(f"mo_params.{key}", "the model needs no conversion")
        else:
            own = next(name for name, framework in FRAMEWORKS.items() if draft.table.keys() & set(framework.keys))
            mo_arguments.carry(draft, options, own, self._model_path)

    def options(self, launcher: dict[str, Any]) -> None:
        draft = self._draft
        if tags := [tag for tag in launcher.pop("tags", None) or () if tag in ("FP16", "FP32")]:
            draft.table.setdefault(
                "precisions", tags[:1] if "data_type" not in draft.table.get("mo_params", {}) else None
            )
        if launcher.get("cpu_extensions") == "AUTO" and not self._editor.settings.extensions:
            launcher.pop("cpu_extensions")
            draft.left_out("cpu_extensions", "AUTO named a library whose layers are now built into the CPU plugin")
        same = layers.tidy({key: launcher.pop(key) for key in _SAME_KEYS if key in launcher}, [], Problems())
        if "model" in draft.table and same.pop("batch", None):
            draft.left_out("batch", "the batch size comes from the model")
        draft.table |= _accepted(draft, same, schema.ModelTable, "launcher") or {}
        items = layers.tidy({"inputs": launcher.pop("inputs", None) or []}, [], Problems())["inputs"]
        draft.table["inputs"] = list(
            filter(None, (_accepted(draft, i, schema.Input, f"inputs.{i.get('name')}") for i in items))
        )
        if adapter := launcher.pop("adapter", None):
            self._adapter({"type": adapter} if isinstance(adapter, str) else adapter)
        for key in launcher:
            draft.left_out(f"launcher.{key}")

    def _adapter(self, given: dict[str, Any]) -> None:
        adapter = (
            given
            | _ADAPTERS.get(given["type"], {})
            | ({"anchors": _numbers(given["anchors"])} if "anchors" in given else {})
        )
        kind = adapter.pop("type")
        if kind not in adapters.BUILT_IN:
            self._draft.left_out(f"adapter {kind}")
        elif (options := _accepted(self._draft, adapter, adapters.BUILT_IN[kind], "adapter")) is not None:
            self._draft.table["adapter"] = {"type": kind, **options} if options else kind

    def dataset(self, dataset: dict[str, Any]) -> None:
        draft = self._draft
        validate: dict[str, Any] = {}
        conversion = dataset.pop("annotation_conversion", None) or {}
        annotation = conversion.get(_ANNOTATION_KEYS.get(conversion.get("converter", ""), ""))
        if conversion and not annotation:
            draft.left_out(
                "annotation_conversion", f"write {conversion.get('converter')} as lines of <file> <class>, COCO or VOC"
            )
        if str(dataset.get("annotation", "")).lower().endswith((".txt", ".csv", ".npy")):
            annotation = dataset.pop("annotation")
        for key, value in (("data", dataset.pop("data_source", None)), ("annotation", annotation)):
            if value and (key == "data" or "data" in validate):
                if (path := self._find(value, self._prefixes.source)).exists() or self._prefixes.source:
                    validate[key] = self._editor.relative(path)
                else:
                    draft.left_out(
                        "data_source" if key == "data" else key, f"{value} is not here; -s gives the data's folder"
                    )
        if isinstance(dataset.get("subsample_size"), int):
            validate["samples"] = dataset.pop("subsample_size")
        step_type, metric_type = (self._item_type(name) for name in ("preprocessing", "metrics"))
        for step in dataset.pop("preprocessing", None) or ():
            step = layers.fold_case(step) | {key: _numbers(step[key]) for key in ("mean", "std") if key in step}
            if step := _accepted(draft, step, step_type, f"preprocessing.{step.get('type')}"):
                validate.setdefault("preprocessing", []).append(step)
        for metric in dataset.pop("metrics", None) or ():
            where = f"metrics.{metric.get('type')}"
            metric = {k: v for k, v in metric.items() if k != "name"} | _METRICS.get(metric.get("type"), {})
            if not (metric := _accepted(draft, metric, metric_type, where)):
                continue
            if "annotation" in validate and (metric["type"] != "map" or "adapter" in draft.table):
                validate.setdefault("metrics", []).append(metric)
            else:
                draft.left_out(
                    where, f"it needs an annotation and an adapter; then add {msgspec.json.encode(metric).decode()}"
                )
        for key in dataset.keys() - {"name"}:
            draft.left_out(f"dataset.{key}")
        draft.table["validate"] = validate

    @staticmethod
    def _item_type(name: str) -> Any:
        return next(field.type for field in msgspec.structs.fields(schema.Validate) if field.name == name).__args__[0]


def read(content: dict[str, Any], path: Path, editor: Editor, prefixes: Prefixes) -> list[Draft]:
    drafts: list[Draft] = []
    for model in content["models"]:
        own: list[tuple[Draft, list[str]]] = []
        launchers, datasets = model.get("launchers") or [{}], model.get("datasets") or []
        for given in launchers:
            launcher = dict(_with_definition(given, prefixes.definitions.get("launchers"), "framework"))
            suffix = "-".join(map(str, launcher.get("tags") or [launcher.get("framework", "")])).lower()
            draft, device = Draft(f"{model['name']}-{suffix}"), launcher.pop("device", None)
            reader = _Launcher(draft, path, editor, prefixes)
            reader.source(launcher, str(model["name"]))
            if not draft.obstacle:
                reader.options(launcher)
                for dataset in datasets[:1]:
                    reader.dataset(dict(_with_definition(dataset, prefixes.definitions.get("datasets"), "name")))
                for key in [
                    *(f"dataset {other.get('name')}" for other in datasets[1:]),
                    *model.keys() - {"name", "launchers", "datasets"},
                ]:
                    draft.left_out(
                        key, "an entry has one data set" if key.startswith("dataset ") else "irforge has no equivalent"
                    )
            if not (twin := next((pair for pair in own if pair[0].table == draft.table and not draft.obstacle), None)):
                own.append(twin := (draft, []))
            twin[1].extend([str(device)] if device else [])
        for draft, devices in own:
            draft.name = draft.name if len(own) > 1 else str(model["name"])
            draft.table["targets"] = list(dict.fromkeys(devices))
            drafts.append(draft)
    return drafts
