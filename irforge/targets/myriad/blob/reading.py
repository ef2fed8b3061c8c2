"""Reads MYRIAD blobs on the host, with the emulator's own reader. This module is the target's `BlobReader`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.base import protobuf
from irforge.converters.contracts import SIDES, Ports
from irforge.converters.targets.myriad import failures
from irforge.converters.targets.myriad.blob import header, stages, summary, superblob
from irforge.converters.targets.myriad.contracts import BlobFacts, StageSummary

KINDS = {"blob": "a MYRIAD blob", "superblob": "a superblob"}


@contextlib.contextmanager
def _reading(path: Path, label: str) -> Iterator[protobuf.Buffer]:
    try:
        with protobuf.mapped(path) as content:
            yield content
    except failures.BadBlob as bad:
        raise TaskError(f"{label} {bad.problem}.", key="model") from None


def header_of(path: Path, label: str) -> header.Header | None:
    """Return a blob's header, also for version 5.0, and None for a file that is no MYRIAD blob."""
    with _reading(path, label) as content:
        return header.read_header(content) if header.is_blob(content) else None


def identify(head: bytes) -> str | None:
    return "blob" if header.is_blob(head) else "superblob" if superblob.is_superblob(head) else None


def unpack(path: Path, label: str, shaves: int = superblob.DEFAULT) -> bytes | None:
    """Return one of a superblob's blobs, and None for any other file."""
    with _reading(path, label) as content:
        return superblob.extract(content, shaves) if superblob.is_superblob(content) else None


def describe(path: Path, label: str) -> tuple[Ports, str] | None:
    if not (blob := header_of(path, label)):
        return None
    tensors = blob.described()
    inputs, outputs = (
        ", ".join(
            f"{t['name']} {t['shape']} {t['precision']} {t['memory_order'] or ''}".rstrip() for t in tensors[side]
        )
        for side in SIDES
    )
    counts = f"version {blob.version}, {blob.stages} stages, {blob.shaves} shaves"
    return tensors, f"{counts}; inputs {inputs}; outputs {outputs}"


def facts(path: Path, label: str) -> tuple[BlobFacts, list[StageSummary]]:
    with _reading(path, label) as content:
        whole = stages.read(content)
        return summary.facts(whole), summary.stages(whole)
