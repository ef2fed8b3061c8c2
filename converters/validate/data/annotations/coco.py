"""Reads COCO JSON, as COCO, CVAT and Roboflow write it."""

from __future__ import annotations

import json
import math
import os
from typing import Any

from ....contracts import Note
from .. import arrays, text
from ..contracts import TruthForm
from ..failures import BadAnnotation, CountsFromOne
from ..labels import Labels
from . import classes
from .listing import CROWD, FOLDER, KEY, Listing, Scene, Thing


def _id(value: Any) -> str:
    """Return the same text for 1, 1.0 and "1"."""
    return str(value).removesuffix(".0")


def _thing(item: dict[str, Any], label: int) -> Thing:
    left, top, width, height = map(float, item.get("bbox") or (0, 0, 0, 0))
    points = [float(value) for value in item.get("keypoints") or ()]
    if not math.isfinite(left + top + width + height + sum(points)):
        raise ValueError(f"an annotation of the image {item['image_id']} has NaN or infinity")
    if len(points) % 3:
        raise ValueError("keypoints are not x, y and visibility for each point")
    return Thing(
        label,
        [left, top, left + width, top + height] if item.get("bbox") else None,
        CROWD * bool(int(item.get("iscrowd") or 0)),
        item.get("segmentation") or None,
        [points[place : place + 3] for place in range(0, len(points), 3)] or None,
        float(item.get("area") or 0) or None,
    )


def _scenes(coco: dict[str, Any], path: str, labels: Labels, notes: list[Note]) -> dict[str, Scene]:
    categories = {_id(item["id"]): item for item in coco.get("categories", ())}
    used = dict.fromkeys(_id(item["category_id"]) for item in coco["annotations"])
    named = {category for category in used if labels and category in categories}
    indices = {
        category: labels.index(str(categories[category]["name"]), path) if category in named else int(category)
        for category in used
    }
    # Roboflow puts the project's name first, and its classes from 1.
    if not labels and "0" not in used and categories.get("0", {}).get("supercategory") == "none":
        notes.append(CountsFromOne(categories["0"]["name"]))
    by_name: dict[str, Scene] = {}
    by_id: dict[str, Scene] = {}
    for image in coco["images"]:
        size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
        scene = Scene([], size, order=int(image_id) if (image_id := _id(image["id"])).isdecimal() else None)
        name = os.path.join(os.path.dirname(path[len(FOLDER) + 1 :]), image["file_name"].replace("\\", "/"))
        if _id(image["id"]) in by_id:
            raise ValueError(f"two images have the id {image['id']}")
        by_id[_id(image["id"])] = by_name.setdefault(name, scene)
    for item in coco["annotations"]:
        if _id(item["image_id"]) not in by_id:
            raise ValueError(f"an annotation is for the image {item['image_id']}, which is not listed")
        by_id[_id(item["image_id"])].things.append(_thing(item, indices[_id(item["category_id"])]))
    return by_name


def read(paths: list[str], labels: Labels, wanted: TruthForm | None) -> Listing:
    def slim(item: dict[str, Any]) -> dict[str, Any]:
        """Drop the outlines unless they are needed, as they are most of a file."""
        if wanted != "masks":
            item.pop("segmentation", None)
        return item

    entries: dict[str, Scene] = {}
    notes: list[Note] = []
    for path in paths:
        with arrays.reading(path, "coco"):
            tree = json.loads(text.read_json(path, KEY), object_hook=slim)
            if not isinstance(tree, dict) or not isinstance(tree.get("images"), list):
                if isinstance(tree, dict) and tree and all(isinstance(value, (str, int)) for value in tree.values()):
                    return classes.from_pairs([(0, name, str(word)) for name, word in tree.items()], path, labels)
                raise BadAnnotation(
                    f"{path} is neither COCO JSON, which has `images` and `annotations`, nor a table of files and "
                    "their classes. Export it as one of those."
                )
            entries |= _scenes(tree, path, labels if wanted != "keypoints" else Labels({}), notes)
    return Listing(paths[0], entries, notes=tuple(notes[: wanted != "keypoints"]))
