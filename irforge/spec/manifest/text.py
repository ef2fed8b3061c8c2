"""Reads TOML and YAML within stated limits, and finds the line of a key."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irforge.base.errors import ConfigError

MAX_BYTES = 8 << 20
MAX_DEPTH = 32
MAX_YAML_NODES = 500_000
NOT_TEXT = "is not text in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252. Save it as UTF-8."

KeyPath = Sequence[str | int]

_KEY = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*{_KEY}[ \t]*){{{MAX_DEPTH}}}")


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(raw) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB. Split it.")
    return raw


def read_text(path: Path) -> str:
    """Return the text of a TOML file, which its standard has in UTF-8."""
    try:
        return _read(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _too_deep(where: object) -> ConfigError:
    return ConfigError(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def check_depth(value: Any, where: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [child for group in children for child in group if isinstance(child, dict | list)]):
            return
    raise _too_deep(where)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise _too_deep(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        match = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(match[1]) - 1][:200] if match else ""
        advice = "Correct it"
        if "\\" in line:
            advice = "Write Windows paths with / or in 'single quotes'"
        elif set(line) & set("\u201c\u201d\u2018\u2019\u00a0"):
            advice = "Use straight quotes and plain spaces"
        place = f"{path}:{match[1]}" if match else path
        raise ConfigError(f"{place}: this is not valid TOML: {error}. {advice}.\n    {line}".rstrip()) from None


def read_yaml(path: Path, *, typed: bool = True) -> Any:
    """Return a YAML file's content. Without `typed`, every scalar stays as it was written, so YES is not True."""
    import yaml

    from irforge.converters.base.encoding import decoded

    if (text := decoded(_read(path))) is None:
        raise ConfigError(f"{path} {NOT_TEXT}")
    text = re.sub(r"(?<=:)\xa0", " ", text)  # Text that was pasted from a web page has these.
    try:
        _check_yaml_size(text, path)
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader) if typed else yaml.BaseLoader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise ConfigError(f"{place}: this is not valid YAML: {cause}. Correct it, and indent with spaces.") from None


def _check_yaml_size(text: str, path: Path) -> None:
    """Count nodes as if every alias were written out, without building any."""
    import yaml

    total = 0
    anchors: dict[str | None, int] = {}
    unfinished: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            anchors[event.anchor] = MAX_YAML_NODES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = unfinished.pop()
            anchors[anchor] = total - start
        total += anchors.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(unfinished) > MAX_DEPTH:
            raise _too_deep(path)
        if total > MAX_YAML_NODES:
            raise ConfigError(f"{path} passes the limit of {MAX_YAML_NODES:,} values once its aliases are expanded.")


class Lines:
    """An index of a TOML text's tables, for error messages."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._tables: dict[tuple[str, ...], list[int]] = {(): []}
        current = self._tables[()]
        for number, line in enumerate(self._lines, 1):
            if header := re.match(rf"\s*\[\[?\s*({_KEY}(?:\s*\.\s*{_KEY})*)\s*\]\]?\s*(#|$)", line):
                name = tuple(part.strip("\"'") for part in re.findall(_KEY, header[1]))
                current = self._tables.setdefault(name, [])
            current.append(number)

    def find(self, path: KeyPath) -> tuple[int, int] | None:
        """Return the line nearest to a key, and how many parts of the key were found."""
        keys = [part for part in path if isinstance(part, str)]
        depth = next(depth for depth in range(len(keys), -1, -1) if tuple(keys[:depth]) in self._tables)
        numbers = self._tables[tuple(keys[:depth])]
        for key in keys[depth:]:
            assignment = re.compile(rf"""(?<![\w])-*{re.escape(key)}["']?\s*[=.,\]]""")
            start = next((i for i, n in enumerate(numbers) if assignment.search(self._code(n))), None)
            if start is None:
                break
            numbers, depth = numbers[start:], depth + 1
        return (numbers[0], depth) if depth and numbers else None

    def _code(self, number: int) -> str:
        return f" {self.text(number)}".partition(" #")[0]

    def text(self, number: int) -> str:
        return self._lines[number - 1].strip()
