"""Hashes the code that performs an action: each module of `converters/` that it can import, as a syntax tree.

Comments, docstrings, layout and the words of failures decide no result, so they are left out.
"""

import ast
import contextlib
import functools
import hashlib
import os
import threading
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from irforge import converters
from irforge.base.files import digest_of, write_atomically
from irforge.engine.toolchains.environment import FIXED

CONVERTERS = Path(converters.__file__).resolve().parent

WORKER = ("runtime.worker", "runtime.protocol")
"""The modules that every action runs on."""

_TAKE_WORDS = ("Failure", "expect")
"""The names of what makes a failure of a text outside a `raise`."""
_LOCK = threading.Lock()


def _is_prose(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or _is_prose(node)


def _meaning(node: Any) -> Any:
    """Return a syntax tree as lists. Empty fields are dropped, as each version of Python adds some."""
    if isinstance(node, list):
        docstrings = [item for item in node if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)]
        return [_meaning(item) for item in node if item not in docstrings]
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call) and any(map(_is_prose, ast.walk(node.exc))):
        return ["Raise", _meaning(node.exc.func)]  # No failure is stored, so no result depends on what it says.
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in _TAKE_WORDS:
        return ["Call", _meaning([node.func, *(part for part in node.args if not _is_text(part))])]
    if isinstance(node, ast.JoinedStr):  # Some versions put an empty text after a value.
        return ["JoinedStr", _meaning([part for part in node.values if getattr(part, "value", None) != ""])]
    fields = {name: _meaning(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
    return [type(node).__name__, fields]


def _classes(module: ast.Module) -> list[Any]:
    """Return the name, bases and fields of each class. Results hold notes by those, and workers catch by them."""
    return [
        [node.name, _meaning(node.bases), _meaning([field for field in node.body if isinstance(field, ast.AnnAssign)])]
        for node in module.body
        if isinstance(node, ast.ClassDef)
    ]


def _imports(module: ast.Module) -> list[str]:
    """Return all that may be a module of `converters/` among the imports, with its leading dots if it is relative."""
    blocks = (node for node in module.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    names, never_run = [], {statement for block in blocks for statement in block.body}
    for node in (node for node in ast.walk(module) if node not in never_run):
        if isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            names += [package + alias.name for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return [name for name in names if name.startswith((".", "converters."))]


class _Module(msgspec.Struct, array_like=True):
    text: str
    """The hash of the file that the rest was found in."""
    meaning: str
    imports: list[str]


class _Modules:
    """Remembers what each file means, in the user's cache, as parsing all of them would take a third of a second."""

    def __init__(self) -> None:
        identity = hashlib.sha256(Path(__file__).read_bytes() + os.fsencode(CONVERTERS)).hexdigest()[:16]
        self._path = platformdirs.user_cache_path("irforge") / "code" / f"{identity}.json"
        self._known: dict[str, _Module] = {}
        self._changed = False
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            self._known = msgspec.json.decode(self._path.read_bytes(), type=dict[str, _Module])

    def read(self, name: str) -> _Module:
        content = (CONVERTERS / name).read_bytes()
        text = hashlib.sha256(content).hexdigest()
        if name not in self._known or self._known[name].text != text:
            tree = ast.parse(content, name)
            meaning = _classes(tree) if name.endswith("/failures.py") else _meaning(tree)
            self._known[name], self._changed = _Module(text, digest_of(meaning), _imports(tree)), True
        return self._known[name]

    def save(self) -> None:
        if self._changed:
            with contextlib.suppress(OSError):
                write_atomically(self._path, msgspec.json.encode(self._known))
        self._changed = False


_modules = functools.cache(_Modules)


@functools.cache
def _files(dotted: tuple[str, ...]) -> list[str]:
    """Return the files that importing a name runs: those of its packages, and of its module."""
    stems = ["/".join(dotted[:depth]) for depth in range(1, len(dotted) + 1)]
    names = ["__init__.py", *(stem + ending for stem in stems for ending in ("/__init__.py", ".py"))]
    return [name for name in names if _exists(name)]


@functools.cache
def _exists(name: str) -> bool:
    return os.path.isfile(os.path.join(CONVERTERS, name))


@functools.cache
def _read(name: str) -> tuple[str, set[str]]:
    """Return the hash of what a file means, and the files that it imports."""
    module, imported = _modules().read(name), set[str]()
    for dotted in module.imports:
        dots = len(dotted) - len(dotted.lstrip("."))
        parts = [*name.split("/")[:-dots], *dotted[dots:].split(".")] if dots else dotted.split(".")[1:]
        imported.update(_files(tuple(parts)))
    return module.meaning, imported


def imported_by(script: bytes) -> tuple[str, ...]:
    """Return the modules of `converters/` that a script from elsewhere imports. One that is broken has none."""
    with contextlib.suppress(SyntaxError, ValueError):
        names = (name.split(".") for name in _imports(ast.parse(script)) if not name.startswith("."))
        files = {file for parts in names for file in _files(tuple(parts[1:])) if not file.endswith("__init__.py")}
        return tuple(sorted(file.removesuffix(".py").replace("/", ".") for file in files))
    return ()


def reached(modules: tuple[str, ...]) -> dict[str, str]:
    """Return the hash of each file that these modules can import, by its path in `converters/`."""
    pending = [
        name for module in modules for name in (*_files(tuple(module.split("."))), f"{module.replace('.', '/')}.py")
    ]
    digests: dict[str, str] = {}
    with _LOCK:
        while pending:
            if (name := pending.pop()) not in digests:
                digests[name], imported = _read(name)
                pending += imported
        _modules().save()
    return digests


@functools.cache
def code_digest(modules: tuple[str, ...]) -> str:
    """Return the hash of these modules, of all that they import, and of the environment that they run in."""
    return digest_of([reached(modules), FIXED])[:16]


@functools.cache
def installation_stamp() -> str:
    """Return a hash that changes whenever any file of irforge may have. It is far cheaper than hashing the files."""
    digest = hashlib.sha256()
    pending = [str(Path(__file__).parent.parent)]
    while pending:
        for item in sorted(os.scandir(pending.pop()), key=lambda item: item.name):
            if not item.is_dir():
                digest.update(f"{item.name}{item.stat().st_size}{item.stat().st_ctime_ns}".encode())
            elif item.name != "__pycache__":
                pending.append(item.path)
    return digest.hexdigest()
