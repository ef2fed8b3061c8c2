"""Picks, from the file or folder that is given as `annotation`, the files that say what is true of the data."""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from irforge.base.contracts import Annotating, TruthForm
from irforge.base.errors import TaskError
from irforge.engine.action import File, Files
from irforge.rules.context import Context
from irforge.rules.media import PICTURES, READ, is_yaml
from irforge.spec.manifest.model import Model

_KEY = "validate.annotation"
_TABLES = (".csv", ".tsv")
_DOCUMENTS = (".xml", ".json", ".txt", ".pts", *_TABLES, ".yaml", ".yml", ".names", ".labels")
_NAMES = re.compile(r"data(set)?\.ya?ml|.*\.(names|labels)|(classes|labelmap)\.txt|class_dict\.csv|.*\.ya?ml")
_PROSE = re.compile(r"(readme|licen[cs]e)\b.*|notes\.json|dataset_meta\.json")
_PARALLEL = ("images", "labels", "jpegimages", "annotations", "masks", "")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_CLASS_MASKS = ("segmentationclass", "masks")


class Chosen(NamedTuple):
    request: Annotating
    files: Files


def wanted(model: Model) -> TruthForm | None:
    """A metric that cannot do without an annotation decides, and else the first that can use one."""
    kinds = sorted((metric.kind for metric in model.validate.metrics), key=lambda kind: kind.against != "annotation")
    return next((kind.truth for kind in kinds if kind.truth), None)


def masks_beside(names: list[str]) -> set[str]:
    """Roboflow keeps each mask beside its picture."""
    stems = {posixpath.splitext(name)[0] for name in names}
    return {name for name in names if name.endswith("_mask.png") and name.removesuffix("_mask.png") in stems}


def _own_name(name: str) -> str:
    return posixpath.basename(name).lower()


def _having(files: Files, *suffixes: str) -> Files:
    return {name: file for name, file in files.items() if name.lower().endswith(suffixes)}


def _of_this_part(files: Files, within: str) -> Files:
    """A data set's folder may hold the training data's annotations too."""

    def folders(name: str) -> list[str]:
        return [part for part in name.split("/")[:-1] if part.lower() not in _PARALLEL]

    part = folders(f"{within}/")
    return {name: file for name, file in files.items() if folders(name)[: len(part)] == part} or files


class _Folder:
    def __init__(self, ctx: Context, path: Path, data: Path, form: TruthForm | None) -> None:
        self._ctx, self._path, self._data, self._form = ctx, path, data, form
        self.within = "/".join(data.relative_to(path).parts) if data.is_relative_to(path) else ""
        found = ctx.tree(path, _KEY, _DOCUMENTS)
        names = [name for name in found if _NAMES.fullmatch(_own_name(name))]
        nearest = min(names, key=lambda name: (not _own_name(name).startswith("data"), name.count("/")), default="")
        self.names = {f"names{posixpath.splitext(nearest)[1].lower()}": found[nearest]} if nearest else {}
        kept = {name: file for name, file in found.items() if name not in names}
        self._documents = {name: file for name, file in kept.items() if not _PROSE.fullmatch(_own_name(name))}

    def _refuse(self, problem: str) -> TaskError:
        return TaskError(f"{self._ctx.label(self._path)} {problem}", key=_KEY)

    def _one(self, files: Files) -> Files:
        if len(files) > 1:
            raise self._refuse(f"holds both {' and '.join(list(files)[:2])}. Name the one that is for this data.")
        return files

    def _of_kind(self, *suffixes: str) -> Files:
        return _of_this_part(_having(self._documents, *suffixes), self.within)

    def _json(self) -> Files:
        files = self._of_kind(".json")
        return files if len({posixpath.dirname(name) for name in files}) == len(files) else self._one(files)

    def _arrays(self) -> Files:
        """Pictures or .npy files. Only a model that restores a picture has its own data for its truth."""
        found = self._ctx.tree(self._path, _KEY, (*PICTURES, ".npy"))
        if not (apart := {name: found[name] for name in sorted(masks_beside(list(found)))}):
            inside = self._data.is_relative_to(self._path)
            apart = {
                n: file for n, file in found.items() if not (inside and (self._path / n).is_relative_to(self._data))
            }
        for folder in _CLASS_MASKS if self._form == "masks" else ():
            apart = {name: file for name, file in apart.items() if folder in name.lower().split("/")[:-1]} or apart
        found = _of_this_part(apart or (found if self._form in ("arrays", None) else {}), self.within)
        return _having(found, *PICTURES) or found

    def class_folders(self) -> list[str]:
        if self._form != "classes" or self._of_kind(".xml") or _having(self._documents, "_classes.csv"):
            return []
        names = [name for name in self._ctx.tree(self._path, _KEY, READ) if "/" in name]
        folders = {name.partition("/")[0] for name in names}
        if len(folders) > 1 and {folder.lower() for folder in folders} <= _SPLITS:
            listed = " and ".join(sorted(folders))
            raise self._refuse(
                f"holds {listed}, which are no classes. Name the one that holds a folder for each class."
            )
        return [] if {folder.lower() for folder in folders} <= {*_PARALLEL, *_SPLITS} else names

    def files(self) -> Files:
        if self._form in ("arrays", "masks") and (found := self._arrays()):
            return found
        texts = self._of_kind(".txt")
        found = self._of_kind(".xml") or self._of_kind(".pts") or self._json() or self._one(self._of_kind(*_TABLES))
        found = found or (self._one(texts) if self._form == "classes" else texts if self._form else {})
        arrays = {} if found else self._arrays()
        if not (found := found or _having(arrays, ".npy") or (texts or arrays if not self._form else {})):
            raise self._refuse(
                "holds no annotation: no folder for each class, no masks apart from the data, and no COCO, VOC, CVAT "
                "or YOLO files. Check the path."
            )
        return found


def _of_yaml(ctx: Context, file: File, data: Path) -> Files:
    """As Ultralytics does, the last `images` in the data's path stands for `labels`."""
    parts = list(data.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    folder = Path(*parts) if ctx.exists(Path(*parts)) else data
    if not (files := _having(ctx.tree(folder, _KEY, (".txt",)), ".txt")):
        where = " or in ".join(dict.fromkeys(ctx.label(path) for path in (Path(*parts), data)))
        raise TaskError(
            f"{file.label} names the classes, but there is no .txt file in {where}. Give the folder that has them "
            "as annotation, and this file as labels.",
            key=_KEY,
        )
    return files


def choose(ctx: Context, model: Model, path: Path, data: Path) -> Chosen:
    adapter, form = model.table.adapter, wanted(model)
    output = adapter.get("output") if isinstance(adapter, dict) and form == "arrays" else None
    request = Annotating(wanted=form, within="", folders=[], output=output)
    names: Files = {}
    if path.is_dir():
        folder = _Folder(ctx, path, data, form)
        request["within"], request["folders"], names = folder.within, folder.class_folders(), folder.names
        files = {} if request["folders"] else folder.files()
    elif is_yaml(path.name):
        names = {"names.yaml": ctx.file(path, _KEY)}
        files = _of_yaml(ctx, names["names.yaml"], data)
    else:
        files = {path.name: ctx.file(path, _KEY)}
        if data.is_dir() and data.is_relative_to(path.parent):
            request["within"] = "/".join(data.relative_to(path.parent).parts)
    if not (request["folders"] or _having(files, ".xml", ".txt", *_TABLES, *PICTURES)):
        names = {}
    return Chosen(request, {f"annotation/{name}": file for name, file in files.items()} | names)
