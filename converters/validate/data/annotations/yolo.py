"""Reads YOLO text: a file for each picture, with a line for each object, in fractions of the picture."""

from __future__ import annotations

import os
import re

from ....base.encoding import decoded
from .. import text
from ..contracts import TruthForm
from ..failures import BadLine, LacksTruth
from ..labels import Labels
from .listing import KEY, Listing, Scene, Thing, box_around, by_stem

_FURTHEST = 2
"""An object may reach past its picture, but not this far."""
_VISIBLE = 2
"""The mark of a keypoint, which no outline has."""
_ROW = re.compile(r"\s*($|[0-9.]+[\s,;]+-?[0-9.])")


def _numbers(line: str) -> list[float]:
    words = re.split(r"[\s;]+", line.strip(";"))
    return [text.number(word.rstrip(",")) for word in (words if len(words) > 1 else line.strip(",").split(","))]


def _thing(label: int, values: list[float], points: tuple[int, int] | None) -> Thing | None:
    if points and len(values) != 4 + points[0] * points[1]:
        return None
    if not points and len(values) != 4:
        is_outline = len(values) > 4 and not len(values) % 2 and _VISIBLE not in values[6::3]
        return Thing(label, box_around(values), outline=[values]) if is_outline else None
    x, y, width, height, *rest = values
    marks = [rest[place : place + points[1]] for place in range(0, len(rest), points[1])] if points else []
    marks = [mark if len(mark) == 3 else [*mark, any(mark) and min(mark) >= 0] for mark in marks]
    return Thing(label, [x - width / 2, y - height / 2, x + width / 2, y + height / 2], points=marks or None)


def _scene(path: str, listed: Labels, labels: Labels) -> Scene:
    things = []
    for number, line in text.lines(text.read_text(path, KEY)):
        try:
            first, *values = _numbers(line)
            thing = _thing(int(first), values, listed.points) if first >= 0 and first.is_integer() else None
        except ValueError:
            thing = None
        if thing is None:
            raise BadLine(
                path,
                number,
                f'"{line[:60]}" is not a class followed by a box or an outline. Correct it; for points, give '
                "kpt_shape.",
            )
        if not all(abs(value) <= _FURTHEST for value in values):
            raise BadLine(
                path, number, f'"{line[:60]}" is not in fractions of the picture. Divide by its width and its height.'
            )
        if (listed or labels) and thing.label not in (listed or labels).names:
            raise BadLine(path, number, f"class {thing.label} is not among the names. Count from 0, or add its name.")
        things.append(thing._replace(label=labels.translated(thing.label, listed, path)) if listed else thing)
    return Scene(things, in_fractions=True)


def _has_rows(path: str) -> bool:
    """Tell whether a file has rows of objects. Exports also come with a README, and with lists of pictures."""
    with open(path, "rb") as file:
        return (content := decoded(file.read())) is not None and bool(_ROW.match(content))


def read(paths: list[str], samples: list[str], listed: Labels, labels: Labels, wanted: TruthForm | None) -> Listing:
    stems = {text.composed(text.stem(name)).casefold() for name in samples}
    entries = {
        name: path
        for name, path in by_stem(paths).items()
        if text.composed(os.path.basename(name)).casefold() in stems or _has_rows(path)
    }
    if not entries:
        raise LacksTruth(paths[0], wanted or "boxes")
    return Listing(
        next(iter(entries.values())), entries, lambda path: _scene(path, listed, labels), unmentioned=Scene([])
    )
