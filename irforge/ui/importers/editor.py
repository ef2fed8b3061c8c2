"""Appends entries to a manifest, and sets keys in them. All else, comments included, stays byte for byte."""

import codecs
import functools
import itertools
import json
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from irforge.base.errors import ConfigError
from irforge.base.files import published, write_atomically
from irforge.rules.catalogue import CATALOGUE
from irforge.rules.products import Remedy
from irforge.run.mending.sketch import Sketch, with_keys
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import name_problem
from irforge.spec.manifest.text import parse_toml, read_text, read_yaml
from irforge.spec.settings import Settings

_NESTED = ("irs", "validate", "accuracy_checker")
"""The tables that get a header of their own."""


@dataclass
class Draft:
    name: str
    table: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """The comments to write above the entry."""
    comments: dict[str, str] = field(default_factory=dict)
    """The comments to write above some of its keys."""
    obstacle: str | None = None
    """Why there can be no entry."""

    whole: bool = True
    """Whether nothing was left out that could change a result."""

    def apply(self, remedy: Remedy) -> None:
        self.table = {key: value for key, value in self.table.items() if key not in remedy.keys} | remedy.keys
        self.comments[next(iter(remedy.keys))] = remedy.comment

    def left_out(self, key: str, why: str = "irforge has no equivalent") -> None:
        self.whole = False
        self.remarks.append(f"not carried over: {key}: {why}")


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({str(key): _inline(item) for key, item in value.items() if item is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline(item) for item in value)
        return array
    return value


def _comment(text: str) -> list[str]:
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in text.split("\n"))
    return [f"# {part}" for line in printable for part in textwrap.wrap(line, 116, subsequent_indent="  ")]


def _table(header: str, table: dict[str, Any], comments: Mapping[str, str] = {}) -> list[str]:
    present = {key: value for key, value in table.items() if value not in (None, [], {})}
    lines = [
        line
        for key, value in present.items()
        if key not in _NESTED
        for line in (*_comment(comments.get(key, "")), f"{key} = {tomlkit.item(_inline(value)).as_string()}")
    ]
    nested = [line for key in _NESTED if key in present for line in _table(f"{header}.{key}", present[key])]
    return ([f"[{header}]", *lines, ""] if lines else []) + nested


def _assign(holder: Any, key: Any, value: Any) -> None:
    """Set a value piece by piece, so that the comments among the pieces stay."""
    old = holder[key]
    if isinstance(old, dict) and isinstance(value, dict) and old.keys() <= value.keys():
        for name in value:
            _assign(old, name, value[name]) if name in old else _add(old, name, value[name])
    elif isinstance(old, list) and isinstance(value, list) and len(old) <= len(value):
        for place, item in enumerate(value):
            _assign(old, place, item) if place < len(old) else old.append(_inline(item))
    elif old != value:
        holder[key] = _inline(value)


def _add(table: Any, key: str, value: Any) -> None:
    """Add a key above the comments at the table's end, which belong to what follows."""
    body = table.value.body if isinstance(table, tomlkit.items.Table) else []
    closing = [body.pop() for _ in list(itertools.takewhile(lambda pair: pair[0] is None, reversed(body)))]
    table[key] = _inline(value)
    body.extend(reversed(closing))


def _render(draft: Draft) -> str:
    header = f"models.{tomlkit.key(draft.name).as_string()}"
    return "\n".join(_comment("\n".join(draft.remarks)) + _table(header, draft.table, draft.comments))


