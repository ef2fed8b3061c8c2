"""Hashing, copying and atomic writing."""

import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

StrPath = str | os.PathLike[str]

_FICLONE = 0x40049409
_BLOCK = 1 << 18
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0\xf8]\0{6}")
"""An infinity or NaN, in MessagePack."""


def _fits_json(value: Any) -> bool:
    """Tell whether a value has no NaN or infinity, which JSON would write as null, like None."""
    try:
        return not _NOT_FINITE.search(msgspec.msgpack.encode(value))
    except OverflowError:  # An integer past 64 bits.
        return False


def digest_of(value: Any) -> str:
    """Return the hash of plain data, whatever the order of its tables."""
    text = msgspec.json.encode(value, order="sorted")
    if b"null" in text and not _fits_json(value):
        text = repr(msgspec.to_builtins(value, order="sorted")).encode()
    return hashlib.sha256(text).hexdigest()


def hash_file(path: StrPath, algorithm: str = "sha256") -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _reflink(source: int, destination: int) -> bool:
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        fcntl.ioctl(destination, _FICLONE, source)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def naming(path: StrPath, temporary: StrPath | None = None) -> Iterator[None]:
    """Give this path to an error that names no file, as a full disk's does, or that names only its temporary."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename) == str(temporary)):
            error.filename = os.fspath(path)
        raise


def copy_hashed(source: StrPath, destination: StrPath) -> str:
    """Copy a file, sharing its blocks where the file system can, and return the hash of what the copy holds."""
    with naming(destination), open(source, "rb", buffering=0) as reader, open(destination, "wb") as writer:
        if not _reflink(reader.fileno(), writer.fileno()):
            digest = hashlib.sha256()
            while block := reader.read(_BLOCK):
                digest.update(block)
                writer.write(block)
            return digest.hexdigest()
    return hash_file(destination)


@contextlib.contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path`, by rename, only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.parent / f".{path.name[:60]}.{os.urandom(6).hex()}.irforge-tmp"
    try:
        with naming(path, temporary):
            yield temporary
            os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with published(path) as temporary:
        temporary.write_bytes(content)


def stays_inside(name: str) -> bool:
    """Tell whether a relative name from an untrusted place leads to somewhere inside its folder."""
    return not set(name) & {"\\", "\0", ":"} and all(part not in ("", ".", "..") for part in name.split("/"))
