"""Saves disk in a new toolchain: removes the files that no action can reach, and links those that another has too."""

import contextlib
import filecmp
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

_SITE = "lib/python3.*/site-packages"
UNUSED = (
    *("include", "man", "share/doc", "share/info", "share/man", "share/terminfo", "lib/terminfo", "lib/*.a"),
    *("lib/*tcl*", "lib/tk8*", "lib/libtk*", "lib/tdbc*", "lib/sqlite3.*", "bin/*-ld", "x86_64-conda*"),
    *(f"lib/python3.*/{name}" for name in ("ensurepip", "idlelib", "tkinter", "turtledemo", "config-*/*.a")),
    *(f"{_SITE}/{name}" for name in ("onnx/backend/test/data", "numpy/*/tests/*", "networkx/**/tests")),
    f"!{_SITE}/numpy/*/tests/_*",  # numpy.testing imports one.
)
"""The patterns for headers, manuals, Tk, the linker and test data, which are removed from every toolchain."""


def remove(folder: Path, unused: Iterable[str]) -> None:
    """Remove what these glob patterns match. A pattern that starts with ! spares what it matches."""
    doomed: set[Path] = set()
    for pattern in unused:
        matches = set(folder.glob(pattern.removeprefix("!")))
        doomed = doomed - matches if pattern.startswith("!") else doomed | matches
    for path in doomed:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _files(folder: Path) -> Iterator[tuple[Path, int]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            if stat.S_ISREG((status := os.lstat(os.path.join(parent, name))).st_mode) and status.st_size:
                yield Path(parent, name), status.st_size


def share(folder: Path, others: Iterable[Path]) -> None:
    """Link each file to an equal one in another toolchain. Python replaces its bytecode, and never edits it."""
    known: dict[tuple[str, int], list[Path]] = {}
    for other in others:
        for path, size in _files(other):
            known.setdefault((path.name, size), []).append(path)
    for path, size in _files(folder):
        for twin in known.get((path.name, size), ()):
            with contextlib.suppress(OSError):  # `irforge gc` has taken it, or the file system has no links.
                if twin.stat().st_mode == path.stat().st_mode and filecmp.cmp(twin, path, shallow=False):
                    os.link(twin, link := path.with_name(f".{path.name}.link"))
                    link.replace(path)
                    break
