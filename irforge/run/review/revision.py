"""The results of a git revision. What it shares with the working tree is not looked at twice."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.base import words
from irforge.base.errors import ConfigError
from irforge.run.build import Build
from irforge.run.git import Repository
from irforge.run.ownership import texts_in
from irforge.run.performing import evaluate
from irforge.run.recorder import Recorder
from irforge.run.results.entries import Entry, entries_of
from irforge.run.review.checkout import Checkout
from irforge.run.review.gathering import Gathered, gather, judging
from irforge.run.review.side import Side
from irforge.run.tasks import Task
from irforge.spec import selection
from irforge.spec.manifest.model import resolve_path
from irforge.spec.manifest.text import check_depth, parse_toml, read_text

if TYPE_CHECKING:
    from irforge.engine.engine import Engine


class _Earlier(Build):
    """The revision's manifest and files, with the working tree's stores and workers."""

    def __init__(self, now: Build, checkout: Checkout, manifest: Path) -> None:
        self._now, self._checkout = now, checkout
        mode = "read-write" if now.remote_writable else "read-only"
        super().__init__(now.settings._replace(manifest=manifest, remote=now.remote or "", remote_mode=mode))
        self.store, self.tell, self.places.logs = now.store, now.tell, now.places.logs / ".baseline"
        self.places.cache, self.places.state = now.places.cache, now.places.state

    @property
    def engine(self) -> "Engine":
        return self._now.engine if self.manifest.toolchains == self._now.manifest.toolchains else super().engine

    def take_cache(self, *, writing: bool) -> None:
        """Do nothing, as the revision's own cache folder is never used."""

    def select(self) -> list[selection.Chosen]:
        return selection.select(self.manifest, self.settings, lenient=True)

    def located(self, path: Path) -> Path:
        if not path.is_relative_to(self.root):
            return self._checkout.inside(path)
        if ".." in path.parts:  # Not only the manifest names paths: so does a configuration of Accuracy Checker's.
            self._checkout.reach(path)
        return path

    def lasting(self, path: str) -> str:
        return os.path.realpath(path)


def _reached(root: Path, manifest: Path, top: Path) -> tuple[set[Path], int]:
    """Return the paths that a manifest's strings would be, and how many folders above `top` the furthest goes."""
    check_depth(raw := parse_toml(read_text(manifest), manifest), manifest)
    paths = {text: Path(os.path.normpath(resolve_path(root, text))) for text in set(texts_in(raw)) - {""}}
    outside = (path for text, path in paths.items() if ".." in text)
    shared = (len(Path(os.path.commonpath([top, path])).parts) for path in outside)
    return set(paths.values()), len(top.parts) - min(shared, default=len(top.parts))


