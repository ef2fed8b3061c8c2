"""MYRIAD blobs on the host, through the reader in `converters/targets/myriad/blob/` that the emulator uses too."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irforge.base.contracts import SIDES, Port
from irforge.base.errors import TaskError
from irforge.base.readers import protobuf
from irforge.targets.myriad.contracts import BlobFacts, StageSummary
from irforge.targets.myriad.readers import failures, header, stages, summary, superblob


@contextlib.contextmanager
def _reading(path: Path, label: str) -> Iterator[protobuf.Buffer]:
    try:
        with protobuf.mapped(path) as content:
            yield content
    except failures.BadBlob as bad:
        raise TaskError(f"{label} {bad.problem}.", key="model") from None


def header_of(path: Path, label: str) -> header.Header | None:
    """Also of version 5.0. None for a file that is no MYRIAD blob."""
    with _reading(path, label) as content:
        return header.read_header(content) if header.is_blob(content) else None


def of_a_superblob(path: Path, label: str, shaves: int = superblob.DEFAULT) -> bytes | None:
    """One of its blobs. None for any other file."""
    with _reading(path, label) as content:
        return superblob.extract(content, shaves) if superblob.is_superblob(content) else None


def describe(own: header.Header) -> str:
    inputs, outputs = (
        ", ".join(f"{t['name']} {t['shape']} {t['precision']} {t['memory_order'] or ''}".rstrip() for t in tensors)
        for tensors in (own.described()[side] for side in SIDES)
    )
    return f"version {own.version}, {own.stages} stages, {own.shaves} shaves; inputs {inputs}; outputs {outputs}"


def facts(path: Path, label: str) -> tuple[BlobFacts, list[StageSummary]]:
    with _reading(path, label) as content:
        whole = stages.read(content)
        return summary.facts(whole), summary.stages(whole)


def with_memory_shape(tensor: Port) -> dict[str, Any]:
    shape, layout, order = tensor["shape"], tensor["layout"], tensor["memory_order"]
    return {**tensor, "memory_shape": [shape[layout.index(axis)] for axis in order] if layout and order else shape}


def picture_layout(shape: list[int]) -> str | None:
    """How a tensor holds a picture, if it can. A blob calls any four axes NCHW, also where its model has NHWC."""
    layouts = {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC")}.get(len(shape), ())
    return next((layout for layout in layouts if shape[layout.index("C")] in (1, 3, 4)), None)
