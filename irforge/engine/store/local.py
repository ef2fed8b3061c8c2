"""The store on this machine. Everything is published by rename and checked when read, so builds can share it."""

import contextlib
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.base.files import copy_hashed, hash_file, naming, write_atomically
from irforge.base.once import Once
from irforge.engine.store import entry as layout
from irforge.engine.store.entry import Entry, Stored

if TYPE_CHECKING:
    from filelock import BaseFileLock

_CLAIM_SECONDS = 60


def file_lock(path: Path) -> "BaseFileLock":
    """Return a lock between processes and threads, which the system releases if its holder dies."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, thread_local=False)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = folder.with_name("private")
        """The objects and entries that hold the user's data. They lie apart, as CI caches copy the store."""
        self._checked: dict[str, tuple[int, int]] = {}
        """The inode and time of each object that this process has hashed."""
        self._workspace = Once[None, tuple[Path, "BaseFileLock"]]()
        self._names = itertools.count()
        with contextlib.suppress(OSError):
            layout.check_format((folder / "FORMAT").read_bytes(), str(folder))

    def entry(self, key: str) -> Entry | None:
        for top in (self.private, self.folder):  # A private entry may have pictures that the other lacks.
            path = f"{top}/{layout.entry_name(key)}"
            with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
                if entry := layout.decode(key, file.readall()):
                    with contextlib.suppress(OSError):
                        os.utime(path)  # For `irforge gc`, which goes by last use.
                    return entry
        return None

    def put_entry(self, key: str, entry: Entry, *, private: bool = False) -> None:
        top = self.private if private else self.folder
        self._publish(f"{top}/{layout.entry_name(key)}", layout.encode(key, entry), 0o666)

    def put_object(self, content: bytes, digest: str) -> None:
        """Store bytes whose digest the caller has checked."""
        self._publish(f"{self.folder}/{layout.object_name(digest)}", content, 0o444)

    def path(self, digest: str) -> Path:
        name = layout.object_name(digest)
        return self.private / name if os.path.exists(f"{self.private}/{name}") else self.folder / name

    def hide(self, digest: str) -> None:
        hidden = self.private / layout.object_name(digest)
        hidden.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.replace(self.folder / layout.object_name(digest), hidden)

    def take(self, file: Path, digest: str | None = None) -> Stored:
        """Move a file from the workspace into the store."""
        stored = Stored(digest or hash_file(file), file.stat().st_size)
        file.chmod(0o444)
        (path := self.path(stored.digest)).parent.mkdir(parents=True, exist_ok=True)
        self._checked[stored.digest] = _identity(file)
        os.replace(file, path)
        return stored

    def copy_out(self, digest: str, destination: Path, *, link: bool = False) -> bool:
        """Copy an object out, or return False if it is missing or damaged. Only a reader may ask for a `link`."""
        name = layout.object_name(digest)
        return any(self._copy(f"{top}/{name}", digest, destination, link) for top in (self.folder, self.private))

    def _copy(self, source: str, digest: str, destination: Path, link: bool) -> bool:
        try:
            if link and _link(source, destination):
                identity = _identity(destination)
                actual = digest if self._checked.get(digest) == identity else hash_file(destination)
                self._checked[actual] = identity
            else:
                actual = copy_hashed(source, destination)
        except FileNotFoundError:
            return False
        if actual != digest:
            destination.unlink()
            with contextlib.suppress(OSError):
                os.unlink(source)
        return actual == digest

    def lock(self, key: str) -> "BaseFileLock":
        """Return the lock to hold while an action runs, so that builds which share the store do not both run it."""
        return file_lock(self.folder / "locks" / key[:3])

    def workspace(self) -> Path:
        """Return this process's own temporary folder, on the store's file system."""
        return self._workspace.get(None, self._open_workspace)[0]

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.workspace()))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def sweep(self) -> None:
        """Remove the workspaces of builds that were killed."""
        for folder in (self.folder / "tmp").glob("[0-9a-f]" * 12):
            with contextlib.suppress(OSError):  # filelock's Timeout is one.
                if time.time() - folder.stat().st_mtime > _CLAIM_SECONDS:
                    with file_lock(folder / "lock").acquire(blocking=False):
                        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        for folder, lock in self._workspace.values():
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)
        self._workspace.forget(None)

    def _publish(self, path: str, content: bytes, mode: int) -> None:
        """Write in few system calls, as each hands the interpreter to another thread and a restore has thousands."""
        temporary = f"{self.workspace()}/{next(self._names)}"
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            rest = memoryview(content)
            with naming(path):
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
        finally:
            os.close(descriptor)
        try:
            os.replace(temporary, path)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(temporary, path)

    def _open_workspace(self) -> tuple[Path, "BaseFileLock"]:
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        if not (self.folder / "FORMAT").exists():
            write_atomically(self.folder / "FORMAT", b"%d\n" % layout.FORMAT)
        self.sweep()
        folder = self.folder / "tmp" / os.urandom(6).hex()
        lock = file_lock(folder / "lock")
        lock.acquire()
        (folder / "started").touch()
        return folder, lock


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _link(source: str, destination: Path) -> bool:
    try:
        os.link(source, destination)
    except OSError:
        return False
    return True
