"""models.lock: what each portable artifact was made from, and the checksums of downloads that had none."""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from irforge.base.errors import ConfigError
from irforge.base.files import write_atomically
from irforge.engine.store.local import file_lock

FORMAT = 1


class Record(msgspec.Struct, omit_defaults=True):
    sources: dict[str, str]
    options: str
    """The hash of the settings that were read."""
    toolchains: dict[str, str]
    outputs: dict[str, str]
    read: str | None = None
    """The keys of the model's table that were read. A record of irforge 0.1 has only the fields above."""
    filters: dict[str, str] = {}
    """The suffixes that count, for each folder of `sources` that was read in part."""
    code: dict[str, str] = {}
    """The hash of each action's code, with the worker and its fixed environment."""
    provider: str | None = None


class Content(msgspec.Struct):
    format: int = FORMAT
    downloads: dict[str, str] = {}
    artifacts: dict[str, Record] = {}


class LockFile:
    def __init__(self, path: Path, state: Path) -> None:
        self.path = path
        self._guard = state / "lockfile.lock"
        self.content = self._read()
        self._new = Content()

    def pin(self, url: str) -> str | None:
        return self._new.downloads.get(url) or self.content.downloads.get(url)

    def set_pin(self, url: str, digest: str) -> None:
        self._new.downloads[url] = digest

    def record(self, task_name: str, record: Record) -> None:
        if self.content.artifacts.get(task_name) != record:
            self._new.artifacts[task_name] = record

    def save(self, wanted: Callable[[str], bool]) -> None:
        """Merge this run's records into the file, and drop those of tasks that the manifest no longer has."""
        if self._new == Content() and all(map(wanted, self.content.artifacts)):
            return
        with file_lock(self._guard):
            old = self._read()
            artifacts = {
                task_name: record
                for task_name, record in (old.artifacts | self._new.artifacts).items()
                if wanted(task_name)
            }
            merged = Content(FORMAT, old.downloads | self._new.downloads, artifacts)
            if merged != old:
                text = msgspec.json.format(msgspec.json.encode(merged, order="deterministic"))
                write_atomically(self.path, text + b"\n")

    def _read(self) -> Content:
        try:
            raw = self.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            if (version := re.search(rb'"format":\s*(\d{1,9})', raw)) and int(version[1]) > FORMAT:
                raise ConfigError(
                    f"{self.path} has format {int(version[1])}, and this irforge reads {FORMAT}. Upgrade irforge."
                )
            return msgspec.json.decode(raw, type=Content)
        except (FileNotFoundError, NotADirectoryError):
            return Content()
        except (OSError, msgspec.DecodeError) as error:
            raise ConfigError(
                f"{self.path} cannot be read: {error}. Restore it from version control (after a merge conflict, "
                "either side will do), or delete it; the next build writes it again."
            ) from None
