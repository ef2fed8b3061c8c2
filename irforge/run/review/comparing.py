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
from irforge.run.performing import evaluate
from irforge.run.recorder import Recorder
from irforge.run.results.entries import Entry, entries_of
from irforge.run.review import changes, limits, moving, rows, saved, timing, vouching
from irforge.run.review.changes import Change
from irforge.run.review.gathering import Gathered, gather, judging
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
        self._tasks = [task for task in build.tasks if not task.unlisted]
        self._judging = judging(self._tasks)
        self._limits = build.manifest.limits()
        self._stack = contextlib.ExitStack()

    def compare(self, label: str) -> Comparison:
        build = self._build
        with self._stack:
            self._stack.push(lambda kind, error, trace: self._close(error))
            baseline = self._baseline(label)
            known = gather(
                build, self._tasks, read_stamps(build.places.state), lambda name: build.tell(f"built {name}")
            )
            side = baseline if isinstance(baseline, Side) else baseline.side(known)
            pairs = rows.paired(side.entries, entries_of(gathered.outcome for gathered in known.values()))
            for row in pairs:
                if row.before and row.after:
                    row.changes, row.causes = (
                        changes.between(row.before, row.after),
                        changes.causes(row.before, row.after),
                    )
            self._measure([row for row in pairs if row.status == "changed"], side, known)
            for row in (row for row in pairs if row.before and row.after):
                self._time(row, None if isinstance(baseline, Side) else baseline)
        for row in pairs:
            self._judge(row, side)
        self._note_unused(pairs, side)
        failing = (row.entry for row in pairs if row.status == "unchanged" and row.entry.verdict == "failed")
        if unbuilt := list(dict.fromkeys(entry.model for entry in failing if not entry.artifact)):
            side.notes.append(f"Not compared, as neither side builds: {words.some(unbuilt)}. A build says why.")
        return Comparison(build.manifest.project, side, pairs)

    def _close(self, error: BaseException | None) -> None:
        self._build.interrupted = error is not None
        self._build.close()

    def _revision(self, repository: Repository, label: str, commit: str) -> Revision:
        scratch = self._stack.enter_context(self._build.store.scratch())
        revision = Revision(self._build, repository, label, commit, scratch)
        self._stack.push(lambda kind, error, trace: revision.close(interrupted=error is not None))
        return revision

    def _baseline(self, label: str) -> Side | Revision:
        """Return what the label names. As for git, a name is a revision before it is a file."""
        try:
            repository = Repository.around(self._build.manifest.root)
            commit = repository.commit(label)
        except ConfigError as error:
            if side := saved.read(self._build, label):
                return side
            if label.endswith((".json", ".gz", ".tgz")):
                raise ConfigError(f"{label} does not exist. Check the path.") from None
            if Path(label).is_dir():
                raise ConfigError(f"{label} holds no provenance.json or last-run.json, and is no revision.") from None
            if isinstance(error, GitFailed):
                raise ConfigError(f'"{label}" is no bundle or report, and no revision can be read. {error}') from None
            raise
        return self._revision(repository, label, commit)

    def _rebuild(self, side: Side, known: dict[str, Gathered]) -> bool:
        """Build a bundle's commit, to put the outputs that it lacks back in the store. Tell whether it could."""
        if side.kind != "bundle" or not re.fullmatch(r"[0-9a-f]{40,64}", side.commit or ""):
            return False
        try:
            repository = Repository.around(self._build.manifest.root)
            self._revision(repository, side.label, repository.commit(side.commit or "")).side(known)
        except ConfigError:
            return False
        return True

    def _recorder(self, entry: Entry) -> Recorder:
        return evaluate(self._build, self._judging[entry.name, entry.precision, entry.target])[1]

    def _baseline_of(self, row: Row) -> Baseline:
        return self._limits.get(row.entry.model, self._build.manifest.baseline)

    def _measure(self, changed: list[Row], side: Side, known: dict[str, Gathered]) -> None:
        def lacking(row: Row) -> bool:
            before, after = row.before, row.after
            assert before and after
            if not moving.is_measurable(after):
                return False
            try:
                row.vouched = vouching.vouched(recorder := self._recorder(after), before, after)
                row.moved = moving.measure(recorder, before, after) if moving.is_measurable(before) else None
            except Stale:
                return True
            except TaskError as error:
                row.unmeasured = f"The outputs could not be compared: {error}"
            return False

        pending = [row for row in changed if not row.same_outputs]
        pool = ThreadPoolExecutor(self._build.jobs)
        self._stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for last in (False, True):
            pending = [row for row, lacks in zip(pending, pool.map(lacking, pending), strict=True) if lacks]
            if last or not pending or not self._rebuild(side, known):
                break
        for row in pending:
            row.unmeasured = f"No store holds the outputs of {side.label}, so how far they moved is not known."

    def _time(self, row: Row, revision: Revision | None) -> None:
        """Add the latency. A toolchain is installed for it only if there is a limit to hold it to."""
        before, after, in_turn = row.before, row.after, False
        assert before and after
        asked = self._baseline_of(row).max_latency_increase is not None
        if revision and row.rebuilt and before.latency_ms and after.latency_ms and before.evidence == after.evidence:
            earlier, recorder = revision.recorder(before), self._recorder(after)
            old, new = earlier and timing.action_of(earlier), timing.action_of(recorder)
            if earlier and old and new and (asked or self._build.engine.toolchains.is_ready(new.toolchain)):
                try:
                    row.before, row.after = before, after = timing.in_turn(
                        (before, earlier, old), (after, recorder, new)
                    )
                    in_turn = True
                except (Stale, TaskError) as error:
                    row.notes.append(f"The two sides could not be timed: {error}")
        if before.latency or after.latency:
            row.changes.append(changes.latency(before, after, in_turn=in_turn))
        if asked and row.rebuilt and after.latency_ms and not in_turn:
            why = "max_latency_increase needs both sides timed now, which takes a revision as the baseline"
            row.changes.append(Change("unknown", "latency", None, None, ("", "", ""), why))

    def _judge(self, row: Row, side: Side) -> None:
        before, after, baseline = row.before, row.after, self._baseline_of(row)
        if before and after:
            for change in row.changes:
                change.regression = change.regression or limits.broken_by(change, baseline, before, after)
            row.changes += limits.of_the_outputs(row, baseline)
            row.notes += filter(None, [row.unmeasured])
            self._note_ungated(row, baseline)
        elif before and not baseline.allow_removal:
            row.changes = [Change("removed", "", before.verdict, None, (before.verdict, "", ""), "it is gone")]
        if before and before.model in side.unknown:
            row.changes = [Change("unknown", "", None, None, ("", "", ""), "it cannot be compared")]
            row.moved, row.notes = None, [side.unknown[before.model]]
        if before and any(change.regression for change in row.changes):
            row.mark = limits.mark(before, after, row.changes, row.causes)
        for change in row.changes:
            change.accepted = bool(change.regression) and limits.is_accepted(
                change, row.mark, baseline.accept + self._accepted
            )

    def _note_ungated(self, row: Row, baseline: Baseline) -> None:
        """Note each limit that was asked for and could not be applied, as it must not look like one that held."""
        before, after = row.before, row.after
        assert before and after
        if after.verdict == "passed" and (gone := [name for name in before.quality if name not in after.metrics]):
            row.notes.append(f"No longer measured, so a drop would not show: {words.some(gone)}.")
        task = self._judging.get((after.name, after.precision, after.target))
        if (
            after.verdict == "unchecked"
            and not after.artifact
            and task
            and task.target
            and task.target.options.optional
        ):
            for change in row.changes:
                change.regression = None
        elif row.rebuilt and after.verdict == "passed":
            asked = {
                "max_latency_increase": bool(after.latency_ms),
                "max_work_increase": any(change.kind == "work" for change in row.changes),
                "max_flipped": row.same_outputs or any(change.kind == "flipped" for change in row.changes),
            }
            if unmet := [key for key, known in asked.items() if getattr(baseline, key) is not None and not known]:
                row.notes.append(
                    f"baseline.{' and '.join(unmet)} did not apply: the two sides have no such figure in common."
                )

    def _note_unused(self, pairs: list[Row], side: Side) -> None:
        """Note the names in baseline.metrics that nothing reports, as a misspelt one leaves the default in force."""
        asked: set[str] = set()
        used: set[str | None] = set()
        for row in pairs:
            baseline = self._baseline_of(row)
            asked |= baseline.metrics.keys()
            used |= {limits.key_of(baseline, name) for name in row.entry.quality}
        if unused := sorted(asked - used):
            side.notes.append(f"baseline.metrics has {words.some(unused)}, which no model here reports.")
