"""What a manifest may name. The rules know that, and hand it to the manifest's reader."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

import msgspec

from irforge.spec.manifest import schema


class SourceKind(Protocol):
    @property
    def forms(self) -> tuple[tuple[str, ...], ...]: ...

    @property
    def keys(self) -> tuple[str, ...]: ...

    @property
    def ovc(self) -> bool: ...

    @property
    def mo(self) -> bool: ...


class TargetKind(Protocol):
    @property
    def options(self) -> type[schema.TargetOptions]: ...

    @property
    def refused(self) -> Mapping[str, str]: ...

    @property
    def precisions(self) -> tuple[str, ...]: ...

    @property
    def members(self) -> tuple[str, ...]: ...


class Catalogue(NamedTuple):
    formats: Mapping[str, SourceKind]
    target: Callable[[str], TargetKind | None]
    target_kinds: Callable[[], list[str]]
    provider: Callable[[str], str | None]
    """The package, with its version, that adds a kind of target."""
    toolchains: Callable[[], Collection[str]]
    preset: Callable[[str], tuple[str, Mapping[str, Any]] | None]
    """The kind of device and the options that a name such as OAK stands for."""
    presets: Collection[str]

    @property
    def model_table(self) -> type[schema.ModelTable]:
        return _with_sources(tuple(key for framework in self.formats.values() for key in framework.keys))


@functools.cache
def _with_sources(keys: tuple[str, ...]) -> type[schema.ModelTable]:
    fields = [(key, schema.FileSpec | None, None) for key in keys]
    return msgspec.defstruct("ModelTable", fields, bases=(schema.ModelTable,), kw_only=True)  # type: ignore[return-value]
