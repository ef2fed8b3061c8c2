"""The seam for source frameworks."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from irforge.base.errors import TaskError
from irforge.engine.action import File
from irforge.rules.context import Context
from irforge.rules.products import Source
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import FileSpec


class Framework(NamedTuple):
    forms: tuple[tuple[str, ...], ...]
    """Each combination of manifest keys that names one source. The manifest gets these keys from here."""
    gather: Callable[[Context, Model], Source]
    """Finds the model's files, side files included."""
    ovc: bool
    """Whether today's OpenVINO reads it."""
    seconds: float
    """A small model's conversion time, for starting the longest first."""
    bytes_a_second: dict[str, float] = {}
    """For a key whose file is much slower to convert than weights are."""
    ready: bool = False
    """It needs no Model Optimizer, and may be another task's output."""

    @property
    def keys(self) -> tuple[str, ...]:
        return _keys(self.forms)


@functools.cache
def _keys(forms: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for form in forms for key in form))


class Found(NamedTuple):
    path: Path
    file: File
    kind: str | None


def checked(ctx: Context, spec: FileSpec | Path, key: str, *kinds: str) -> Found:
    """A model file that exists, is whole, and is not plainly something other than these kinds."""
    from irforge.rules.sources import sniff

    path = spec if isinstance(spec, Path) else ctx.locate(spec, key)
    file = ctx.file(path, key)
    kind, problem = sniff.examine(path, kinds)
    if problem:
        raise TaskError(f"{file.label} {problem}.", key=key)
    return Found(path, file, kind)


def own(ctx: Context, model: Model, key: str, *kinds: str) -> Found:
    """The file that one of the model's keys names."""
    return checked(ctx, model.sources[key], key, *kinds)


def contains(path: Path, *needles: bytes) -> bool:
    from irforge.base.readers import protobuf

    with protobuf.mapped(path) as content:
        return any(content.find(needle) >= 0 for needle in needles)
