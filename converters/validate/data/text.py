"""Reads lines and tables, however an editor or a spreadsheet saved them."""

from __future__ import annotations

import csv
import os
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from ...base.encoding import decoded
from ...base.failures import NOT_TEXT
from ...contracts import Failure

Lines = list[tuple[int, str]]
"""Each line comes with its number."""

FILE_COLUMNS = ("file", "filename", "file_name", "image", "image_id", "image_name", "path", "img", "name")
_INTEGER = re.compile(r"\+?[0-9]{1,9}(?:[.,]0*|(?:[.,][0-9]*)?[eE]\+0[0-8])?")
_NO_CONTENT = re.compile(r'"?sep=.?"?|```\w*')
_TOTALS = re.compile(r"""(?i)["']?((grand )?totals?|sum|summe|gesamt|totaa?le?):?["']?[\s,;|][-+.,;|"\s0-9]*""")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
"""Between commas, "1,200" may be 1200 or 1.2. It keeps its quotes, so that it is refused where a number is needed."""
_TITLE_ROWS = 5

csv.field_size_limit(1 << 30)  # A file of the wrong kind may be one long line, and is refused for what it is.


def read_text(path: str, key: str) -> str:
    if (text := decoded(Path(path).read_bytes())) is None:
        raise Failure(f"{path} {NOT_TEXT}", key)
    return composed(text)


def read_json(path: str, key: str) -> str:
    """Return the text of a JSON file, which its standard has in UTF-8."""
    try:
        return composed(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise Failure(f"{path} is not UTF-8 text, as JSON must be. Save it as UTF-8.", key) from None


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def folded(name: str) -> str:
    """Return what is left of a name when its letter case and the width of its letters do not count."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and pasted text has spaces that do not break."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def all_lines(text: str) -> Lines:
    """Return the lines, without Excel's `sep=` line and the fences of text that was pasted from Markdown."""
    split = enumerate(re.split(r"\r\n?|\n", text), 1)
    stripped = ((number, line.strip().strip("\ufeff\u200b\x1a")) for number, line in split)
    return [(number, line) for number, line in stripped if not _NO_CONTENT.fullmatch(line)]


def is_blank(line: str) -> bool:
    return not line.strip(',;\t "|')


def lines(text: str) -> Lines:
    return [(number, line) for number, line in all_lines(text) if not is_blank(line)]


def sample_lines(text: str) -> Lines:
    """Return the lines of a table of samples, without a spreadsheet's last row of totals."""
    rows = lines(text)
    return rows[:-1] if len(rows) > 1 and _TOTALS.fullmatch(rows[-1][1]) else rows


def integer(word: str) -> int | None:
    """Return the whole number, also as a spreadsheet or numpy.savetxt writes it: 3, 3.0 or 3.00e+00."""
    word = unicodedata.normalize("NFKC", word)
    return int(value) if _INTEGER.fullmatch(word) and (value := number(word)).is_integer() else None


def number(word: str) -> float:
    """Return the number in a cell that was split already, so that a comma in it is a decimal one."""
    return float(unicodedata.normalize("NFKC", word).replace(",", ".").replace("\u2212", "-"))


def unquote(text: str) -> str:
    text = text.strip(" \t,;")
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1].replace(text[0] * 2, text[0]).strip() if quoted else text


def cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    values = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    return [f'"{cell}"' if separator == "," and _THOUSANDS.fullmatch(cell) else cell for cell in values]


def as_heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", unquote(cell).lower())


class Table(NamedTuple):
    head: list[str]
    """The header's cells, as they are written."""
    rows: list[tuple[int, list[str]]]
    """The rows with their numbers. Each is at least as long as the head."""

    def column(self, words: tuple[str, ...]) -> int | None:
        head = [as_heading(cell) for cell in self.head]
        return next((head.index(word) for word in words if word in head), None)


def table(numbered: Lines, *needed: tuple[str, ...]) -> Table | None:
    """Return a table if a header, perhaps below a title, has a column of its own for each choice of words."""
    for place, (_, line) in enumerate(numbered[:_TITLE_ROWS]):
        for separator in "\t;,|":
            head = cells(line, separator)
            columns = {Table(head, []).column(words) for words in needed}
            if len(head) > 1 and None not in columns and len(columns) == len(needed):
                rows = ((number, cells(row, separator)) for number, row in numbered[place + 1 :] if row != line)
                return Table(head, [(number, row + [""] * (len(head) - len(row))) for number, row in rows])
    return None


def two_columns(numbered: Lines, first: tuple[str, ...], second: tuple[str, ...]) -> Lines:
    """Return lines of just these two columns, if a header shows further ones, or the two in the other order."""
    if not (whole := table(numbered, first, second)):
        return numbered
    columns = [whole.column(first) or 0, whole.column(second) or 0]
    if columns == [0, 1] and not any(whole.head[2:]):
        return numbered
    return [(number, "\t".join(row[column] for column in columns)) for number, row in whole.rows]
