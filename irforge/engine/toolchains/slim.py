"""Takes from a new toolchain what no action can reach. All the code that is ever loaded stays as its maker built it."""

import contextlib
import filecmp
import os
import shutil
import stat
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

_WORTH_IT = 16 << 10
_ELF_64_LITTLE = b"\x7fELF\x02\x01"


def remove(folder: Path, unused: Iterable[str]) -> None:
    """`unused` has glob patterns. One that starts with ! spares what it matches."""
    doomed: set[Path] = set()
    for pattern in unused:
        found = set(folder.glob(pattern.removeprefix("!")))
        doomed = doomed - found if pattern.startswith("!") else doomed | found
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


def _loaded_size(path: Path, size: int) -> int:
    """Of an ELF program or library, how much the loader reads. Only symbols and debugging data come after that."""
    with open(path, "rb") as file:
        if len(header := file.read(64)) < 64 or not header.startswith(_ELF_64_LITTLE):
            return size
        segments_at, sections_at, _, _, segment_size, segments, section_size, sections = struct.unpack_from(
            "<QQIHHHHH", header, 32
        )
        if not segments or sections_at + sections * section_size != size:  # It may carry data of its own at the end.
            return size
        file.seek(segments_at)
        spans = [struct.unpack_from("<8xQ16xQ", file.read(segment_size)) for _ in range(segments)]
        return int(max(file.tell(), *map(sum, spans)))


def strip(folder: Path) -> None:
    """As `sstrip` does. A machine may have no `strip`, which also breaks libraries that auditwheel has patched."""
    for path, size in _files(folder):
        loaded = _loaded_size(path, size) if size > _WORTH_IT else size
        if size - loaded > _WORTH_IT and path.stat().st_nlink == 1:
            mode = path.stat().st_mode
            path.chmod(mode | 0o200)
            with open(path, "r+b") as file:
                for place, length in ((40, 8), (60, 4)):  # Where its table of sections was, and their count.
                    file.seek(place)
                    file.write(bytes(length))
                file.truncate(loaded)
            path.chmod(mode)


def share(folder: Path, others: Iterable[Path]) -> None:
    """Links each file to an equal one in another toolchain. Python replaces its bytecode, and never edits it."""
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
