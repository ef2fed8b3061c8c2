"""Holds Accuracy Checker to the files in the action's key.

Its converters find files by rules of their own. So the first time that it looks for a path of which the host has said
nothing, the action stops and asks. The host adds what is there and runs it again.
"""

from __future__ import annotations

import builtins
import io
import os
import stat
import sys
from collections.abc import Iterator
from typing import Any

import cv2

from ...base.encoding import decoded
from ...contracts import Failure
from .contracts import Ask, WithPaths
from .failures import DataIsNoText, ReadOutside
from .library import PACKAGE

ROOT = "in/data"

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/usr/local/lib")
_PLAIN = {
    "builtins": "set frozenset list dict tuple bytes bytearray complex range slice object",
    "__builtin__": "set frozenset list dict tuple object",
    "collections": "OrderedDict defaultdict",
    "copyreg": "_reconstructor",
    "copy_reg": "_reconstructor",
    "_codecs": "encode",
    "pathlib": "Path PosixPath PurePosixPath",
    "numpy": "ndarray dtype",
    **{f"numpy.{core}.multiarray": "_reconstruct scalar" for core in ("core", "_core")},
    **{f"numpy.{core}.numeric": "_frombuffer" for core in ("core", "_core")},
}
_ANNOTATIONS = ("representation.", "data_readers.data_reader", "annotation_converters.convert")


class Asked(BaseException):
    """Stops the action to ask for a path. It is no Exception, so Accuracy Checker cannot take it for an absent file."""

    def __init__(self, ask: Ask) -> None:
        self.ask = ask


class _Listing(Iterator[Any]):
    """Gives what `os.scandir` does, in an order that does not depend on the disk."""

    def __init__(self, entries: Any) -> None:
        self._entries = iter(sorted(entries, key=lambda entry: entry.name))

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def _check_pickled(module: str, name: str) -> None:
    """Refuse all but data. Data sets such as CIFAR are pickles, and so is a converted annotation."""
    is_annotation = module.partition("accuracy_checker.")[2].startswith(_ANNOTATIONS) and name.isidentifier()
    kind = getattr(sys.modules.get(f"{PACKAGE}.{module.partition('accuracy_checker.')[2]}"), name, None)
    is_annotation = is_annotation and isinstance(kind, type) and kind.__module__.startswith(PACKAGE)
    if not is_annotation and name not in _PLAIN.get(module, "").split():
        raise Failure(
            f"a pickle among its files would call {module}.{name}, and only plain data is loaded. Give the data set "
            "an annotation_conversion from its original files."
        )


class Watch:
    """Watches every access to a file for as long as the process lasts, which is the action's own."""

    def __init__(self, request: WithPaths) -> None:
        self._root, self._known = os.path.abspath(ROOT), set(request["known"])
        self._allowed = tuple(f"{path}/" for path in (os.getcwd(), sys.prefix, *_SYSTEM, *filter(None, sys.path)))
        self._allowed += (os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + "/",)
        self.missing: str | None = None
        """The last path that was looked for in vain."""
        self.reading: str | None = None
        """The last file that was opened as text."""
        for folder in ("", *request["directories"]):
            os.makedirs(os.path.join(ROOT, folder), exist_ok=True)
        self._stat, self._scandir, listdir, imread = os.stat, os.scandir, os.listdir, cv2.imread
        vars(os).update(
            stat=self._looked_at,
            scandir=lambda path=".": _Listing(self._scandir(self._listed(path))),
            listdir=lambda path=".": sorted(listdir(self._listed(path))),
        )
        vars(cv2).update(imread=lambda path, *how: (os.path.exists(path), imread(path, *how))[1])
        self._open = io.open
        vars(io)["open"] = vars(builtins)["open"] = self._opened
        sys.addaudithook(self._audit)

    def _opened(
        self, file: Any, mode: str = "r", buffering: int = -1, encoding: str | None = None, *rest: Any, **how: Any
    ) -> Any:
        """Open text as irforge reads it. Accuracy Checker would take a byte order mark for a part of a name."""
        if mode in ("r", "rt") and (name := self._inside(file)):
            self.reading = name
            if (encoding or "locale").lower() in ("locale", "utf-8", "utf8"):
                with self._open(file, "rb") as raw:
                    if (text := decoded(raw.read())) is None:
                        raise DataIsNoText(name)
                return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", *rest, **how)
        return self._open(file, mode, buffering, encoding, *rest, **how)

    def files(self, folder: str = ROOT) -> Iterator[str]:
        for entry in self._scandir(folder):
            yield from self.files(entry.path) if entry.is_dir() else (entry.path,)

    def _inside(self, path: Any) -> str | None:
        whole = "" if isinstance(path, int) else os.path.abspath(os.fsdecode(path))
        return whole[len(self._root) + 1 :] if whole.startswith(f"{self._root}/") else None

    def _require(self, name: str, *, listed: bool) -> None:
        """Ask for a path that is not known. With a slash, a known name stands only for the list of that folder."""
        parts = name.split("/")
        if listed and f"{name}/" in self._known:
            return
        if not any("/".join(parts[:count]) in self._known for count in range(1, len(parts) + 1)):
            raise Asked({"path": name, "listed": listed})

    def _listed(self, path: Any) -> Any:
        if name := self._inside(path):
            self._require(name, listed=True)
            self.missing = self.missing if os.access(path, os.F_OK) else name
        return path

    def _looked_at(self, path: Any, **how: Any) -> os.stat_result:
        try:
            status = self._stat(path, **how)
        except FileNotFoundError:
            if name := self._inside(path):
                self._require(name, listed=False)
                self.missing = name
            raise
        if stat.S_ISREG(status.st_mode) and not isinstance(path, int):
            whole = os.path.abspath(os.fsdecode(path))
            if not whole.startswith(self._allowed):
                raise ReadOutside(whole)
        return status

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & os.O_CREAT:
            try:
                self._looked_at(arguments[0])
            except OSError:
                return  # The open itself says so.
        elif event == "pickle.find_class":
            _check_pickled(*arguments)
