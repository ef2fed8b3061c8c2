"""Finds the blob inside an NN Archive or a superblob."""

from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.base import protobuf
from irforge.converters.targets.myriad.blob import superblob
from irforge.formats import nn_archive
from irforge.rules import archives, sniff
from irforge.targets.myriad.blob import reading


def _kind(path: Path) -> str | None:
    with protobuf.mapped(path) as content:
        return sniff.identify(content[: sniff.HEAD_BYTES])


def is_packed(path: Path) -> bool:
    return _kind(path) in ("nn_archive", "superblob")


def blob_of(path: Path, label: str, scratch: Path, shaves: int | None) -> Path:
    """Unpack the blob into `scratch`, and return its path."""
    if _kind(path) == "nn_archive":
        archives.unpack(path, scratch / "archive", nn_archive.MAX_UNPACKED, label)
        path = nn_archive.read(scratch / "archive", label)[0]
        if _kind(path) not in ("blob", "superblob"):
            raise TaskError(f"{label} holds {path.name}, which is no blob. Build it first: irforge add {label}")
    if blob := reading.unpack(path, label, shaves or superblob.DEFAULT):
        (path := scratch / "model.blob").write_bytes(blob)
    return path
