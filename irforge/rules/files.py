"""What the frameworks' modules share: finding and checking a model's files."""

from pathlib import Path
from typing import NamedTuple

from irforge.base.errors import TaskError
from irforge.engine.action import File
from irforge.rules.context import Context
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import FileSpec


class Found(NamedTuple):
    path: Path
    file: File
    kind: str | None


def checked(ctx: Context, spec: FileSpec | Path, key: str, *kinds: str) -> Found:
    """Return a model file that exists, is whole, and is not plainly something other than these kinds."""
    from irforge.rules import sniff

    path = spec if isinstance(spec, Path) else ctx.locate(spec, key)
    file = ctx.file(path, key)
    kind, problem = sniff.examine(path, kinds)
    if problem:
        raise TaskError(f"{file.label} {problem}.", key=key)
    return Found(path, file, kind)


def file_of(ctx: Context, model: Model, key: str, *kinds: str) -> Found:
    """Return the file that one of the model's keys names."""
    return checked(ctx, model.sources[key], key, *kinds)


def contains(path: Path, *needles: bytes) -> bool:
    from irforge.converters.base import protobuf

    with protobuf.mapped(path) as content:
        return any(content.find(needle) >= 0 for needle in needles)
