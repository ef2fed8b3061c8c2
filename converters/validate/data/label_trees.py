"""Reads labels in JSON, YAML, a Python literal, or a label map of TensorFlow's."""

from __future__ import annotations

import ast
import functools
import json
from typing import Any

from ...base import prototxt
from ...base.failures import BrokenPrototxt
from . import text
from .failures import BadLabels, LabelsStructure, LabelsSyntax
from .label_lines import MAX_CLASSES

_HOLDERS = ("names", "id2label", "labels", "classes", "class_names", "categories", "label2id", "mappings")


def _once(pairs: list[tuple[Any, Any]], path: str) -> dict[Any, Any]:
    table: dict[Any, Any] = {}
    for key, value in pairs:
        if table.setdefault(key, value) != value:
            raise BadLabels(f'{path} has "{key}" twice. Keep one.')
    return table


def load_json(content: str, path: str) -> Any:
    try:
        return json.loads(content, object_pairs_hook=lambda pairs: _once(pairs, path))
    except (ValueError, RecursionError) as error:
        problem = LabelsSyntax(path, str(error))
    if path.lower().endswith(".json"):
        raise problem
    try:
        return ast.literal_eval(content.strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise problem from None


def load_yaml(content: str, path: str) -> Any:
    """Return the tree with every scalar as text, as a class may be named `no` or `007`."""
    import yaml

    @functools.cache  # An alias is built once, however often it is used.
    def plain(node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return _once([(str(key.value), plain(value)) for key, value in node.value], path)
        return [plain(item) for item in node.value] if isinstance(node, yaml.SequenceNode) else node and node.value

    try:
        return plain(yaml.compose(content, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        detail = f"{vars(error)['problem']}: line {mark.line + 1}" if mark else str(error).partition("\n")[0]
        raise LabelsSyntax(path, detail) from None


def load_label_map(path: str) -> list[dict[str, Any]]:
    try:
        items = prototxt.values(prototxt.load(path), "item")
    except BrokenPrototxt:
        raise LabelsSyntax(path, "a brace or a value is missing") from None
    return [{key: prototxt.value(item, key) for key, _ in item} for item in items if isinstance(item, list)]


def _index(value: Any) -> int | None:
    return text.integer(str(value).strip())


def _name(value: Any, path: str) -> str:
    if isinstance(value, dict):
        value = next((value[key] for key in ("display_name", "name", "label") if key in value), None)
    if isinstance(value, (list, tuple)) and len(value) == 2 and all(isinstance(part, str) for part in value):
        value = " ".join(value) if value[0][:1] == "n" and value[0][1:].isdigit() else value[1]  # Keras's for ImageNet.
    if not isinstance(value, (str, int)):
        raise LabelsStructure(path)
    return text.composed(str(value)).strip()


def _pairs(tree: Any, path: str) -> list[tuple[Any, Any]]:
    if isinstance(tree, (list, tuple)):
        # Caffe's label maps have `label` where TensorFlow's have `id`.
        records = [item for item in tree if isinstance(item, dict)]
        keys = (key for key in ("id", "index", "label") if any(_index(item.get(key)) is not None for item in records))
        key = next(keys, None)
        return [(item.get(key), item) for item in records] if key else list(enumerate(tree))
    if not isinstance(tree, dict):
        raise LabelsStructure(path)
    keys_, values = ([_index(part) for part in side] for side in (tree, tree.values()))
    turned = [(index, name) for name, index in tree.items()]
    if None in keys_ or None in values or keys_ == values:
        return turned if None in keys_ else list(tree.items())
    by_key, by_value = (set(side) == set(range(len(tree))) for side in (keys_, values))
    if by_key == by_value:
        raise BadLabels(
            f"{path} has numbers on both sides, so either may be the index. Write a list of the names, in order."
        )
    return list(tree.items()) if by_key else turned


def parse(tree: Any, path: str) -> dict[int, str]:
    count = tree.get("nc") if isinstance(tree, dict) else None
    while isinstance(tree, dict) and (held := [key for key in _HOLDERS if isinstance(tree.get(key), (list, dict))]):
        tree = tree[held[0]]
    pairs = [(_index(index), name) for index, name in _pairs(tree, path)]
    if any(index is None or index > MAX_CLASSES for index, _ in pairs):
        raise LabelsStructure(path)
    labels = _once([(index, _name(name, path)) for index, name in pairs], path)
    if nameless := [index for index, name in labels.items() if not name and path.lower().endswith((".yaml", ".yml"))]:
        raise BadLabels(f"{path} gives class {nameless[0]} no name. Write one.")
    if count is not None and _index(count) != len(labels):
        raise BadLabels(f"{path} contradicts itself: nc is {count}, and there are {len(labels)} names. Correct either.")
    return labels
