"""Reads a table with a row for each box, as for TensorFlow's object detection."""

from __future__ import annotations

from .. import text
from ..failures import NotABox
from ..labels import Labels
from .listing import KEY, Listing, Scene, Thing

_COLUMNS = (
    text.FILE_COLUMNS,
    ("class", "label", "class_name", "category", "class_id"),
    *((f"{axis}{end}", f"{axis}_{end}", f"{axis}{n}") for end, n in (("min", 1), ("max", 2)) for axis in "xy"),
)


def read(path: str, labels: Labels) -> Listing | None:
    if not (table := text.table(text.sample_lines(text.read_text(path, KEY)), *_COLUMNS)):
        return None
    entries: dict[str, Scene] = {}
    columns, largest = [table.column(words) or 0 for words in _COLUMNS], 0.0
    for number, row in table.rows:
        file, word, *corners = (row[column] for column in columns)
        things = entries.setdefault(file, Scene([])).things
        if not (word or any(corners)):
            continue  # A picture with nothing in it.
        try:
            box = [text.number(corner) for corner in corners]
        except ValueError:
            raise NotABox(path, number, file) from None
        if any(row[len(table.head) :]) or not (box[0] <= box[2] and box[1] <= box[3]):
            raise NotABox(path, number, file)
        index = None if word in labels else text.integer(word)
        things.append(Thing(labels.index(word, f"{path}:{number}") if index is None else index, box))
        largest = max(largest, *box)
    return Listing(path, {name: scene._replace(in_fractions=largest <= 1) for name, scene in entries.items()})
