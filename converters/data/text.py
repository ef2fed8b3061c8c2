"""Labels and class annotations, however an editor or a spreadsheet saved them. Needs only the standard library."""

from __future__ import annotations

import csv
import json
import re

from ..contracts import BadLine, NoClasses, NoLabels, NotUtf8

_INDEX = ("index", "idx", "class_id", "classid", "class_index", "id", "no", "#")
_NAME = ("name", "class_name", "label", "labels", "class")
_FILE = ("file", "filename", "file_name", "image", "path", "img", "name")
_CLASS = ("label", "class", "class_id", "class_index", "target", "category", "index")
_INTEGER = re.compile(r"\+?([0-9]{1,9})(?:[.,]0*)?")
_MAX_CLASSES = 1_000_000


def read_text(path: str, key: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        if "\0" not in text:
            return text
    except UnicodeDecodeError:
        pass
    raise NotUtf8(path, key)


def _lines(text: str) -> list[tuple[int, str]]:
    """Numbered lines, without those that hold only separators, and without Excel's `sep=` line."""
    lines = ((number, line.replace("\xa0", " ").strip()) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1))
    return [(number, line) for number, line in lines if line.strip(',;\t "|\x1a') and not re.fullmatch("sep=.?", line)]


def _by_header(lines: list[tuple[int, str]], first: tuple[str, ...], second: tuple[str, ...]) -> list[tuple[int, str]]:
    """A table whose header shows further columns, or the two in the other order, as lines of just those two."""
    for place, separator in ((place, separator) for place in range(min(5, len(lines))) for separator in "\t;,"):
        head = [
            cell.strip().lower().replace(" ", "_") for cell in next(csv.reader([lines[place][1]], delimiter=separator))
        ]
        columns = [next((head.index(word) for word in words if word in head), None) for words in (first, second)]
        if columns[0] is not None and columns[1] not in (None, columns[0]) and (columns != [0, 1] or any(head[2:])):
            rows = ((number, next(csv.reader([line], delimiter=separator))) for number, line in lines[place + 1 :])
            return [
                (number, "\t".join((row + [""] * len(head))[column or 0] for column in columns)) for number, row in rows
            ]
    return lines


def _unquote(text: str) -> str:
    text = text.strip(" \t,;")
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1].replace(text[0] * 2, text[0]).strip() if quoted else text


def _json_labels(text: str) -> dict[int, str] | None:
    try:
        value = json.loads(text)
        pairs = enumerate(value) if isinstance(value, list) else value.items()
        return {int(index): str(name[-1] if isinstance(name, list) else name) for index, name in pairs}
    except (ValueError, AttributeError, IndexError, RecursionError):
        return None


def parse_labels(text: str, path: str) -> dict[int, str]:
    """Lines of `name`, `index,name` or `n01440764 name`; or a JSON list or table."""
    if labels := _json_labels(text):
        return labels
    lines = _by_header(_lines(text), _INDEX, _NAME)
    matches = [
        re.fullmatch(r"""\{?["']?([0-9]{1,9})(?:\.0+)?["']?\s*[,;:|\s]\s*(.*?[^\s,;}].*?)\}?""", line)
        for _, line in lines
    ]
    first = next((index for index, match in enumerate(matches) if match), len(lines))
    header = first and set(re.split(r"[\s,;|\"]+", lines[first - 1][1].lower())) & {*_INDEX, *_NAME}
    numbered = [match for match in matches[first:] if match]
    if numbered and (not first or header) and len(numbered) == len(lines) - first:
        labels = {}
        for (number, _), match in zip(lines[first:], numbered):
            if int(match[1]) in labels or int(match[1]) > _MAX_CLASSES:
                raise BadLine(path, number, "repeated index", match[1])
            labels[int(match[1])] = _unquote(match[2])
        return labels
    if len(numbered) > max(1, len(lines) / 2):
        number, line = next(line for line, match in zip(lines, matches) if not match)
        raise BadLine(path, number, "no index", line[:60])
    return {index: _unquote(re.sub(r"^n[0-9]{8}[\s,;]+", "", line)) for index, (_, line) in enumerate(lines)}


def read_labels(path: str) -> dict[int, str]:
    if not (labels := parse_labels(read_text(path, "labels"), path)):
        raise NoLabels(path)
    return labels


def _fields(line: str) -> list[str]:
    """The file and the class. A file's name may hold spaces and commas, so the last separator counts."""
    line = line.rstrip(",;\t| ")
    for separator in "\t;|,":
        if separator in line:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            cells = [cell for cell in cells if cell]
            if len(cells) > 1 and not (separator == "," and re.fullmatch(r".*\.\w+\s+\S+", cells[-1])):
                return [_unquote(separator.join(cells[:-1])), _unquote(cells[-1])]
    return [_unquote(part) for part in line.rsplit(None, 1)]


def parse_classes(text: str, path: str, labels: dict[int, str]) -> dict[str, int]:
    """Lines of `<file> <class>`, the class by index or by name. A class alone is for the sample at its place."""
    by_name = {name: index for index, name in labels.items()}
    classes: dict[str, int] = {}
    for number, line in _by_header(_lines(text), _FILE, _CLASS):
        *names, word = _fields(line)
        match = _INTEGER.fullmatch(word)
        index = int(match[1]) if match else by_name.get(word)
        if index is None:
            is_data = re.search(r"\.\w{3,4}$", (names or [word])[0]) and not line.startswith("#")
            if line.startswith("#") or not (classes or is_data):
                continue  # A title or a header.
            raise BadLine(path, number, "unknown class", word[:60])
        name = names[0].replace("\\", "/").removeprefix("./") if names else str(len(classes))
        if classes.setdefault(name, index) != index:
            raise BadLine(path, number, "two classes", name)
    if not classes:
        raise NoClasses(path)
    return classes
