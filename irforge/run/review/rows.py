"""Pairs the artifacts of the two sides. Each pair is a row of the comparison."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from irforge.base.contracts import Moved
from irforge.run.results.choosing import standing
from irforge.run.results.entries import Entry
from irforge.run.review.changes import Change


class Row(Struct):
    before: Entry | None
    after: Entry | None
    changes: list[Change] = []
    causes: list[Change] = []
    moved: Moved | None = None
    notes: list[str] = []
    mark: str = ""
    """What `baseline.accept` takes to accept its regressions."""

    @property
    def entry(self) -> Entry:
        found = self.after or self.before
        assert found
        return found

    @property
    def regressed(self) -> bool:
        return any(change.regression and not change.accepted for change in self.changes)

    @property
    def same_outputs(self) -> bool:
        old, new = (
            (own.trial.inputs, own.trial.outputs) if own and own.trial else None for own in (self.before, self.after)
        )
        return bool(old and old[1] and old == new)

    @property
    def rebuilt(self) -> bool:
        old, new = (own.artifact if own else None for own in (self.before, self.after))
        return bool(old and new and old.files != new.files)

    @property
    def status(self) -> Literal["added", "removed", "changed", "unchanged"]:
        if not (self.before and self.after):
            return "added" if self.after else "removed"
        return "changed" if self.causes or self.rebuilt or any(own.differs for own in self.changes) else "unchanged"


def _exists(entry: Entry) -> bool:
    """Not if the target was skipped, as MYRIAD is for INT8."""
    return bool(entry.verdict != "unchecked" or entry.artifact)


def paired(before: list[Entry], after: list[Entry]) -> list[Row]:
    """A winner stands for its candidates. Precisions that took the place of one are each compared with that."""
    groups: dict[tuple[str, str], tuple[dict[str, Entry], dict[str, Entry]]] = defaultdict(lambda: ({}, {}))
    for side, entries in ((1, after), (0, before)):
        for entry in standing(entries):
            if side or _exists(entry):
                groups[entry.model, entry.target][side][entry.precision] = entry
    rows = []
    for old, new in groups.values():
        gone, come = [old[p] for p in old if p not in new], [new[p] for p in new if p not in old]
        rows += [Row(old[precision], entry) for precision, entry in new.items() if precision in old]
        if len(gone) == 1 and come:
            rows += [Row(gone[0], entry) for entry in list(filter(_exists, come)) or come[:1]]
        else:
            rows += [Row(None, entry) for entry in come if _exists(entry)] + [Row(entry, None) for entry in gone]
    return rows
