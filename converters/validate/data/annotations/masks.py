"""Reads a class for each pixel: from a picture, from an array, or from the outlines of objects."""

from typing import Any

import numpy as np

from ....runtime.streams import Array
from .. import arrays
from ..failures import BadAnnotation, LacksTruth
from ..labels import Labels
from .listing import Scene, Size, Thing

_HIGHEST = 65535
_MOST_PIXELS = 1 << 28
_LONGEST_EDGE = 1 << 22
_VOID = {(224, 224, 192): 255, (255, 255, 255): 255}
"""VOC's colour for its borders, and white."""


def _compact(mask: Array) -> Array:
    return mask.astype(np.uint8 if mask.min() >= 0 and mask.max() <= 255 else np.int32, copy=False)


def _by_colour(pixels: Array, path: str, listed: Labels, labels: Labels) -> Array:
    codes, places = np.unique(pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32), return_inverse=True)
    classes = []
    for code in codes.tolist():
        if (colour := (code >> 16, code >> 8 & 255, code & 255)) in listed.colours:
            classes.append(labels.translated(listed.colours[colour], listed, path))
        elif colour in _VOID:
            classes.append(_VOID[colour])
        else:
            raise BadAnnotation(
                f"{path} has the colour {', '.join(map(str, colour))}, which no class has. Add it to the labels, "
                "and save masks without smoothing."
            )
    return np.asarray(_compact(np.array(classes))[places.reshape(pixels.shape[:2])])


def from_picture(path: str, listed: Labels, labels: Labels) -> Array:
    """Read a mask through Pillow, as OpenCV gives a palette's colours and never its indices."""
    from PIL import Image

    with arrays.reading(path, "picture"), Image.open(path) as picture:
        pixels = np.asarray(picture)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4) and np.ptp(pixels[..., -1]) and not pixels[..., :-1].any():
        raise BadAnnotation(
            f"{path} has its mask only in its transparency, which names no class. Save it with a palette or in grey."
        )
    if pixels.ndim == 2 or pixels.shape[2] == 2:
        return _compact(np.atleast_3d(pixels)[..., 0])
    if coloured := next((names for names in (listed, labels) if names.colours), None):
        return _by_colour(pixels[..., :3], path, coloured, labels)
    if (pixels[..., :3] != pixels[..., :1]).any():
        raise BadAnnotation(
            f"{path} is in colour, and nothing says which class has which. Give a labelmap.txt with lines such as "
            '"cat:128,0,0::" as labels, or save the masks with a palette or in grey.'
        )
    return _compact(pixels[..., 0])


def from_array(array: Array, path: str, name: str) -> Array:
    mask = np.squeeze(array) if array.ndim > 2 else array
    if mask.ndim == 3:
        one_hot = [axis for axis in (0, 2) if np.isin(mask, (0, 1)).all() and (mask.sum(axis=axis) == 1).all()]
        mask = mask.argmax(axis=one_hot[0]) if len(one_hot) == 1 else mask
    if mask.ndim != 2 or not mask.size or (mask != np.rint(mask)).any() or float(np.abs(mask).max()) > _HIGHEST:
        raise BadAnnotation(
            f"{path} has no mask in entry {name}. Give each sample a whole number for each pixel, as height x width."
        )
    return _compact(mask)


def resized(mask: Array, size: Size) -> Array:
    """Return the mask at this size. Each pixel takes the class under its centre."""
    rows, columns = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(mask.shape, size))
    return mask if mask.shape == size else mask[rows[:, None], columns]


def _checked(size: Any) -> Size:
    height, width = map(int, size)
    if min(height, width) <= 0 or height * width > _MOST_PIXELS:
        raise ValueError(f"a mask cannot be {width} by {height}; the limit is {_MOST_PIXELS:,} pixels")
    return height, width


def _unpacked(packed: str) -> list[int]:
    """Decode COCO's runs from text: five bits a character, and from the fourth run on, the change from two before."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in packed):
        if not 0 <= code < 64 or shift > 30:
            raise ValueError("the runs of a mask are not in COCO's form")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            runs.append(value - (code >> 4 << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _from_runs(stated: Any, size: Size) -> Array:
    """Return the mask. pycocotools would trust the runs, and leave stray memory in what they do not reach."""
    runs = np.asarray(_unpacked(stated) if isinstance(stated, str) else stated, np.int64)
    if runs.ndim != 1 or (runs < 0).any() or runs.sum(dtype=np.float64) != size[0] * size[1]:
        raise ValueError("the runs of a mask do not fill it")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size)


def _from_polygons(outline: list[Any], size: Size) -> Array:
    from pycocotools import mask as coco

    polygons = [[float(value) for value in polygon] for polygon in outline if len(polygon) >= 6]
    for polygon in polygons:  # pycocotools takes memory for every step along the edge, and crashes without it.
        if not sum(abs(a - b) for a, b in zip([0, 0, *polygon], polygon)) <= _LONGEST_EDGE:
            raise ValueError("an outline lies far outside its picture")
    return coco.decode(coco.merge(coco.frPyObjects(polygons, *size))) > 0 if polygons else np.zeros(size, bool)


def _covered(thing: Thing, size: Size) -> Array:
    if isinstance(thing.outline, list):
        return _from_polygons(thing.outline, size)
    if not isinstance(thing.outline, np.ndarray):  # COCO's runs go down the columns.
        return resized(_from_runs(thing.outline["counts"], _checked(thing.outline["size"])[::-1]).T, size)
    left, top, right, bottom = map(int, thing.box or ())  # CVAT's go along the rows of the object's box.
    if min(left, top) < 0:
        raise ValueError("a mask starts outside its picture")
    patch, whole = _from_runs(thing.outline, _checked((bottom - top, right - left))), np.zeros(size, bool)
    whole[top:bottom, left:right] = patch[: max(size[0] - top, 0), : max(size[1] - left, 0)]
    return whole


def from_scene(scene: Scene, size: Size, first: int, path: str) -> Array:
    """Later objects cover earlier ones, and what none covers is class 0. `first` is added to each object's class."""
    import pycocotools  # noqa: F401  # Here, so that its absence is not taken for a fault of the file.

    with arrays.reading(path, "outline"):
        mask = np.zeros(_checked(size), np.int32)
    for thing in scene.things:
        if thing.outline is None:
            raise LacksTruth(path, "masks")
        with arrays.reading(path, "outline"):
            mask[_covered(thing, size)] = thing.label + first
    return _compact(mask)
