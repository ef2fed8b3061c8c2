"""Compares the working tree with a revision, a bundle or a report."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from irforge.base import words
from irforge.base.errors import ConfigError, TaskError
from irforge.engine.action import Stale
from irforge.run.build import Build
from irforge.run.doit.database import read_stamps
from irforge.run.git import GitFailed, Repository
from irforge.run.results.entries import entries_of
from irforge.run.review import changes, limits, moving, rows, saved
from irforge.run.review.changes import Change
from irforge.run.review.gathering import Gathered, gather
from irforge.run.review.revision import Revision
from irforge.run.review.rows import Row
from irforge.run.review.side import Side
from irforge.spec.manifest.schema import Baseline


class Comparison(NamedTuple):
    project: str
    side: Side
    rows: list[Row]

    @property
    def regressed(self) -> list[Row]:
        return [row for row in self.rows if row.regressed]


class Comparer:
    def __init__(self, build: Build, accepted: list[str]) -> None:
        self._build, self._accepted = build, accepted
        self._works = [work for work in build.works if not work.unlisted]
        self._judging = {
            (w.model.name, w.precision, w.target.name): w for w in self._works if w.stage.judges and w.target
        }
        self._limits = build.manifest.limits()
        self._stack = contextlib.ExitStack()

    def compare(self, given: str) -> Comparison:
        build = self._build
        with self._stack:
            self._stack.push(lambda kind, error, trace: self._close(error))
            baseline = self._baseline(given)
            known = gather(
                build, self._works, read_stamps(build.places.state), lambda name: build.tell(f"built {name}")
            )
            side = baseline if isinstance(baseline, Side) else baseline.side(known)
            found = rows.paired(side.entries, entries_of(own.outcome for own in known.values()))
            for row in found:
                if row.before and row.after:
                    row.changes, row.causes = (
                        changes.between(row.before, row.after),
                        changes.causes(row.before, row.after),
                    )
            self._measure([row for row in found if row.status == "changed"], side, known)
        for row in found:
            self._judge(row, side)
        self._note_unused(found, side)
        failing = (row.entry for row in found if row.status == "unchanged" and row.entry.verdict == "failed")
        if unbuilt := list(dict.fromkeys(entry.model for entry in failing if not entry.artifact)):
            side.notes.append(f"Not compared, as neither side builds: {words.some(unbuilt)}. A build says why.")
        return Comparison(build.manifest.project, side, found)

    def _close(self, error: BaseException | None) -> None:
        self._build.interrupted = error is not None
        self._build.close()

    def _revision(self, repository: Repository, label: str, commit: str) -> Revision:
        scratch = self._stack.enter_context(self._build.store.scratch())
        revision = Revision(self._build, repository, label, commit, scratch)
        self._stack.push(lambda kind, error, trace: revision.close(interrupted=error is not None))
        return revision

    def _baseline(self, given: str) -> Side | Revision:
        """As for git, a name is a revision before it is a file."""
        try:
            repository = Repository.around(self._build.manifest.root)
            commit = repository.commit(given)
        except ConfigError as error:
            if side := saved.read(self._build, given):
                return side
            if given.endswith((".json", ".gz", ".tgz")):
                raise ConfigError(f"{given} does not exist. Check the path.") from None
            if Path(given).is_dir():
                raise ConfigError(f"{given} holds no provenance.json or last-run.json, and is no revision.") from None
            if isinstance(error, GitFailed):
                raise ConfigError(f'"{given}" is no bundle or report, and no revision can be read. {error}') from None
            raise
        return self._revision(repository, given, commit)

    def _rebuild(self, side: Side, known: dict[str, Gathered]) -> bool:
        """A bundle has no outputs, but its commit can put them back in the store."""
        if side.kind != "bundle" or not re.fullmatch(r"[0-9a-f]{40,64}", side.commit or ""):
            return False
        try:
            repository = Repository.around(self._build.manifest.root)
            self._revision(repository, side.label, repository.commit(side.commit or "")).side(known)
        except ConfigError:
            return False
        return True

    def _measure(self, changed: list[Row], side: Side, known: dict[str, Gathered]) -> None:
        def lacking(row: Row) -> bool:
            before, after = row.before, row.after
            assert before and after
            try:
                if moving.is_measurable(before) and moving.is_measurable(after):
                    work = self._judging[after.name, after.precision, after.target]
                    row.moved = moving.measure(self._build, work, before, after)
            except Stale:
                return True
            except TaskError as error:
                row.notes.append(f"The outputs could not be compared: {error}")
            return False

        pending = [row for row in changed if not row.same_outputs]
        pool = ThreadPoolExecutor(self._build.jobs)
        self._stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for last in (False, True):
            pending = [row for row, lacks in zip(pending, pool.map(lacking, pending), strict=True) if lacks]
            if last or not pending or not self._rebuild(side, known):
                break
        for row in pending:
            row.notes.append(f"No store holds the outputs of {side.label}, so how far they moved is not known.")

    def _judge(self, row: Row, side: Side) -> None:
        before, after, model = row.before, row.after, row.entry.model
        own = self._limits.get(model, self._build.manifest.baseline)
        if before and after:
            if (moved := row.moved) and moved["flipped"] is not None:
                shown = ("", f"{moved['flipped']:,} of {moved['samples']:,}", "")
                row.changes.append(Change("flipped", "", 0, moved["flipped"] / moved["samples"], shown))
            for change in row.changes:
                change.regression = limits.broken_by(change, own, before, after)
            self._note_ungated(row, own)
        elif before and not own.allow_removal:
            row.changes = [Change("removed", "", before.verdict, None, (before.verdict, "", ""), "it is gone")]
        if before and model in side.unknown:
            row.changes = [Change("unknown", "", None, None, ("", "", ""), "it cannot be compared")]
            row.moved, row.notes = None, [side.unknown[model]]
        if before and any(change.regression for change in row.changes):
            row.mark = limits.mark(before, after, row.changes, row.causes)
        for change in row.changes:
            change.accepted = bool(change.regression) and limits.is_accepted(
                change, row.mark, own.accept + self._accepted
            )

    def _note_ungated(self, row: Row, own: Baseline) -> None:
        """A limit that was asked for, and could not be applied, must not look like one that held."""
        before, after = row.before, row.after
        assert before and after
        if after.verdict == "passed" and (gone := [name for name in before.quality if name not in after.metrics]):
            row.notes.append(f"No longer measured, so a drop would not show: {words.some(gone)}.")
        work = self._judging.get((after.name, after.precision, after.target))
        if (
            after.verdict == "unchecked"
            and not after.artifact
            and work
            and work.target
            and work.target.options.optional
        ):
            for change in row.changes:
                change.regression = None
        elif row.rebuilt and after.verdict == "passed":
            asked = {
                "max_latency_increase": changes.timed_alike(before, after),
                "max_work_increase": any(change.kind == "work" for change in row.changes),
                "max_flipped": row.same_outputs or any(change.kind == "flipped" for change in row.changes),
            }
            if unmet := [key for key, known in asked.items() if getattr(own, key) is not None and not known]:
                row.notes.append(
                    f"baseline.{' and '.join(unmet)} did not apply: the two sides have no such figure in common."
                )

    def _note_unused(self, found: list[Row], side: Side) -> None:
        """A misspelt name would leave the default in force."""
        asked: set[str] = set()
        used: set[str | None] = set()
        for row in found:
            own = self._limits.get(row.entry.model, self._build.manifest.baseline)
            asked |= own.metrics.keys()
            used |= {limits.key_of(own, name) for name in row.entry.quality}
        if unused := sorted(asked - used):
            side.notes.append(f"baseline.metrics has {words.some(unused)}, which no model here reports.")
