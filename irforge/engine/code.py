"""Finds and hashes the source of the modules that perform an action."""

import functools
import hashlib
import os
import re
from pathlib import Path

from irforge.base.files import digest_of
from irforge.base.once import Once
from irforge.engine.toolchains.environment import FIXED

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
CONVERTERS = _PACKAGE / "converters" if (_PACKAGE / "converters").is_dir() else _PACKAGE.parent / "converters"

WORKER = ("runtime.worker", "runtime.protocol")
"""Every action runs on these."""

_RELATIVE_IMPORT = re.compile(r"^\s*from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_WORDS = re.compile(r"""^( *(?:raise \w+\(|return BlobDamaged\(|expect\(.*, ))f?"[^"]*"\)$""", re.MULTILINE)
"""The detail that a failure gives. No failure is stored, so no result depends on it."""
_DIGESTS = Once[tuple[str, ...], str]()


@functools.cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """A module's hash, and the modules that it imports."""
    text = path.read_text("utf-8")
    imported = [path.with_name("__init__.py"), CONVERTERS / "__init__.py"]
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        if module.partition(".")[0] == "contracts":  # Only types, so a new kind of failure rebuilds nothing.
            continue
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        if module and (single := base.with_suffix(".py")).is_file():
            imported.append(single)
        else:
            imported += [file for name in re.findall(r"\w+", names) if (file := base / f"{name}.py").is_file()]
    return hashlib.sha256(_WORDS.sub(r"\1", text).encode()).hexdigest(), imported


def code_digest(modules: tuple[str, ...]) -> str:
    """Covers these modules of `converters/`, all that they import from it, and the environment that they run in."""
    return _DIGESTS.get(modules, lambda: _digest(modules))


def _digest(modules: tuple[str, ...]) -> str:
    pending = [CONVERTERS.joinpath(*module.split(".")).with_suffix(".py") for module in modules]
    digests: dict[Path, str] = {}
    while pending:
        if (path := pending.pop()) not in digests:
            digests[path], imported = _read(path)
            pending += imported
    return digest_of([sorted(digests.values()), FIXED])[:16]


@functools.cache
def installation_stamp() -> str:
    """Changes whenever any file of irforge may have; far cheaper than hashing them."""
    digest = hashlib.sha256()
    pending = sorted({str(_PACKAGE), str(CONVERTERS)})
    while pending:
        for item in sorted(os.scandir(pending.pop()), key=lambda item: item.name):
            if not item.is_dir():
                digest.update(f"{item.name}{item.stat().st_size}{item.stat().st_ctime_ns}".encode())
            elif item.name != "__pycache__":
                pending.append(item.path)
    return digest.hexdigest()
