"""What compiling a blob keeps for validating it."""

from typing import NamedTuple

from irforge.converters.targets.myriad.contracts import BlobNames
from irforge.engine.action import File, Files
from irforge.rules.products import Artifact


class Kept(NamedTuple):
    lowered: Files | None = None
    """The IR that the compiler was given."""
    names: BlobNames = {"layers": [], "tensors": []}
    """The lowered IR's names for the blob's stages and tensors. Only the wheel's compiler tells them."""
    before_gains: File | None = None
    """The blob as the compiler wrote it. Without the device's rounding, only this gives the model's result."""
    others: dict[str, Artifact] = {}
    """The further blobs that the artifact holds and that must pass too, each by what to call it."""


def kept(artifact: Artifact) -> Kept:
    """Return nothing for a blob that came ready-made, or that a plug-in has put into an artifact of its own."""
    return artifact.kept if isinstance(artifact.kept, Kept) else Kept()
