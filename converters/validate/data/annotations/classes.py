"""Reads a class for each sample: from lines, from a table, or from the folder that the sample is in."""

from __future__ import annotations

import re

from .. import text
from ..failures import BadAnnotation, BadLine, NumberedInOrder
from ..labels import Labels
from .listing import KEY, Listing

_CLASS = ("label", "class", "class_id", "class_index", "class_name", "target", "category", "index")
_SUFFIX = r"(?i:\.(?:jpe?g|png|bmp|webp|tiff?|wav|flac|npy)\b)"
_AFTER_A_FILE = re.compile(rf"(.*?{_SUFFIX}) +([^,;|\t]+)")


def _fields(line: str, labels: Labels) -> list[str]:
    """Return the file and the class. A file's name may hold spaces and commas, so the last separator counts."""
    line = line.rstrip(",;\t| ")
    if text.unquote(line) in labels:
        return [text.unquote(line)]
    for separator in "\t;|,":
        if separator in line:
            cells = [cell for cell in text.cells(line, separator) if cell]
            if len(cells) > 1 and not (separator == "," and re.fullmatch(r".*\.\w+\s+\S+", cells[-1])):
                return [text.unquote(separator.join(cells[:-1])), text.unquote(cells[-1])]
    if (match := _AFTER_A_FILE.fullmatch(line)) and text.unquote(match[2]) in labels:
        return [text.unquote(part) for part in match.groups()]
    return [text.unquote(part) for part in line.rsplit(None, 1)]


def _one_hot(lines: text.Lines, path: str, labels: Labels) -> Listing | None:
    """Read a table with a column for each class, as Roboflow's _classes.csv is."""
    if not (table := text.table(lines, text.FILE_COLUMNS)) or table.column(_CLASS) is not None:
        return None
    file = table.column(text.FILE_COLUMNS) or 0
    columns = [column for column, name in enumerate(table.head) if name and column != file]
    marks = [{column: text.integer(row[column] or "0") for column in columns} for _, row in table.rows]
    named = all(table.head[column] in labels for column in columns)
    if len(columns) < 2 or not marks or not (named or all(set(mark.values()) <= {0, 1} for mark in marks)):
        return None
    entries = {}
    for (number, row), mark in zip(table.rows, marks):
        if len(marked := [column for column in columns if mark[column] != 0]) != 1 or mark[marked[0]] != 1:
            raise BadLine(path, number, f"{row[file]} has no class, or several. Mark exactly one.")
        entries[row[file]] = labels.index(table.head[marked[0]], path) if labels else columns.index(marked[0])
    if labels:
        return Listing(path, entries)
    return Listing(path, entries, implied=len(columns), notes=(NumberedInOrder([table.head[c] for c in columns[:4]]),))


def _file_and_class(lines: text.Lines, path: str) -> text.Lines:
    """Drop a table's further columns. pandas numbers the rows in the first, under "index" or under nothing."""
    table = text.table(lines, text.FILE_COLUMNS)
    if not table or not table.rows or not any(table.head[2:]):
        return text.two_columns(lines, text.FILE_COLUMNS, _CLASS)
    file = table.column(text.FILE_COLUMNS) or 0
    if text.as_heading(table.head[0]) == "index":
        table = table._replace(head=["", *table.head[1:]])
    others = [column for column, name in enumerate(table.head) if name and column != file]
    if (column := others[0] if len(others) == 1 else table.column(_CLASS)) is None:
        raise BadLine(
            path,
            table.rows[0][0] - 1,
            f"none of the columns {', '.join(filter(None, table.head))[:60]} is known to be the class. Name it "
            '"label", or give each class a column of 0 and 1.',
        )
    return [(number, f"{row[file]}\t{row[column]}") for number, row in table.rows]


def from_pairs(rows: list[tuple[int, str, str]], path: str, labels: Labels) -> Listing:
    """Each row has its line, its sample and its class. A number is an index, unless the classes are named so."""
    words = {word for _, _, word in rows}
    named = all(word in labels for word in words) and any(text.integer(word) not in labels.names for word in words)
    entries: dict[str, int] = {}
    for number, name, word in rows:
        index = None if named else text.integer(word)
        if index is None and not labels:
            raise BadLine(
                path,
                number,
                f'"{word[:60]}" is not a class index. Correct it, or list the names of the classes in a labels file.',
            )
        if index is None:
            index = labels.index(word, f"{path}:{number}" if number else path)
        if entries.setdefault(name.replace("\\", "/").removeprefix("./"), index) != index:
            raise BadLine(path, number, f"{name} has two different classes. Keep one.")
    if not entries:
        raise BadAnnotation(f'{path} has no line of the form "<file> <class index>".')
    return Listing(path, entries)


def parse(content: str, path: str, labels: Labels) -> Listing:
    """Read lines of `<file> <class>`, the class by index or by name. A class alone is for the sample at its place."""
    lines = text.sample_lines(content)
    if one_hot := _one_hot(lines, path, labels):
        return one_hot
    rows: list[tuple[int, str, str]] = []
    alone = False
    for number, line in _file_and_class(lines, path):
        *names, word = _fields(line, labels)
        is_header = not rows and text.as_heading(word) in _CLASS and text.as_heading(line) != text.as_heading(word)
        if (text.integer(word) is None and word not in labels) or (is_header and "." not in line):
            if line.startswith("#"):
                continue
            if not rows and not re.search(rf"\.\w{{3,4}}$|{_SUFFIX}", (names or [word])[0]):
                continue  # A header or a title. A first row with a mistake in it leaves a sample without a class.
        if not names and word not in labels and (re.search(_SUFFIX, word) or (rows and not alone)):
            raise BadLine(path, number, f"{word[:60]} has no class, or several. Mark exactly one.")
        alone |= not names
        rows.append((number, names[0] if names else str(len(rows)), word))
    return from_pairs(rows, path, labels)._replace(in_order=alone)


def read(path: str, labels: Labels) -> Listing:
    return parse(text.read_text(path, KEY), path, labels)


def from_folders(files: list[str], labels: Labels) -> Listing:
    folders = {name: text.composed(name.partition("/")[0]) for name in files if "/" in name}
    names, path = sorted(set(folders.values())), "The annotation's folder"
    numbers = all(name.isdecimal() for name in names) and not all(name in labels for name in names)
    if labels or numbers:
        indices = {name: int(name) if numbers else labels.index(name, path) for name in names}
        return Listing(path, {file: indices[name] for file, name in folders.items()})
    indices = {name: index for index, name in enumerate(names)}
    entries = {file: indices[name] for file, name in folders.items()}
    return Listing(path, entries, implied=len(names), notes=(NumberedInOrder(names[:4]),))
