"""The seam for targets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.spec.manifest.model import Deployment
from irforge.spec.manifest.schema import TargetOptions

EVERY_PRECISION = ("FP32", "FP16", "INT8")


class Family(NamedTuple):
    """A kind of device."""

    options: type[TargetOptions]
    """The keys of its table in the manifest."""
    compile: Callable[[Context, Deployment, Ir], Artifact]
    runner: Callable[[Context, Deployment, Ir, Artifact], Runner]
    suffix: str = ".blob"
    """Of the artifact's main file."""
    precisions: tuple[str, ...] = ("FP32", "FP16")
    portable: bool = False
    """The artifact is the same bytes on every machine, so models.lock records it."""
    adopt: Callable[[Context, Deployment, Ir], Artifact] | None = None
    """For a source that is its blob already."""
    refused: Mapping[str, str] = {}
    """Options that users might expect, with the reason why each is absent."""