def _stem(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", name).encode()[:90].decode(errors="ignore").strip(".-") or "model"


class Editor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._path = settings.manifest
        self.root = self._path.absolute().parent
        self._written: dict[bytes, dict[str, Any]] = {}
        """The file as `append` left it, parsed: a folder may hold hundreds of models."""
        self.yaml = functools.cache(read_yaml)
        if self._path.exists():
            Manifest(self._path, CATALOGUE)

    def relative(self, path: Path) -> str:
        """Return a path as the manifest should name it: relative, unless the two share no folder but the root."""
        absolute = os.path.abspath(path)
        near = os.path.commonpath([absolute, self.root]) != self.root.anchor
        return Path(os.path.relpath(absolute, self.root) if near else absolute).as_posix()

    def _bytes(self) -> bytes:
        return self._path.read_bytes() if self._path.exists() else b""

    def content(self, draft: Draft | None = None) -> dict[str, Any]:
        new = _render(draft) if draft else ""
        if known := self._written.get(self._bytes()):
            return known | {"models": known["models"] | parse_toml(new, self._path).get("models", {})}
        return parse_toml(f"{read_text(self._path) if self._path.exists() else ''}\n{new}", self._path)

    def has(self, draft: Draft) -> str | None:
        """Return the entry that an earlier import made of this draft, if it is unchanged."""
        table = parse_toml(_render(draft), self._path)["models"][draft.name]
        numbered = re.compile(rf"{re.escape(_stem(draft.name))}(-\d+)?")
        models = self.content().get("models", {})
        return next((name for name, other in models.items() if other == table and numbered.fullmatch(name)), None)

    def name(self, draft: Draft, *, exact: bool = False) -> None:
        """Make the draft's name a legal one that no model has yet."""
        taken = {name.casefold() for name in self.content().get("models", {})}
        if exact:
            if problem := name_problem(draft.name) or (draft.name.casefold() in taken and "it is taken. Pick another."):
                raise ConfigError(f'--name "{draft.name}": {problem}')
            return
        stem = _stem(draft.name)
        names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        draft.name = next(name for name in names if name.casefold() not in taken)

    def write_labels(self, labels: list[str], draft: Draft) -> str:
        """Write a labels file, and return its name. No file is overwritten."""
        content = json.dumps(labels, ensure_ascii=False, indent=0).encode() + b"\n"
        names = (f"labels/{draft.name}{f'-{number}' * (number > 1)}.json" for number in itertools.count(1))
        name = next(n for n in names if not (self.root / n).exists() or (self.root / n).read_bytes() == content)
        write_atomically(self.root / name, content)
        return name

    def copy(self, file: Path, name: str) -> Path:
        """Copy a file into the project. One that is there already is the user's, and stays."""
        if not (self.root / name).exists():
            write_atomically(self.root / name, file.read_bytes())
        return self.root / name

    def append(self, draft: Draft) -> str:
        """Append an entry and return its text. Nothing is written unless the manifest is valid with it."""
        content, old = self.content(draft), self._bytes()
        Manifest(self._path, CATALOGUE, content=content | {"models": {draft.name: content["models"][draft.name]}})
        newline, text = b"\r\n" if b"\r\n" in old else b"\n", _render(draft)
        gap = newline * (1 if old.endswith(b"\n") else 2) if old else b""
        new = old + gap + text.encode().replace(b"\n", newline)
        self._replace(new)
        self._written = {new: content}
        return text

    def _replace(self, new: bytes) -> None:
        with published(self._path.resolve()) as temporary:
            temporary.write_bytes(new)
            if self._path.exists():
                temporary.chmod(self._path.stat().st_mode)

    def sketch(self, draft: Draft) -> Sketch:
        settings = self.settings._replace(models=[draft.name], precisions=[], shard=None)
        return Sketch(settings, self.content(draft), ["models", draft.name])

    def change(self, path: list[str], remedy: Remedy) -> None:
        """Set keys in the table at this path. Nothing is written unless the file then says just that much more."""
        old, wanted = self._bytes(), with_keys(self.content(), path, remedy.keys)
        table = document = tomlkit.parse(read_text(self._path))
        for part in path:
            table = table.setdefault(part, tomlkit.table())
        for place, (key, value) in enumerate(remedy.keys.items()):
            _assign(table, key, value) if key in table else _add(table, key, value)
            trivia = getattr(table[key], "trivia", None)
            if trivia and not place and not isinstance(table, tomlkit.items.InlineTable):  # That has no room for one.
                trivia.indent = "".join(f"{trivia.indent}{line}\n" for line in _comment(remedy.comment)) + trivia.indent
        text = tomlkit.dumps(document)
        if parse_toml(text, self._path) != wanted:
            lines = "\n".join(_table(".".join(path), remedy.keys)[1:])
            raise ConfigError(
                f"{self._path} is laid out so that irforge cannot edit {path[-1]}. Add this to it:\n{lines}"
            )
        mark = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8)
        self._replace(mark + text.encode().replace(b"\n", b"\r\n" if b"\r\n" in old else b"\n"))
