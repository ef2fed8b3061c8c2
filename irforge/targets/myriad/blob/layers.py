"""Names the layer behind each stage of a blob, from the sidecar that lies beside it."""

from pathlib import Path
from typing import Any

import msgspec

from irforge.base.files import hash_file
from irforge.converters.targets.myriad.blob import estimate
from irforge.converters.targets.myriad.contracts import BlobSummary, StageSummary

_COSTLIEST = 10


class _Hashes(msgspec.Struct):
    files: dict[str, str]


class _Counts(msgspec.Struct):
    shaves: int
    cmx_slices: int


class _Named(msgspec.Struct):
    hashes: _Hashes
    blob: _Counts
    stage_layers: list[str]


def _layers_beside(path: Path, summary: BlobSummary) -> list[str]:
    """Return the layers from the sidecar that lists this very file. That describes only one of a superblob's blobs."""
    try:
        beside = path.with_name(Path(path.name.removesuffix(".xz")).stem + ".json")
        found = msgspec.json.decode(beside.read_bytes(), type=_Named)
    except (OSError, ValueError, msgspec.MsgspecError):
        return []
    same = found.blob == _Counts(summary["shaves"], summary["cmx_slices"])
    return found.stage_layers if same and hash_file(path) in found.hashes.files.values() else []


def by_layer(path: Path, summary: BlobSummary, stages: list[StageSummary]) -> dict[str, Any]:
    """Return the blob's stages, each with its layer if irforge built it and its sidecar lies beside it."""
    if len(layers := _layers_beside(path, summary)) == len(stages):
        stages = [{**stage, "layer": layer} for stage, layer in zip(stages, layers, strict=True)]
    return {"costliest": estimate.costliest(stages)[:_COSTLIEST], "stages": stages}
