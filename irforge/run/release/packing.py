"""Writes a .tar.gz whose bytes depend only on the names and the content of its files."""

import gzip
import io
import tarfile
from pathlib import Path

from irforge.engine.engine import Engine
from irforge.run.release.contents import Contents

_TIME = 315532800
"""The start of 1980, as some programs refuse an earlier date."""


def pack(engine: Engine, path: Path, top: str, contents: Contents) -> None:
    with (
        open(path, "wb") as raw,
        gzip.GzipFile("", "wb", 6, raw, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT) as tar,
        engine.store.scratch() as folder,
    ):
        for name, content in sorted(contents.items()):
            member = tarfile.TarInfo(f"{top}/{name}")
            member.mtime = _TIME
            if isinstance(content, bytes):
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
                continue
            engine.copy(content, copy := folder / "file", link=True)  # This checks its hash.
            member.size = copy.stat().st_size
            with open(copy, "rb") as file:
                tar.addfile(member, file)
            copy.unlink()
