"""Reads keypoints from simple files: a table, .pts files, or arrays."""

import math
import re

import numpy as np

from ....runtime.streams import Array
from .. import arrays, text
from ..failures import BadAnnotation, BadLine, LacksTruth
from .listing import KEY, Listing, Scene, Thing

_LARGEST_FRACTION = 1.5
_AXIS = re.compile(r"(?:([xyv])[_.]?([0-9]+)|(.*(?:[_.]|[0-9]))?([xyv]|vis|visible|visibility))")


def _scene(points: list[list[float]]) -> Scene:
    points = [[x, y, 1] if seen > 0 and not math.isnan(x + y) else [0, 0, 0] for x, y, seen in points]
    in_fractions = all(max(x, y) <= _LARGEST_FRACTION for x, y, _ in points)
    return Scene([Thing(0, points=points)], in_fractions=in_fractions)


def from_array(array: Array, path: str, name: str) -> Scene:
    rows = np.squeeze(array).astype(np.float64)
    rows = rows.reshape(-1, 2) if rows.ndim == 1 and not rows.size % 2 else rows
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise BadAnnotation(
            f"{path} has no keypoints in entry {name}. Give each sample rows of x and y, or of x, y and visibility."
        )
    return _scene([[*row, 1][:3] for row in rows.tolist()])


def read_pts(path: str) -> Scene:
    """Read points as 300-W has them, counting pixels from 1."""
    with arrays.reading(path, "pts"):
        if not (body := re.search(r"\{(.*)\}", text.read_text(path, KEY), re.DOTALL)):
            raise ValueError("its points are not within braces")
        rows = [[text.number(word) for word in line.split()] for _, line in text.lines(body[1])]
        return Scene([Thing(0, points=[[x - 0.5, y - 0.5, 1] for x, y in rows])])


def _columns(head: list[str]) -> list[dict[str, int]]:
    """Return the columns of each point's x, y and visibility, if this is a header that names them."""
    points: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(head):
        if match := _AXIS.fullmatch(text.as_heading(cell)):
            points.setdefault((match[2] or match[3] or "").strip("_."), {})[(match[1] or match[4])[0]] = column
    if not all({"x", "y"} <= point.keys() for point in points.values()):
        return []
    numbers = {name: int(match[0]) for name in points if (match := re.search("[0-9]+$", name))}
    numbered = len(set(numbers.values())) == len(points)
    return [points[name] for name in (sorted(numbers, key=numbers.__getitem__) if numbered else points)]


def _split(line: str, separator: str) -> list[str]:
    """Between spaces, a file's name runs up to its suffix."""
    if separator == " " and (named := re.fullmatch(r"(.*?\.[A-Za-z]\w{1,4}) +(.*)", line)):
        return [named[1], *named[2].split()]
    return text.cells(line, separator)


def read_table(path: str) -> Listing:
    """Read rows of a file and then x, y, x, y…, or columns that a header names."""
    lines = [row for row in text.sample_lines(text.read_text(path, KEY)) if not row[1].startswith("#")]
    if not lines:
        raise LacksTruth(path, "keypoints")
    last = lines[-1][1]
    separator = next((mark for mark in "\t;|," if mark in last and len(_split(last, mark)[0].split()) < 4), " ")
    rows = [(number, _split(line, separator)) for number, line in lines]
    columns: list[dict[str, int]] = []
    file = 0
    if headers := [(place, head) for place, (_, head) in enumerate(rows[:5]) if _columns(head)]:
        place, head = headers[0]
        named = text.Table(head, []).column(text.FILE_COLUMNS)
        head = head if named is not None or len(head) >= len(rows[-1][1]) else ["file", *head]  # As in CelebA's.
        rows, columns, file = rows[place + 1 :], _columns(head), named or 0
    entries: dict[str, Scene] = {}
    for number, row in rows:
        while not headers and row and not row[-1] and len(row) > 1 + 2 * len(columns):
            row.pop()
        columns = columns or [{"x": column, "y": column + 1} for column in range(1, len(row), 2)]
        try:
            if not columns or any(row[len(head) :] if headers else row[1 + 2 * len(columns) :]):
                raise ValueError
            places = [[text.number(row[point[a]] or "nan") if a in point else 1 for a in "xyv"] for point in columns]
        except (ValueError, IndexError):
            raise BadLine(
                path,
                number,
                f'"{row[0][:60]}" is not followed by an x and a y for each point. Correct it, or add a header such '
                'as "file,x1,y1,x2,y2".',
            ) from None
        if row[file] in entries:
            raise BadLine(path, number, f"{row[file]} is listed twice. Keep one row.")
        entries[row[file]] = _scene(places)
    if not entries:
        raise LacksTruth(path, "keypoints")
    return Listing(path, entries)
