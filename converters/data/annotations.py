"""What is true of each sample: a class, boxes, or the array that the model should give."""

from __future__ import annotations

import json
import os
from typing import Any
from xml.etree import ElementTree

from ..contracts import AnnotatedButAbsent, AnnotationCount, Fed, UnknownVocClass
from . import arrays, fitting, images, text
from .readers import Sample, files_in

_FOLDER, _KEY = "in/annotation", "validate.annotation"
_VOC = "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person pottedplant "
_VOC += "sheep sofa train tvmonitor"

Boxes = list[list[float]]
"""Each box: class, left, top, right, bottom in the original's pixels, then 1 if difficult or 2 if a crowd."""


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]


def _coco(path: str, labels: dict[str, int]) -> dict[str, Boxes]:
    with arrays.reading(path, "coco"):
        coco = json.loads(text.read_text(path, _KEY))
        classes = {item["id"]: labels.get(item["name"], item["id"]) for item in coco.get("categories", ())}
        names = {image["id"]: image["file_name"].replace("\\", "/") for image in coco["images"]}
        found: dict[str, Boxes] = {name: [] for name in names.values()}
        for item in coco["annotations"]:
            left, top, width, height = map(float, item["bbox"])
            label = classes.get(item["category_id"], item["category_id"])
            found[names[item["image_id"]]].append(
                [label, left, top, left + width, top + height, 2 * item.get("iscrowd", 0)]
            )
        return found


def _voc(path: str, labels: dict[str, int]) -> Boxes:
    labels = labels or {name: index for index, name in enumerate(_VOC.split(), 1)}
    boxes = []
    with arrays.reading(path, "voc"):
        for item in ElementTree.parse(path).getroot().findall("object"):
            name = item.findtext("name", "").strip()
            if name not in labels:
                raise UnknownVocClass(path, name)
            left, top, right, bottom = (
                float(item.findtext(f"bndbox/{k}", "")) for k in ("xmin", "ymin", "xmax", "ymax")
            )
            # VOC counts pixels from 1, and includes the last.
            boxes.append([labels[name], left - 1, top - 1, right, bottom, int(item.findtext("difficult") or 0)])
    return boxes


class Annotation:
    def __init__(self, output: Fed) -> None:
        self._output = output
        labels = text.read_labels("in/labels") if os.path.exists("in/labels") else {}
        by_name = {name: index for index, name in labels.items()}
        names = files_in(_FOLDER)
        self._path = f"{_FOLDER}/{names[0]}"
        self._rows = arrays.rows(self._path) if names[0].lower().endswith(".npy") else None
        self._table: dict[str, Any] = {}
        if xml := [name for name in names if name.lower().endswith(".xml")]:
            self._table, self._rows = {_stem(name): _voc(f"{_FOLDER}/{name}", by_name) for name in xml}, None
        elif names[0].lower().endswith(images.SUFFIXES):
            self._table = {_stem(name): f"{_FOLDER}/{name}" for name in names}
        elif names[0].lower().endswith(".json"):
            self._table = _coco(self._path, by_name)
        elif self._rows is None:
            self._table = text.parse_classes(text.read_text(self._path, _KEY), self._path, labels)
        tails = [(os.path.basename(name), name) for name in self._table]
        self._by_tail = dict(tails) if len(dict(tails)) == len(tails) else {}
        self._used: set[str] = set()

    def of(self, sample: Sample, position: int) -> Any:
        """None for a sample that the annotation does not mention."""
        if self._rows is not None:
            row = next(self._rows, None)
            if row is None:
                raise AnnotationCount(self._path, position)
            with arrays.reading(self._path, "numpy"):
                return int(row.reshape(-1)[0]) if row.size == 1 else fitting.fit(row, self._output, [], True)[0]
        tail = self._by_tail.get(os.path.basename(sample.group))
        names = (sample.id, sample.group, tail, _stem(sample.group), str(position))
        name = next((name for name in names if name in self._table), None)
        if name is None:
            return None
        self._used.add(name)
        truth = self._table[name]
        return fitting.from_pixels(images.read(truth), self._output, [], True)[0] if isinstance(truth, str) else truth

    def check_all_used(self) -> None:
        if self._rows is not None and next(self._rows, None) is not None:
            raise AnnotationCount(self._path, None)
        classes = any(isinstance(truth, int) for truth in self._table.values())
        if (missing := [name for name in self._table if name not in self._used]) and (classes or not self._used):
            raise AnnotatedButAbsent(self._path, missing[0], len(missing))
