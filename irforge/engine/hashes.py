"""Remembers the hashes of users' files by their size, times and inode."""

import contextlib
import os
import sqlite3
import threading
import time
from pathlib import Path

from irforge.base.files import StrPath, hash_file

UNSETTLED = "unsettled"


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def signature(path: StrPath) -> str:
    try:
        return _signature(os.stat(path))
    except OSError:
        return "absent"


def tick_ns(status: os.stat_result) -> int:
    """Return the longest time within which two writes can get the same timestamp."""
    return 20_000_000 if status.st_ctime_ns % 10_000_000 else 2_000_000_000


def settled_signature(path: StrPath) -> str:
    """Return a signature that any later write is sure to change.

    A file written within the current tick could be written again and keep its times (git calls this racily clean), so
    it gets a signature that matches nothing.
    """
    try:
        status = os.stat(path)
    except OSError:
        return "absent"
    return UNSETTLED if time.time_ns() - status.st_ctime_ns < tick_ns(status) else _signature(status)


class Hashes:
    """A cache of hashes. If its database is missing, busy, damaged or read-only, files are hashed again."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._new: dict[str, tuple[str, str]] = {}

    def digest(self, path: str) -> tuple[str, str]:
        """Return a file's hash, and the signature under which that hash holds."""
        before = settled_signature(path)
        known = self._new.get(path) or self._query(path)
        if known and before == known[0] != UNSETTLED:
            return known[1], before
        digest = hash_file(path)
        self._new[path] = (before, digest)
        return digest, before

    def forget(self, path: str) -> None:
        self._new[path] = (UNSETTLED, "")

    def close(self) -> None:
        with self._lock, contextlib.suppress(sqlite3.Error, OSError, UnicodeError):
            if self._new:
                with self._connect() as connection:
                    rows = [(os.fsencode(path), *known) for path, known in self._new.items()]
                    connection.executemany("insert or replace into files values (?, ?, ?)", rows)
            if self._connection:
                self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._database, check_same_thread=False)
            self._connection.execute("create table if not exists files (path primary key, signature, digest)")
        return self._connection

    def _query(self, path: str) -> tuple[str, str] | None:
        with self._lock, contextlib.suppress(sqlite3.Error, OSError):
            query = "select signature, digest from files where path = ?"
            row: tuple[str, str] | None = self._connect().execute(query, (os.fsencode(path),)).fetchone()
            return row
        return None
