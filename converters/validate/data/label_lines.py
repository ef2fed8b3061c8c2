"""Reads labels that are written one on each line, or as a table."""

from __future__ import annotations

import re

from . import text
from .failures import BadLabels, BlankLabel, SeveralColumns
from .text import Lines

MAX_CLASSES = 1_000_000
_INDEX = ("index", "idx", "class_id", "classid", "class_index", "label_id", "id", "no", "#")
_NAME = ("display_name", "name", "class_name", "classname", "label_name", "label", "class", "category")
_HEADERS = (*_NAME, "names", "labels", "classes", "class_names", "categories")
_INDEX_FIRST = re.compile(r"""["']?(?P<index>[0-9]{1,9})(?:\.0+)?["']?(?P<gap>\s*[,;:|\s]\s*)(?P<name>.*?[^\s,;].*)""")
_INDEX_LAST = re.compile(r"""(?P<name>.*?[^\s,;:|=])\s*[,;:|=\s]\s*["']?(?P<index>[0-9]{1,9})["']?[,;]*""")


def _is_header(line: str) -> bool:
    return bool({text.as_heading(cell) for cell in re.split(r'[\s,;|"]+', line)} & {*_INDEX, *_HEADERS})


def _columns(line: str) -> int:
    return max(len(list(filter(None, text.cells(line, separator)))) for separator in "\t;,")


def _mostly_repeat(matches: list[re.Match[str]]) -> bool:
    """Tell whether it is the number that tells the names apart, as in "20 km/h" and "class 3"."""
    return len({match["name"] for match in matches}) <= len(matches) / 2


def _numbered(rows: list[tuple[int, re.Match[str]]], path: str) -> dict[int, str]:
    labels = {}
    for number, match in rows:
        if int(match["index"]) in labels or int(match["index"]) > MAX_CLASSES:
            raise BadLabels(f"{path}:{number}: class {match['index']} is listed twice, or is too large. Correct it.")
        labels[int(match["index"])] = text.unquote(match["name"])
    return labels


def _index_first(lines: Lines, path: str) -> dict[int, str] | None:
    rows = [(number, match) for number, line in lines if (match := _INDEX_FIRST.fullmatch(line))]
    if not rows:
        return None
    matches, above = [match for _, match in rows], [line for number, line in lines if number < rows[0][0]]
    # Whatever its words, a line is a header if it has the rows' columns, or if no index is left for it.
    separator, lowest = matches[0]["gap"].strip(" "), min(int(match["index"]) for match in matches)
    headed = bool(above) and (_is_header(above[-1]) or (len(rows) > 1 and lowest == 0 and not _mostly_repeat(matches)))
    headed = headed or bool(above and separator and _columns(above[-1]) > 1)
    every = len(rows) == len(lines) - len(above) and (headed or not above)
    if not headed and all(match["gap"].strip(" ") == "" for match in matches):
        from_the_start = lowest <= 1
        if _mostly_repeat(matches) or not (from_the_start or every):
            return None
        if not from_the_start:
            raise BadLabels(
                f'{path}:{rows[0][0]}: the number in "{matches[0][0][:60]}" may be an index, or a part of the name. '
                'Start each line with its index and a comma, as in "0,name".'
            )
    if every:
        return _numbered(rows, path)
    if len(rows) > max(1, len(lines) / 2):
        number, line = next(row for row in lines[len(above) * headed :] if not _INDEX_FIRST.fullmatch(row[1]))
        raise BadLabels(f'{path}:{number}: "{line[:60]}" has no class index, but other lines do. Add or remove it.')
    return None


def _index_last(lines: Lines, path: str) -> dict[int, str] | None:
    """Read lines that end in their index, as Kaldi's tables of symbols do."""
    headed = (_is_header(lines[0][1]) or _columns(lines[0][1]) > 1) and not _INDEX_LAST.fullmatch(lines[0][1])
    lines = lines[headed:]
    rows = [(number, match) for number, line in lines if (match := _INDEX_LAST.fullmatch(line))]
    matches = [match for _, match in rows]
    if len(rows) < max(len(lines), 2) or _mostly_repeat(matches) or min(int(match["index"]) for match in matches) > 1:
        return None
    if headed and len({match["index"] for match in matches}) < len(matches):
        return None  # The column holds some other number.
    return _numbered(rows, path)


def _check_quotes(lines: Lines, path: str) -> None:
    if unclosed := [row for row in lines if row[1].count('"') % 2]:
        raise BadLabels(
            f"{path}:{unclosed[0][0]}: the quote in {unclosed[0][1][:60]} is not closed on its line. Write each "
            "name on one line."
        )


def _in_order(lines: Lines, path: str) -> list[str]:
    """Only its place gives a name its index, so whatever might take a place is refused."""
    kept = [(number, line) for number, line in lines if len(line) == 1 or not text.is_blank(line)]
    places = {number: place for place, (number, _) in enumerate(lines)}
    double_spaced = len(kept) > 2 and all(places[number] == 2 * index for index, (number, _) in enumerate(kept))
    for index, (number, _) in enumerate(kept):
        if places[number] != index and not double_spaced:
            raise BlankLabel(path, lines[index][0])
    is_table = path.lower().endswith((".csv", ".tsv"))
    if is_table and kept and text.as_heading(kept[0][1]) in (*_HEADERS, "index", "id"):
        kept = kept[1:]
    elif len(kept) > 1:
        for number, line in kept[: 2 if is_table else 1]:  # A table may have a title.
            if text.as_heading(line) in _HEADERS:
                raise BadLabels(
                    f'{path}:{number}: "{line}" may be a header or a class. Remove it, or start each line with its '
                    'index, as in "0,name".'
                )
    if is_table:
        _check_quotes(kept, path)
    for number, line in kept if is_table or len(kept) == 1 else ():
        if _columns(line) > 1 and not re.match(r"n[0-9]{8}\b", line):
            if len(kept) > 1:
                raise SeveralColumns(path, number, line[:60])
            raise BadLabels(
                f'{path}:{number}: "{line[:60]}" may be one name or several. Write one on each line, and quote a '
                "name that has a comma."
            )
    return [line if len(line) == 1 else text.unquote(line) for _, line in kept]


def parse(content: str, path: str) -> dict[int, str]:
    every = [(number, line) for number, line in text.all_lines(content) if not re.match(r"# +\S", line)]
    if not (lines := [(number, line) for number, line in every if not text.is_blank(line)]):
        return {}
    lines = text.two_columns(lines, _INDEX, _NAME)
    if labels := _index_first(lines, path) or (lines and _index_last(lines, path)):
        for number, line in lines[: len(lines) - len(labels)][-1:]:  # Each name would hold the further columns.
            if _columns(line) > 2:
                raise SeveralColumns(path, number, line[:60])
        return labels
    if whole := text.table(lines, _NAME):
        _check_quotes(lines, path)
        column = whole.column(_NAME) or 0
        every = [(number, row[column]) for number, row in whole.rows]
        if blank := [number for number, name in every if not name]:
            raise BlankLabel(path, blank[0])
        return {index: name for index, (_, name) in enumerate(every)}
    return dict(enumerate(_in_order(every, path)))
