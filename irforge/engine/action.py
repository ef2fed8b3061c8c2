"""An action is plain data, and its key is the hash of all that can affect its result."""

from typing import Any

import msgspec

from irforge.engine.code import code_digest
from irforge.files import digest_of
from irforge.store.entry import Entry, Stored


class File(msgspec.Struct, frozen=True):
    """Content, known by its hash. It is a user's file at `path`, or an output of the action whose key is `origin`."""

    digest: str
    size: int
    label: str
    """What to call it when it is the reason for a rebuild."""
    path: str | None = None
    origin: str | None = None

    @property
    def stored(self) -> Stored:
        return Stored(self.digest, self.size)


class Action(msgspec.Struct, frozen=True):
    kind: str
    """The module in `converters/` that performs it."""
    toolchain: str
    inputs: dict[str, File]
    options: dict[str, Any]
    host: dict[str, Any] | None = None
    """Facts of the machine, for a result that holds only there. None for a portable result."""
    warm: tuple[str, ...] = ()
    """Imports, as "module" or "module:function", done once in a worker that then forks for each action."""
    device: str | None = None
    """The kind of device that it occupies, one action at a time for each unit."""

    also_needs: tuple[str, ...] = ()
    """Toolchains that it starts programs from."""
    folders: dict[str, str] = {}
    """Where an SDK is on this machine. The worker gets them as an option; the key must cover their content instead."""

    def key(self, toolchain_identity: str) -> str:
        inputs = {name: file.digest for name, file in self.inputs.items()}
        return digest_of([self.kind, toolchain_identity, self.code(), inputs, self.options, self.host])

    def code(self) -> str:
        return code_digest((self.kind, *(step.partition(":")[0] for step in self.warm)))


class Result(msgspec.Struct, frozen=True):
    key: str
    entry: Entry

    @property
    def data(self) -> dict[str, Any]:
        return self.entry.data

    def file(self, name: str, label: str) -> File:
        stored = self.entry.files[name]
        return File(stored.digest, stored.size, label, origin=self.key)


class Stale(Exception):
    """An input changed, or left the store, under a task. What was remembered is dropped, and the task starts again."""
