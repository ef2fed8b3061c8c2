"""Unpacks zip and tar archives: plain files only, inside their folder, and up to a stated size."""

import errno
import io
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from irforge.base import packed
from irforge.base.errors import TaskError
from irforge.base.files import stays_inside
from irforge.rules import targets

MAX_FILES = 200_000
_PADDING = 1 << 24
_BAD_NAME = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


def is_archive(path: Path) -> bool:
    with open(path, "rb") as file:
        head = file.read(512)
    return head.startswith((b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")) or head[257:262] == b"ustar"


def _members(path: Path, label: str) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Yield each file's name, stated size and content. A link or a device has no content."""
    if blob := next(filter(None, (reader.unpack(path, label) for reader in targets.blob_readers().values())), None):
        yield "model.blob", len(blob), io.BytesIO(blob)
    elif zipfile.is_zipfile(path) and not tarfile.is_tarfile(path):
        with zipfile.ZipFile(path) as zipped:
            for item in (item for item in zipped.infolist() if not item.is_dir()):
                link = stat.S_ISLNK(item.external_attr >> 16)
                yield item.filename, item.file_size, None if link else zipped.open(item)
    else:
        with tarfile.open(path) as tar:
            for member in (member for member in tar if not member.isdir()):
                yield member.name, member.size, tar.extractfile(member) if member.isfile() else None
            if tar.fileobj:  # The compression's checksum comes after the tar's end.
                tar.fileobj.read(_PADDING)


def unpack(path: Path, folder: Path, limit: int, label: str) -> list[str]:
    """Unpack an archive, and return its files' names. Sizes are counted as they are written, as its own may lie."""
    names: dict[str, None] = {}
    total = 0
    try:
        for given, size, content in _members(path, label):
            name = posixpath.normpath(given.replace("\\", "/"))
            if not stays_inside(name):
                raise TaskError(f"{label} holds {given!r}, which leads outside its folder. Do not trust this archive.")
            if content is None:
                continue
            names[name] = None
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / name, "wb") as file:
                while max(total, size) <= limit and (block := content.read(1 << 20)):
                    total += file.write(block)
            if max(total, size) > limit or len(names) > MAX_FILES:
                raise TaskError(
                    f"{label} unpacks to more than {limit:,} bytes or {MAX_FILES:,} files. If it really is that large, "
                    "unpack it yourself, or for a download raise max_unpacked."
                )
    except Exception as error:
        if packed.is_damage(error):
            cause = str(error).partition("\n")[0] or "it ends too soon"
            raise TaskError(f"{label} cannot be unpacked: {cause}. Check that it is a whole zip or tar.") from None
        if not isinstance(error, OSError) or error.errno not in _BAD_NAME or not names:
            raise
        message = f"{label} holds {list(names)[-1][:80]!r}, which cannot be a file: {error.strerror}. Pack it again."
        raise TaskError(message) from None
    return list(names)
