"""The seam for source frameworks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from irforge.errors import TaskError
from irforge.manifest.schema import FileSpec

if TYPE_CHECKING:
    from irforge.engine.action import File
    from irforge.steps.job import Job


class Tool(NamedTuple):
    """A module of `converters/`, the toolchain that it runs in, and the imports to do ahead of it."""

    kind: str
    toolchain: str
    warm: tuple[str, ...] = ()


class Source(NamedTuple):
    files: dict[str, "File"]
    """Under the fixed names that the converters expect."""
    form: dict[str, Any]
    """At least `framework` and `path`, the main file's fixed name."""
    reference: Tool | None
    """Runs the original."""
    mo_toolchain: str = "mo"


class Framework(Protocol):
    KEYS: tuple[tuple[str, ...], ...]
    """Each combination of manifest keys that names one source."""
    OVC: bool
    """Whether today's OpenVINO reads it."""
    SECONDS: float
    """A small model's conversion time, for starting the longest first."""

    def gather(self, job: "Job") -> Source:
        """Finds the model's files, side files included."""


class Found(NamedTuple):
    path: Path
    file: "File"
    kind: str | None


def checked(job: "Job", spec: FileSpec | Path, key: str, *kinds: str) -> Found:
    """A model file that exists, is whole, and is not plainly something other than these kinds."""
    from irforge.sources import sniff

    path = spec if isinstance(spec, Path) else job.locate(spec, key)
    file = job.file(path, key)
    kind, problem = sniff.examine(path, kinds)
    if problem:
        raise TaskError(f"{file.label} {problem}.", key=key)
    return Found(path, file, kind)


def own(job: "Job", key: str, *kinds: str) -> Found:
    """The file that one of the model's keys names."""
    return checked(job, getattr(job.model.table, key), key, *kinds)


def contains(path: Path, *needles: bytes) -> bool:
    from irforge.sources.protobuf import mapped

    with mapped(path) as content:
        return any(content.find(needle) >= 0 for needle in needles)
