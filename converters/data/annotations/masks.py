"""A class for each pixel: from a picture, from an array, or from the outlines of objects."""

from __future__ import annotations

import numpy as np

from ...contracts import BadEntry, LacksTruth
from ...runtime.streams import Array
from .. import arrays
from ..labels import Labels
from .source import Scene, Size, Thing

_HIGHEST = 65535
_VOID = {(224, 224, 192): 255, (255, 255, 255): 255}
"""VOC's colour for its borders, and white."""


def _compact(mask: Array) -> Array:
    return mask.astype(np.uint8 if mask.min() >= 0 and mask.max() <= 255 else np.int32, copy=False)


def _by_colour(pixels: Array, path: str, own: Labels, labels: Labels) -> Array:
    codes, places = np.unique(pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32), return_inverse=True)
    classes = []
    for code in codes.tolist():
        if (colour := (code >> 16, code >> 8 & 255, code & 255)) in own.colours:
            classes.append(labels.translated(own.colours[colour], own, path))
        elif colour in _VOID:
            classes.append(_VOID[colour])
        else:
            raise BadEntry(path, ", ".join(map(str, colour)), "unknown colour")
    return np.asarray(_compact(np.array(classes))[places.reshape(pixels.shape[:2])])


def from_picture(path: str, own: Labels, labels: Labels) -> Array:
    """Through Pillow, as OpenCV gives a palette's colours and never its indices."""
    from PIL import Image

    with arrays.reading(path, "picture"), Image.open(path) as picture:
        pixels = np.asarray(picture)
    if pixels.ndim == 2 or pixels.shape[2] == 2:
        return _compact(np.atleast_3d(pixels)[..., 0])
    if coloured := next((names for names in (own, labels) if names.colours), None):
        return _by_colour(pixels[..., :3], path, coloured, labels)
    if (pixels[..., :3] != pixels[..., :1]).any():
        raise BadEntry(path, "", "colours")
    return _compact(pixels[..., 0])


def from_array(array: Array, path: str, name: str) -> Array:
    mask = np.squeeze(array) if array.ndim > 2 else array
    if mask.ndim == 3:
        one_hot = [axis for axis in (0, 2) if np.isin(mask, (0, 1)).all() and (mask.sum(axis=axis) == 1).all()]
        mask = mask.argmax(axis=one_hot[0]) if len(one_hot) == 1 else mask
    if mask.ndim != 2 or not mask.size or (mask != np.rint(mask)).any() or float(mask.max()) > _HIGHEST:
        raise BadEntry(path, name, "not a mask")
    return _compact(mask)


def resized(mask: Array, size: Size) -> Array:
    """Each pixel takes the class under its centre."""
    rows, columns = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(mask.shape, size))
    return mask if mask.shape == size else mask[rows[:, None], columns]


def _covered(thing: Thing, size: Size) -> Array:
    from pycocotools import mask as coco

    if isinstance(thing.outline, np.ndarray):  # CVAT's runs go along the rows of the object's box.
        left, top, right, bottom = map(int, thing.box or ())
        patch = np.repeat(np.arange(len(thing.outline)) % 2 == 1, thing.outline).reshape(bottom - top, right - left)
        return np.pad(patch, [(top, size[0]), (left, size[1])])[: size[0], : size[1]]
    if isinstance(thing.outline, list):
        polygons = [[float(value) for value in polygon] for polygon in thing.outline if len(polygon) >= 6]
        runs = coco.merge(coco.frPyObjects(polygons, *size)) if polygons else None
    else:
        runs = thing.outline
        runs = coco.frPyObjects(runs, *runs["size"]) if isinstance(runs["counts"], list) else runs
    return resized(coco.decode(runs), size) > 0 if runs else np.zeros(size, bool)


def from_scene(scene: Scene, size: Size, first: int, path: str) -> Array:
    """Later objects cover earlier ones, and what none covers is class 0. `first` is added to each object's class."""
    import pycocotools  # noqa: F401  # Here, so that its absence is not taken for a fault of the file.

    mask = np.zeros(size, np.int32)
    for thing in scene.things:
        if thing.outline is None:
            raise LacksTruth(path, "masks")
        with arrays.reading(path, "outline"):
            mask[_covered(thing, size)] = thing.label + first
    return _compact(mask)
