"""The store's format, the same on disk and on a remote.

FORMAT                 the format version
objects/ab/cdef…       a file, named by its SHA-256
actions/ab/cdef…       an entry, named by its action's key: a checksum line, then JSON
"""

import hashlib
import re
from typing import Any

import msgspec

from irforge.base.errors import ConfigError
from irforge.base.files import stays_inside

FORMAT = 1
MAX_ENTRY_BYTES = 64 << 20
_DIGEST = re.compile(r"[0-9a-f]{64}")


class Stored(msgspec.Struct, frozen=True):
    digest: str
    size: int


class Entry(msgspec.Struct, frozen=True):
    """What an action produced."""

    files: dict[str, Stored]
    data: dict[str, Any]


def object_name(digest: str) -> str:
    return f"objects/{digest[:2]}/{digest[2:]}"


def entry_name(key: str) -> str:
    return f"actions/{key[:2]}/{key[2:]}"


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def encode(key: str, entry: Entry) -> bytes:
    body = msgspec.json.encode(entry)
    return _checksum(key, body) + b"\n" + body


def decode(key: str, raw: bytes) -> Entry | None:
    """Return an entry, or None if it is damaged, belongs to another key, or names a file outside its folder."""
    checksum, _, body = raw.partition(b"\n")
    if checksum != _checksum(key, body):
        return None
    try:
        entry = msgspec.json.decode(body, type=Entry)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    safe = all(
        stays_inside(name) and _DIGEST.fullmatch(file.digest) and file.size >= 0 for name, file in entry.files.items()
    )
    return entry if safe else None


def check_format(text: bytes, where: str) -> None:
    """Refuse a newer store. A marker that is not a number is damage, and every entry is checked anyway."""
    if re.fullmatch(rb"[0-9]{1,9}", text.strip()) and int(text) > FORMAT:
        raise ConfigError(
            f"The store {where} has format {int(text)}, and this irforge reads format {FORMAT}. "
            "Upgrade irforge, or use another store."
        )
