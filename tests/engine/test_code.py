"""What a key covers of a worker's code, and what it leaves out."""

import re
import subprocess
import sys

import pytest

from irforge.engine import code

pytestmark = pytest.mark.tier("quick")

SOURCE = """
from .contracts import LIMIT
from .failures import Odd, explain

def run(request):
    "Check the size."
    if request["size"] > LIMIT:  # It would not fit.
        raise Failure(f"{request['name']} is too large. Shrink it.", "size")
    if request["size"] < 0:
        raise Asked("in/data")
    from ..late import more
    return {"label": "two words", "notes": [Odd(1).told()]}
"""
FILES = {
    "__init__.py": "",
    "late.py": "import converters.deep\nmore = 1",
    "deep.py": "DEEP = 1",
    "other.py": "OTHER = 1",
    "one/__init__.py": "PACKAGE = 1",
    "one/action.py": SOURCE,
    "one/contracts.py": "LIMIT = 1",
    "one/failures.py": 'WORDS = "It is odd."\nclass Odd(Note):\n    count: int\n    def __str__(self):\n        return "odd"',
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    def of(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        forget()
        return code.code_digest(("one.action",))

    def forget():
        for cached in (code._modules, code._files, code._exists, code._read, code.code_digest):
            cached.cache_clear()

    monkeypatch.setattr(code, "CONVERTERS", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield of
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("one/contracts.py", "1", "2", True),
        ("one/__init__.py", "1", "2", True),
        ("late.py", "1", "2", True),
        ("deep.py", "1", "2", True),
        ("one/action.py", "> LIMIT", ">= LIMIT", True),
        ("one/action.py", "two words", "other words", True),
        ("one/action.py", "in/data", "in/other", True),
        ("one/action.py", "raise Failure", "raise Caught", True),
        ("one/failures.py", "count: int", "number: int", True),
        ("other.py", "1", "2", False),
        ("one/action.py", "Check the size.", "Hold it to the limit.", False),
        ("one/action.py", "It would not fit.", "No room.", False),
        ("one/action.py", 'is too large. Shrink it."', 'is {size} large. "\n "Make it smaller."', False),
        ("one/failures.py", "It is odd.", "It is not even.", False),
        ("one/failures.py", '"odd"', 'f"{self.count} odd ones"', False),
    ],
)
def test_what_changes_a_key(digest, file, old, new, counts):
    assert old in FILES[file]
    assert (digest(FILES) != digest(FILES | {file: FILES[file].replace(old, new)})) == counts


def test_a_key_is_the_same_under_every_python(digest):
    """models.lock holds these hashes, and the syntax trees of two versions of Python differ in their empty fields."""
    assert digest(FILES) == "67470e60c8f03a38"


def test_no_worker_imports_a_module_by_a_name_that_keys_cannot_follow():
    """The worker imports an action and its warm steps, and the scorer its metrics. The action names all of those."""
    dynamic = re.compile(r"""import_module\(\s*(f?["'](\.|converters)|_ROOT)|__import__""")
    paths = {
        str(path.relative_to(code.CONVERTERS))
        for path in code.CONVERTERS.rglob("*.py")
        if dynamic.search(path.read_text())
    }
    assert paths == {"contracts/core.py", "runtime/protocol.py", "runtime/worker.py", "validate/scoring/scorer.py"}


def test_the_modules_of_words_need_no_toolchain():
    """The host imports them to word the notes in a result."""
    names = [
        ".".join(path.relative_to(code.CONVERTERS.parent).with_suffix("").parts)
        for path in code.CONVERTERS.rglob("failures.py")
    ]
    subprocess.run([sys.executable, "-S", "-c", f"import {', '.join(names)}"], cwd=code.CONVERTERS.parent, check=True)
