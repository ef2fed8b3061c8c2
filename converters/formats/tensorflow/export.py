"""Flattens a SavedModel, so that it can be cut inside its functions."""

from pathlib import Path

from ...contracts import EXPORT, Exported, SourceModel
from . import graphs


@EXPORT.serve
def run(request: SourceModel) -> Exported:
    Path("out/model.pb").write_bytes(graphs.inlined(request["params"]).SerializeToString(deterministic=True))
    return {"form": {"framework": "tf", "format": "frozen", "path": "model.pb"}}
