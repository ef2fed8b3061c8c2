"""Lines and tables, however an editor or a spreadsheet saved them. Needs only the standard library."""

from __future__ import annotations

import csv
import re
import unicodedata
from typing import NamedTuple

from ..contracts import NotUtf8

Lines = list[tuple[int, str]]
"""Each with its number."""

FILE_COLUMNS = ("file", "filename", "file_name", "image", "image_id", "image_name", "path", "img", "name")
_INTEGER = re.compile(r"\+?([0-9]{1,9})(?:[.,]0*)?")
_TITLE_ROWS = 5

csv.field_size_limit(1 << 30)  # A file of the wrong kind may be one long line, and is refused for what it is.


def read_text(path: str, key: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        if "\0" not in text:
            return composed(text)
    except UnicodeDecodeError:
        pass
    raise NotUtf8(path, key)


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and pasted text has spaces that do not break."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def all_lines(text: str) -> Lines:
    """Without Excel's `sep=` line."""
    split = enumerate(re.split(r"\r\n?|\n", text), 1)
    found = ((number, line.strip().strip("\ufeff\u200b\x1a")) for number, line in split)
    return [(number, line) for number, line in found if not re.fullmatch('"?sep=.?"?', line)]


def is_blank(line: str) -> bool:
    return not line.strip(',;\t "|')


def lines(text: str) -> Lines:
    return [(number, line) for number, line in all_lines(text) if not is_blank(line)]


def integer(word: str) -> int | None:
    return int(match[1]) if (match := _INTEGER.fullmatch(word)) else None


def number(word: str) -> float:
    """Of a cell that was split already, so that a comma in it is a decimal one."""
    return float(word.replace(",", ".").replace("\u2212", "-"))


def unquote(text: str) -> str:
    text = text.strip(" \t,;")
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1].replace(text[0] * 2, text[0]).strip() if quoted else text


def cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def as_heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", unquote(cell).lower())


class Table(NamedTuple):
    head: list[str]
    """As it is written."""
    rows: list[tuple[int, list[str]]]
    """At least as long as the head."""

    def column(self, words: tuple[str, ...]) -> int | None:
        head = [as_heading(cell) for cell in self.head]
        return next((head.index(word) for word in words if word in head), None)


def table(found: Lines, *needed: tuple[str, ...]) -> Table | None:
    """If a header, perhaps below a title, has a column of its own for each of these choices of words."""
    for place, (_, line) in enumerate(found[:_TITLE_ROWS]):
        for separator in "\t;,|":
            head = cells(line, separator)
            columns = {Table(head, []).column(words) for words in needed}
            if len(head) > 1 and None not in columns and len(columns) == len(needed):
                rows = ((number, cells(row, separator)) for number, row in found[place + 1 :] if row != line)
                return Table(head, [(number, row + [""] * (len(head) - len(row))) for number, row in rows])
    return None


def two_columns(found: Lines, first: tuple[str, ...], second: tuple[str, ...]) -> Lines:
    """A table whose header shows further columns, or the two in the other order, as lines of just those two."""
    if not (whole := table(found, first, second)):
        return found
    columns = [whole.column(first) or 0, whole.column(second) or 0]
    if columns == [0, 1] and not any(whole.head[2:]):
        return found
    return [(number, "\t".join(row[column] for column in columns)) for number, row in whole.rows]
