"""Declares what the reader of each kind of annotation returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

from ....contracts import Note

FOLDER, KEY = "in/annotation", "validate.annotation"
DIFFICULT, CROWD = 1, 2

Size = tuple[int, int]
"""A size is a height and a width."""


class Thing(NamedTuple):
    """Describes an object in a picture. Coordinates start at the picture's top left corner."""

    label: int
    box: list[float] | None = None
    """The left, top, right and bottom."""
    flag: int = 0
    outline: Any = None
    """The outline as COCO has it: polygons, or run lengths."""
    points: list[list[float]] | None = None
    """The keypoints, each as x, y, and 0 if it is not marked."""
    area: float | None = None


class Scene(NamedTuple):
    things: list[Thing]
    size: Size | None = None
    """The size of the picture that was annotated, if the file says. The data's may have been resized since."""
    in_fractions: bool = False
    order: int | None = None
    """COCO's id for the picture, which breaks ties between scores."""


class Listing(NamedTuple):
    path: str
    """The path that messages name."""
    entries: Mapping[str, Any]
    """The entries, by the name that the annotation gives each sample."""
    read: Callable[[Any], Any] = lambda entry: entry
    """This makes a class, a `Scene` or an array of an entry. A file for each sample is thus read only in its turn."""
    in_order: bool = False
    """Whether the entries are numbered, and each is for the sample at its place."""
    implied: int | None = None
    """The number of classes, if only their order numbers them."""
    notes: tuple[Note, ...] = ()
    unmentioned: Scene | None = None
    """The truth for a sample that has no entry."""


def box_around(polygon: list[float]) -> list[float]:
    return [min(polygon[::2]), min(polygon[1::2]), max(polygon[::2]), max(polygon[1::2])]


def by_stem(paths: list[str]) -> dict[str, str]:
    """Return the annotation's files by their names in its folder, without their suffixes."""
    return {os.path.splitext(path[len(FOLDER) + 1 :])[0]: path for path in paths}
