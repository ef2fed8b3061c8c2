"""The results that a release bundle or a saved last-run.json holds."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from irforge.base import words
from irforge.base.errors import ConfigError
from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.run.release.scanning import NoBundle
from irforge.run.release.statement import PROVENANCE
from irforge.run.release.verifying import verify
from irforge.run.results.entries import Entry, entries_of
from irforge.run.review.side import Side
from irforge.spec.selection import shard_of

_REPORT = "last-run.json"
_MAX_REPORT = 256 << 20


class _Report(msgspec.Struct):
    schema: Literal[1]
    tasks: list[Outcome]


def _bundle(path: Path, label: str) -> Side:
    try:
        verified = verify(path)
    except NoBundle as error:
        raise ConfigError(str(error)) from None
    if verified.problems or not verified.release:
        named = words.some([f"{problem.name} is {problem.what}" for problem in verified.problems])
        raise ConfigError(words.one_line(f"{path} is not as it was released: {named}. Get a whole copy."))
    release = verified.release
    notes = [f"{label} was built with uncommitted changes."] if release.dirty else []
    return Side(kind="bundle", label=label, commit=release.commit, entries=release.artifacts, notes=notes)


def _report(path: Path, label: str) -> Side:
    if path.stat().st_size > _MAX_REPORT:
        raise ConfigError(f"{path} is larger than the limit of {_MAX_REPORT >> 20} MB for a report.")
    try:
        entries = entries_of(msgspec.json.decode(path.read_text("utf-8-sig"), type=_Report).tasks)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        advice = f"Give a copy of cache/reports/{_REPORT}, a release bundle or a revision."
        raise ConfigError(f"{path} is no report that this irforge reads: {str(error)[:200]}. {advice}") from None
    if not any(entry.verdict != "unchecked" for entry in entries):
        raise ConfigError(f"{path} is from a run that validated nothing. Save the {_REPORT} of `irforge validate`.")
    notes = []
    if any(entry.verdict == "passed" and not entry.artifact for entry in entries):
        notes.append(f"{label} is from an earlier irforge, which recorded no interfaces and no outputs to compare.")
    return Side(kind="report", label=label, entries=entries, notes=notes)


def _is_selected(build: Build, entry: Entry, targets: set[str]) -> bool:
    def matches(patterns: list[str], *names: str) -> bool:
        return not patterns or any(fnmatchcase(name, pattern) for name in names for pattern in patterns)

    settings = build.settings
    device = entry.artifact.device if entry.artifact else entry.target
    return (
        matches(settings.models, entry.model, entry.name)
        and matches(settings.precisions, entry.precision)
        and (not settings.targets or bool({entry.target.casefold(), device.casefold()} & targets))
        and (not settings.shard or shard_of(entry.model, settings.shard[1]) == settings.shard[0])
    )


def read(build: Build, label: str) -> Side | None:
    """Return a bundle's or a report's results. Anything else, even a folder, may name a revision, and gives None."""
    path = Path(label)
    if path.is_dir():
        bundled = (path / PROVENANCE).exists()
        side = (
            _bundle(path, label) if bundled else _report(path / _REPORT, label) if (path / _REPORT).exists() else None
        )
    elif path.is_file():
        with open(path, "rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        side = _bundle(path, label) if packed or label.endswith((".gz", ".tgz")) else _report(path, label)
    else:
        return None
    if side:
        targets = {
            name.casefold()
            for name in (*build.settings.targets, *(task.target.name for task in build.tasks if task.target))
        }
        side.entries = [entry for entry in side.entries if _is_selected(build, entry, targets)]
    return side
