"""Reads CVAT for images 1.1, which has one XML file for all the pictures."""

from __future__ import annotations

import math
import os
from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ....contracts import Note
from .. import arrays
from ..contracts import TruthForm
from ..failures import BadAnnotation, LacksTruth, NotOneClass, NumberedInOrder, ShapesLeftOut
from ..labels import Labels
from .listing import FOLDER, Listing, Scene, Thing, box_around

_REGIONS = ("box", "polygon", "ellipse", "mask")
_POINTS = ("points", "skeleton")
_ELLIPSE_CORNERS = 72


def is_cvat(path: str) -> bool:
    with arrays.reading(path, "xml"), open(path, "rb") as file:
        return str(next(ElementTree.iterparse(file, ["start"]))[1].tag).lower() == "annotations"


def _numbers(shape: Element, *names: str) -> list[float]:
    return [float(word) for name in names for word in shape.attrib[name].replace(";", ",").split(",")]


def _polygon(shape: Element) -> list[float]:
    if shape.tag == "polygon":
        return _numbers(shape, "points")
    if shape.tag == "box":
        left, top, right, bottom = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
        corners = [complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom)]
    else:
        x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
        angles = np.linspace(0, 2 * math.pi, _ELLIPSE_CORNERS, endpoint=False)
        corners = [complex(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]
    if angle := math.radians(float(shape.get("rotation", 0))):
        centre = sum(corners) / len(corners)
        corners = [centre + (corner - centre) * complex(math.cos(angle), math.sin(angle)) for corner in corners]
    return [part for corner in corners for part in (corner.real, corner.imag)]


def _region(shape: Element, label: int) -> Thing:
    if shape.tag != "mask":
        return Thing(label, box_around(polygon := _polygon(shape)), outline=[polygon])
    left, top, width, height = _numbers(shape, "left", "top", "width", "height")
    runs = np.array(_numbers(shape, "rle"), np.int32)
    if runs.sum() != width * height:
        raise ValueError("the runs of a mask do not fill its box")
    return Thing(label, [left, top, left + width, top + height], outline=runs)


def _keypoints(shape: Element, order: dict[str, int]) -> Thing:
    if shape.tag == "points":
        flat = _numbers(shape, "points")
        return Thing(0, points=[[x, y, 1] for x, y in zip(flat[::2], flat[1::2])])
    joints = sorted(shape.findall("points"), key=lambda joint: order.get(joint.attrib["label"], 0))
    return Thing(0, points=[[*_numbers(joint, "points"), joint.get("outside") != "1"] for joint in joints])


class _Reader:
    def __init__(self, labels: Labels, wanted: TruthForm | None) -> None:
        self._labels, self._wanted = labels, wanted
        self._joints: dict[str, dict[str, int]] = {}
        self.notes: list[Note] = []
        self.left_out: Counter[str] = Counter()

    def _meta(self, meta: Element) -> None:
        names = []
        for label in meta.iterfind("*/labels/label"):
            name, parent = label.findtext("name", "").strip(), label.findtext("parent")
            if parent:
                joints = self._joints.setdefault(parent, {})
                joints[name] = len(joints)
            else:
                names.append(name)
        if not self._labels and self._wanted != "keypoints":
            names = ["background"] * (self._wanted == "masks" and "background" not in names) + names
            self._labels = Labels(dict(enumerate(names)))
            self.notes.append(NumberedInOrder(names[:4]))

    def _truth(self, image: Element, path: str) -> Scene | int | None:
        if self._wanted == "classes":
            if len(tags := {tag.attrib["label"] for tag in image.findall("tag")}) > 1:
                raise NotOneClass(path, image.attrib["name"])
            return self._labels.index(tags.pop(), path) if tags else None
        things = []
        for shape in sorted(image, key=lambda shape: int(shape.get("z_order", 0))):
            if self._wanted == "keypoints" and shape.tag in _POINTS:
                things.append(_keypoints(shape, self._joints.get(shape.attrib["label"], {})))
            elif self._wanted != "keypoints" and shape.tag in _REGIONS:
                things.append(_region(shape, self._labels.index(shape.attrib["label"], path)))
            elif self._wanted != "keypoints" and shape.tag != "tag":
                self.left_out[shape.tag] += 1
        return Scene(things, (int(image.attrib["height"]), int(image.attrib["width"])) if image.get("width") else None)

    def entries(self, path: str) -> dict[str, Scene | int]:
        truths, folder = {}, os.path.dirname(path[len(FOLDER) + 1 :])
        with arrays.reading(path, "cvat"), open(path, "rb") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == "meta":
                    self._meta(element)
                elif element.tag == "track":
                    raise BadAnnotation(f'{path} is a CVAT export for video. Export it as "CVAT for images".')
                elif element.tag == "image":
                    subset = element.get("subset", "default")  # A project's pictures are in a folder for each.
                    name = os.path.join(folder, "" if subset == "default" else subset, element.attrib["name"])
                    if (truth := self._truth(element, path)) is not None:
                        truths[name] = truth
                    element.clear()
        return truths


def read(paths: list[str], labels: Labels, wanted: TruthForm | None) -> Listing:
    reader = _Reader(labels, wanted)
    if not (entries := {name: truth for path in paths for name, truth in reader.entries(path).items()}):
        raise LacksTruth(paths[0], wanted or "boxes")
    if reader.left_out:
        reader.notes.append(ShapesLeftOut(sum(reader.left_out.values()), sorted(reader.left_out)))
    return Listing(paths[0], entries, notes=tuple(reader.notes))
