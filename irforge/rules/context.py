"""All that a rule may do. Whatever it learns through this is recorded, so its task runs again when that changes."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from irforge.engine.action import Action, File, Files, Result
from irforge.spec.manifest.schema import FileSpec, Interpreter, Limits

Data = TypeVar("Data")


class Context(Protocol):
    """Each `key` is the manifest key to blame if something is wrong."""

    tuning: bool
    """Whether Model Optimizer gets irforge's speed-ups."""
    extensions: Path | None
    """The folder of CPU and GPU extensions."""
    limits: Limits
    """The manifest's [build.limits]."""
    stem: str
    """Where this task's files go, less their suffixes."""

    def locate(self, spec: FileSpec, key: str) -> Path:
        """Where a file or folder of the manifest is, after downloading it if need be."""

    def unpacked(self, file: File, key: str) -> Path:
        """A folder with the files of an archive, or with a superblob's default as model.blob."""

    def label(self, path: Path | str) -> str:
        """A path as messages name it."""

    def exists(self, path: Path) -> bool: ...

    def siblings(self, path: Path) -> list[str]:
        """The names in a file's folder."""

    def file(self, path: Path, key: str) -> File:
        """A user's file, as an input for an action."""

    def tree(self, path: Path, key: str, suffixes: tuple[str, ...] = ()) -> Files:
        """The files below a folder, or the one file, by relative name."""

    def readable(self, file: File) -> Path:
        """A path at which to look inside a file."""

    def host(self, kind: str) -> dict[str, Any]:
        """Facts of the machine that does the work for this kind of device."""

    def interpreter(self, toolchain: str) -> Interpreter | None:
        """The one that the manifest names in place of a toolchain."""

    def toolchains(self) -> dict[str, str]:
        """The identity of each that this task has used, and those before it."""

    def run(self, action: Action[Data]) -> Result[Data]:
        """From a store if possible. A failure is raised as a TaskError, in words."""

    def find(self, action: Action[Data]) -> Result[Data] | None:
        """From a store, or not at all."""

    def key(self, action: Action[Any]) -> str: ...

    def trying(self) -> AbstractContextManager[None]:
        """For builds that the user did not ask for. Their notes are dropped, and their logs kept apart."""

    def note(self, text: str) -> None:
        """A warning, or a choice that was made for the user."""
