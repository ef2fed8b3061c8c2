"""Every note has words, also after it was stored."""

import importlib
import json
from pathlib import Path

import pytest

import converters
from converters.contracts import Note

pytestmark = pytest.mark.tier("quick")

ROOT = Path(converters.__file__).parent
MODULES = [
    importlib.import_module(".".join(path.relative_to(ROOT.parent).with_suffix("").parts))
    for path in sorted(ROOT.rglob("failures.py"))
]
NOTES = [
    kind
    for module in MODULES
    for name, kind in vars(module).items()
    if isinstance(kind, type) and Note in kind.__mro__[1:] and kind.__module__ == module.__name__ and name[0] != "_"
]
EXAMPLES = {"int": 2, "float": 0.5, "bool": True, "str": "name"}


def example(annotation):
    annotation = annotation.removesuffix(" | None")
    return [example(annotation[5:-1])] if annotation.startswith("list[") else EXAMPLES[annotation]


@pytest.mark.parametrize("kind", NOTES, ids=lambda kind: kind.__name__)
def test_a_stored_note_has_words(kind):
    annotations = {name: hint for base in kind.__mro__ for name, hint in vars(base).get("__annotations__", {}).items()}
    told = kind(*(example(annotations[name]) for name in kind._fields)).told()
    words = str(Note.heard(json.loads(json.dumps(told))))
    assert kind.__str__ is not object.__str__ and " " in words and "{" not in words
