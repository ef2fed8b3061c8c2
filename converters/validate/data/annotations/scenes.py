"""Turns what is marked in a picture into the truth that a metric takes, in the picture's own pixels."""

from __future__ import annotations

from typing import Any

from ..failures import LacksTruth
from .listing import Scene, Size, Thing

_LARGEST = 1e15


def _scaled(thing: Thing, down: float, across: float) -> Thing:
    def pixels(values: list[float]) -> list[float]:
        return [value * (down if place % 2 else across) for place, value in enumerate(values)]

    return thing._replace(
        box=thing.box and pixels(thing.box),
        outline=list(map(pixels, thing.outline)) if isinstance(thing.outline, list) else thing.outline,
        points=thing.points and [[*pixels(point[:2]), point[2]] for point in thing.points],
        area=thing.area and thing.area * down * across,
    )


def is_inside(scene: Scene) -> bool:
    """Return whether the middle of each box is within the size that the scene states, so that it can be believed."""
    height, width = scene.size or (0, 0)
    boxes = (thing.box for thing in scene.things if thing.box)
    return all(left + right <= 2 * width and top + bottom <= 2 * height for left, top, right, bottom in boxes)


def is_sound(scene: Scene) -> bool:
    """Tell whether the scene's numbers could be a picture's. Every reader takes `nan` and `1e999` for numbers."""
    values = (
        value
        for thing in scene.things
        for part in (thing.box or (), *(thing.points or ()), [thing.label, thing.area or 0])
        for value in part
    )
    return all(abs(value) <= _LARGEST for value in (*values, *(scene.size or ())))


def in_pixels(scene: Scene, size: Size) -> Scene:
    """Return the scene in the pixels of a picture of this size."""
    height, width = (1, 1) if scene.in_fractions else scene.size or size
    if (height, width) == size:
        return scene
    things = [_scaled(thing, size[0] / height, size[1] / width) for thing in scene.things]
    return scene._replace(things=things, size=size, in_fractions=False)


def boxes(scene: Scene, path: str) -> dict[str, Any]:
    """Return each box as its class, left, top, right and bottom, and 1 if it is difficult or 2 if it is a crowd."""
    if any(thing.box is None for thing in scene.things):
        raise LacksTruth(path, "boxes")
    return {"boxes": [[thing.label, *(thing.box or ()), thing.flag] for thing in scene.things], "order": scene.order}


def keypoints(scene: Scene) -> dict[str, Any] | None:
    """Return the objects that have a marked point, or None if there is none."""
    marked = [thing for thing in scene.things if any(point[2] > 0 for point in thing.points or ())]
    objects = [{"points": thing.points, "box": thing.box, "area": thing.area} for thing in marked]
    return {"objects": objects} if objects else None
