"""Pairs the artifacts of the two sides. Each pair is a row of the comparison."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from irforge.converters.validate.scoring.contracts import Moved
from irforge.run.results.choosing import standing
from irforge.run.results.entries import Entry
from irforge.run.review.changes import Change

_Groups = dict[tuple[str, str], tuple[dict[str, Entry], dict[str, Entry]]]
"""Each side's entries by their precision, for each model and target."""


class Row(Struct):
    before: Entry | None
    after: Entry | None
    changes: list[Change] = []
    causes: list[Change] = []
    moved: Moved | None = None
    vouched: set[str] = set()
    """The outputs that a metric against truth vouches for."""
    unmeasured: str = ""
    """Why `moved` is not known."""
    notes: list[str] = []
    mark: str = ""
    """What `baseline.accept` takes to accept its regressions."""

    @property
    def entry(self) -> Entry:
        entry = self.after or self.before
        assert entry
        return entry

    @property
    def regressed(self) -> bool:
        return any(change.regression and not change.accepted for change in self.changes)

    @property
    def same_outputs(self) -> bool:
        old, new = (
            (entry.trial.inputs, entry.trial.outputs) if entry and entry.trial else None
            for entry in (self.before, self.after)
        )
        return bool(old and old[1] and old == new)

    @property
    def rebuilt(self) -> bool:
        old, new = (entry.artifact if entry else None for entry in (self.before, self.after))
        return bool(old and new and old.files != new.files)

    @property
    def status(self) -> Literal["added", "removed", "changed", "unchanged"]:
        if not (self.before and self.after):
            return "added" if self.after else "removed"
        return (
            "changed" if self.causes or self.rebuilt or any(change.differs for change in self.changes) else "unchanged"
        )


def _exists(entry: Entry) -> bool:
    """Tell whether an entry stands for anything. It does not if its target was skipped."""
    return bool(entry.verdict != "unchecked" or entry.artifact)


def _likeness(old: Entry, new: Entry) -> tuple[int, ...]:
    """Return the signs that one is the other under a new name, the surest first."""

    def files(entry: Entry) -> set[str]:
        return {part for pair in entry.artifact.sources.items() for part in pair} if entry.artifact else set()

    def shapes(entry: Entry) -> object:
        interface = entry.artifact and entry.artifact.interface
        return interface and [tensor.shape for tensor in (*interface.inputs, *interface.outputs)]

    devices = {entry.artifact.device for entry in (old, new) if entry.artifact}
    if old.target != new.target and (old.model != new.model or len(devices) > 1):
        return ()
    same_data = bool(old.trial and new.trial and old.trial.sources.keys() & new.trial.sources.keys())
    broke = old.verdict == "passed" and new.verdict == "failed"  # What does not build shows nothing else of itself.
    signs = (len(files(old) & files(new)), bool(old.artifact) and shapes(old) == shapes(new), same_data, broke)
    return (*signs, -len(set(old.model) ^ set(new.model))) if any(signs) else ()


def _follow_renames(groups: _Groups) -> None:
    """Move the entries of each model that is gone to the new one that is most like it."""
    gone = {key: next(iter(old.values())) for key, (old, new) in groups.items() if not new}
    come = {key: next(iter(new.values())) for key, (old, new) in groups.items() if not old}
    alike = ((_likeness(old, new), was, now) for was, old in gone.items() for now, new in come.items())
    for _, was, now in sorted((match for match in alike if match[0]), reverse=True):
        if was in groups and not groups[now][0]:
            groups[now][0].update(groups.pop(was)[0])


def paired(before: list[Entry], after: list[Entry]) -> list[Row]:
    """Return the rows. A winner stands for its candidates, and precisions that replaced one are each paired with it."""
    groups: _Groups = defaultdict(lambda: ({}, {}))
    for side, entries in ((1, after), (0, before)):
        for entry in standing(entries):
            if side or _exists(entry):
                groups[entry.model, entry.target][side][entry.precision] = entry
    _follow_renames(groups)
    rows = []
    for old, new in groups.values():
        gone, come = [old[p] for p in old if p not in new], [new[p] for p in new if p not in old]
        rows += [Row(old[precision], entry) for precision, entry in new.items() if precision in old]
        if len(gone) == 1 and come:
            rows += [Row(gone[0], entry) for entry in list(filter(_exists, come)) or come[:1]]
        else:
            rows += [Row(None, entry) for entry in come if _exists(entry)] + [Row(entry, None) for entry in gone]
    return rows