class Revision:
    """A revision to compare with. It is laid out at once, so that a mistake shows before anything is built."""

    def __init__(self, now: Build, repository: Repository, label: str, commit: str, scratch: Path) -> None:
        self._now, self._side = now, Side(kind="revision", label=label, commit=commit)
        self._checkout = checkout = Checkout(repository, commit, scratch)
        self._root = now.manifest.root.resolve()
        self._build: Build | None = None
        self._touched: dict[tuple[str, bool], bool] = {}
        real = (self._root / now.manifest.path.name).resolve()
        manifest = checkout.inside(self._root / now.manifest.path.name)
        if real.is_relative_to(repository.top):
            checkout.write([real.relative_to(repository.top).as_posix()])
        if not real.is_relative_to(repository.top) or not checkout.inside(real).is_file():
            self._side.notes.append(f"{label} has no {now.manifest.path.name}, so every model is new.")
            return
        try:
            checkout.complete(*_reached(self._root, checkout.inside(real), repository.top))
            self._build = _Earlier(now, checkout, manifest)
        except ConfigError as error:
            raise ConfigError(f"{label} cannot be built: {self._plainly(str(error))}") from None

    def close(self, *, interrupted: bool) -> None:
        if self._build:
            self._build.interrupted = interrupted
            self._build.close()

    def side(self, known: dict[str, Gathered]) -> Side:
        """Return the revision's results. `known` are those of the working tree."""
        side, build = self._side, self._build
        if not build:
            return side
        tasks = [task for task in build.tasks if not task.unlisted]
        twins = {task.name: task for task in self._now.tasks}
        differing = {
            task.model.name
            for task in tasks
            if not self._is_shared(build, task, twins.get(task.name), known.get(task.name))
        }

        def tell(name: str) -> None:
            build.tell(f"built {name} of {side.label}")

        gathered = known | gather(build, [task for task in tasks if task.model.name in differing], {}, tell)
        outcomes = [gathered[task.name].outcome for task in tasks]
        for outcome in (outcome for outcome in outcomes if outcome.model in differing):
            outcome.reason = self._plainly(outcome.reason)
        side.entries = entries_of(outcomes)
        self._note_what_is_lent(build, tasks)
        results = [(task, gathered[task.name]) for task in tasks if task.model.name in differing]
        built = {
            task.model.family for task in self._now.tasks if task.name in known and known[task.name].outcome.artifact
        }
        mended = [pair for pair in results if pair[0].model.family in built]
        self._note_failed_downloads(build, mended)
        self._note_what_is_lost(build, mended)
        self._note_pointers(build, results)
        limits = self._now.manifest.limits()
        if moved := [name for name, old in build.manifest.limits().items() if limits.get(name, old) != old]:
            side.notes.append(f"The baseline table has changed for {words.some(moved)}. The working tree's applies.")
        return side

    def recorder(self, entry: Entry) -> Recorder | None:
        """Return the task that validates one of its entries, from the stores."""
        task = self._build and judging(self._build.tasks).get((entry.name, entry.precision, entry.target))
        return evaluate(self._build, task)[1] if self._build and task else None

    def _plainly(self, text: str) -> str:
        """Return a text without the folder that the revision was written to."""
        folder = self._checkout.inside(self._root)
        return text.replace(f"{folder}/", "").replace(f"{os.path.relpath(folder)}/", "")

    def _is_shared(self, build: Build, task: Task, twin: Task | None, result: Gathered | None) -> bool:
        """Tell whether a task has the settings of its twin in the working tree, and would observe all the same."""
        now = self._now
        if not (twin and result) or result.stops or task.variant != twin.variant:
            return False
        if (build.manifest.toolchains, build.tuning) != (now.manifest.toolchains, now.tuning):
            return False
        for kind, _, subject in (probe.partition(":") for probe in result.probes):
            if kind == "pin" and build.lock.pin(subject) != now.lock.pin(subject):
                return False
            if kind in ("file", "folder", "names") and self._touches(subject, kind == "names"):
                return False
        return True

    def _touches(self, label: str, listing: bool) -> bool:
        if (label, listing) not in self._touched:
            self._touched[label, listing] = self._checkout.touches(self._root / label, listing=listing)
        return self._touched[label, listing]

    def _note_what_is_lent(self, build: Build, tasks: list[Task]) -> None:
        """Note the files that both sides read, as git holds none. Only the revision's lock can show a change."""
        side = self._side
        labels = {label for entry in side.entries for label in entry.sources if "://" not in label}
        paths = {label: build.located(resolve_path(build.manifest.root, label)) for label in sorted(labels)}
        lent = [label for label, path in paths.items() if path.exists() and self._checkout.lends(path)]
        if lent:
            side.notes.append(f"{side.label} does not hold {words.some(lent)}, so both sides read the working tree's.")
        locked = {task.model.name for task in tasks if task.name in build.lock.content.artifacts}
        for entry in (entry for entry in side.entries if entry.artifact and entry.name not in locked):
            if unrecorded := [label for label in lent if entry.artifact and label in entry.artifact.sources]:
                side.unknown[entry.model] = (
                    f"{side.label} has neither {unrecorded[0]} nor a lock that records it, so a change to it would not "
                    "show. Commit models.lock, or compare with a bundle or a saved report."
                )
        sources = {entry.name: entry.sources for entry in side.entries}
        for task in tasks if lent else ():
            record, read = build.lock.content.artifacts.get(task.name), sources.get(task.model.name, {})
            for label, digest in record.sources.items() if record else ():
                if read.get(label, digest) != digest and label in lent:
                    side.unknown[task.model.family] = (
                        f"The lock of {side.label} records another {label} than the working tree has, and git does "
                        "not hold that file. Compare with a bundle or a saved report of it."
                    )

    def _note_failed_downloads(self, build: Build, results: list[tuple[Task, Gathered]]) -> None:
        """Note each model whose download is gone. Only a lock that lacks the task shows that it never passed."""
        for task, result in results:
            recorded = build.lock.path.exists() and task.stage.locked(task.variant)
            if result.unfetched and not (recorded and task.name not in build.lock.content.artifacts):
                cause = result.outcome.reason.partition("\n")[0]
                self._side.unknown[task.model.family] = (
                    f"{self._side.label} needs a download that cannot be had: {cause} "
                    "Bring it back, or compare with a bundle or a saved report."
                )

    def _note_what_is_lost(self, build: Build, results: list[tuple[Task, Gathered]]) -> None:
        """Note each model that built, as its lock shows, but whose download or untracked file is now gone."""
        for task, result in results:
            record = build.lock.content.artifacts.get(task.name) if result.outcome.status == "failed" else None
            for label in record.sources if record else ():
                if "://" in label or not build.located(resolve_path(build.manifest.root, label)).exists():
                    cause = result.outcome.reason.partition("\n")[0]
                    self._side.unknown[task.model.family] = (
                        f"The lock of {self._side.label} records that it built, but it does not now: {cause} "
                        "Bring back its source, or compare with a bundle or a saved report of it."
                    )

    def _note_pointers(self, build: Build, results: list[tuple[Task, Gathered]]) -> None:
        """Note each model that fails for a Git LFS pointer, or it would pass for one that the change has mended."""
        for task, result in results:
            for kind, _, label in (probe.partition(":") for probe in result.probes if result.stops):
                path = build.located(resolve_path(build.manifest.root, label)).resolve()
                if kind in ("file", "folder") and any(
                    pointer.is_relative_to(path) for pointer in self._checkout.pointers
                ):
                    self._side.unknown[task.model.family] = (
                        f"For {label} of {self._side.label}, git gave a Git LFS pointer. Run `git lfs install`, "
                        "without --skip-smudge, and unset GIT_LFS_SKIP_SMUDGE."
                    )
