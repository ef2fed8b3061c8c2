"""Cheap observations of the world. A task is up to date while all that it observed still reads the same."""

import hashlib
import os
from collections.abc import Callable, Iterator

from irforge.base.errors import ConfigError, TaskError
from irforge.base.files import digest_of
from irforge.engine.hashes import UNSETTLED, signature
from irforge.run.build import Build

_JUNK = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")


def walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each file below a folder, in a fixed order, without what file managers leave."""
    real = os.path.realpath(folder)
    if real in above:  # A link to a parent.
        return
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        if item.name.startswith(".") or item.name in _JUNK:
            continue
        if item.is_dir():
            yield from walk(item.path, f"{prefix}{item.name}/", (*above, real))
        else:
            yield prefix + item.name, item.path


def folder_state(folder: str, sign: Callable[[str], str] = signature) -> str:
    digest = hashlib.sha256()
    try:
        for name, path in walk(folder):
            if (state := sign(path)) == UNSETTLED:
                return UNSETTLED
            digest.update(os.fsencode(f"{name}\0{state}\0"))
    except OSError:
        return "absent"
    return digest.hexdigest()[:16]


def names_state(folder: str) -> str:
    try:
        return hashlib.sha256(os.fsencode("\0".join(sorted(os.listdir(folder))))).hexdigest()[:16]
    except OSError:
        return "absent"


OF_FILES: dict[str, Callable[[str], str]] = {"file": signature, "folder": folder_state, "names": names_state}


def read(build: Build, probe: str) -> str:
    kind, _, subject = probe.partition(":")
    if kind in OF_FILES:
        return OF_FILES[kind](subject if subject.startswith("/") else f"{build.root}/{subject}")
    if kind == "pin":
        return build.lock.pin(subject) or "absent"
    try:
        return digest_of(build.host(subject))[:16] if kind == "host" else build.engine.toolchains.identity(subject)
    except (ConfigError, TaskError):  # The task meets it again, and reports it.
        return "absent"
