"""What a step uses to read files and run actions. It records all that the step observes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from irforge import probes
from irforge.engine.action import Action, File, Result
from irforge.engine.hashes import settled_signature
from irforge.errors import TaskError, suggest
from irforge.files import digest_of
from irforge.manifest.model import Target, resolve_path
from irforge.manifest.schema import Download, FileSpec
from irforge.selection import Work

if TYPE_CHECKING:
    from irforge.context import Build


class Job:
    def __init__(self, build: "Build", work: Work) -> None:
        self.build = build
        self.work = work
        self.model = work.model
        self.precision = work.precision
        self.watched: dict[str, str] = {}
        """Probes and their readings, this task's and those of the tasks before it."""
        self.facts: dict[str, str] = {}
        """What went into this task's own actions, by a name fit to give as the reason for a rebuild."""
        self.sources: dict[str, str] = {}
        self.toolchains: dict[str, str] = {}
        self.ran = False
        self.notes: list[str] = []
        self.outputs: dict[Path, File | bytes] = {}
        self.skipped: str | None = None
        """Why the task has no output of its own, although later tasks can go on."""
        self.product: Any = None
        self.report: dict[str, Any] = {}
        """Further fields of the outcome, kept even if the task fails."""

    @property
    def target(self) -> Target:
        assert self.work.target
        return self.work.target

    def earlier(self, step: str) -> "Job":
        """The finished job of the same model's convert or compile step."""
        from irforge.steps.runner import finished

        work = self.work
        while work.step != step and work.after:
            work = work.after
        job = finished(self.build, work)
        self.watched |= job.watched
        for path in job.outputs:
            self.watch(f"file:{self.build.places.relative(path)}")
        return job

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def watch(self, probe: str) -> None:
        self.watched[probe] = probes.read(self.build, probe)

    def host(self, kind: str) -> dict[str, Any]:
        self.watch(f"host:{kind}")
        return self.build.host(kind)

    def label(self, path: Path | str) -> str:
        return self.build.places.relative(path)

    def locate(self, spec: FileSpec, key: str) -> Path:
        """Where a file or folder of the manifest is, after downloading it if need be."""
        if isinstance(spec, Download):
            from irforge.sources.fetch import fetch

            return fetch(self, spec, key)
        return resolve_path(self.build.manifest.root, spec)

    def siblings(self, path: Path) -> list[str]:
        """The names in a file's folder. The task is checked again when they change."""
        self.watch(f"names:{self.label(path.parent)}")
        return sorted(os.listdir(path.parent)) if path.parent.is_dir() else []

    def file(self, path: Path, key: str) -> File:
        """A user's file. `key` is the manifest key that led to it."""
        label = self.label(path)
        try:
            if path.exists() and not path.is_file():
                raise TaskError(f"{label} is not a file. Name the file itself.", key=key)
            digest, self.watched[f"file:{label}"] = self.build.engine.hashes.digest(str(path))
        except FileNotFoundError:
            advice = suggest(path.name, self.siblings(path))
            advice = advice if advice.startswith("Did") else "Paths are relative to the manifest."
            raise TaskError(f"{label} does not exist. {advice}", key=key) from None
        except OSError as error:
            raise TaskError(f"{label} cannot be read: {error.strerror}.", key=key) from None
        self.sources[label] = digest
        return File(digest, path.stat().st_size, label, path=str(path))

    def tree(self, path: Path, key: str, suffixes: tuple[str, ...] = ()) -> dict[str, File]:
        """The files below a folder, or the one file, by relative name."""
        if not path.is_dir():
            return {path.name: self.file(path, key)}
        label, files = self.label(path), {}
        self.watched[f"folder:{label}"] = probes.folder_state(str(path), settled_signature)
        for name, inside in probes.walk(str(path)):
            if not suffixes or name.lower().endswith(suffixes):
                digest = self.build.engine.hashes.digest(inside)[0]
                files[name] = File(digest, os.path.getsize(inside), label, path=inside)
        self.sources[f"{label}/"] = tree_digest(files) if not suffixes else ""
        return files

    def run(self, action: Action) -> Result:
        self._observe(action)
        log = self.build.places.logs / self.model.name / f"{self._log_stem()}-{action.kind}.log"
        timeout, force = self.model.table.timeout, self.build.settings.force
        result, ran = self.build.engine.run(action, timeout=timeout, log=log, force=force)
        self.ran |= ran
        return self._accept(result)

    def find(self, action: Action) -> Result | None:
        """An action's result if a store has it. It is never run."""
        result = self.build.engine.find(self.build.engine.key(action))
        if result:
            self._observe(action)
        return result and self._accept(result)

    def _accept(self, result: Result) -> Result:
        for text in result.data.get("notes", ()):
            self.note(text)
        return result

    def _log_stem(self) -> str:
        return "-".join([self.work.step, self.precision, *([self.target.folder] if self.work.target else [])])

    def _observe(self, action: Action) -> None:
        toolchains = self.build.engine.toolchains
        identity = self.toolchains[action.toolchain] = toolchains.identity(action.toolchain)
        if toolchains.override(action.toolchain):
            self.watched[f"toolchain:{action.toolchain}"] = identity
        groups: dict[str, list[Any]] = {}
        for name, file in action.inputs.items():
            groups.setdefault(file.label, []).append([name, file.digest])
        facts = {label: digest_of(group) for label, group in groups.items()}
        for name, value in action.options.items():
            nested = value if name in ("params", "settings") else {name: value}
            facts |= {f"option {key}": digest_of(item) for key, item in nested.items()}
        facts |= {f"the {action.toolchain} toolchain": identity, f"irforge's {action.kind}": action.code()}
        if action.host:
            facts["the machine or its devices"] = digest_of(action.host)
        for name, value in facts.items():
            self.facts.setdefault(name, value[:8])


def tree_digest(files: dict[str, File]) -> str:
    return digest_of({name: file.digest for name, file in files.items()})
