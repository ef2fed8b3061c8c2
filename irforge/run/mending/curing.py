"""Applies the cures that validation offers, for as long as each leaves the model better off."""

from typing import NamedTuple

from irforge.rules.products import Remedy
from irforge.run.mending import conventions
from irforge.run.mending.sketch import Judged, Sketch


class Mended(NamedTuple):
    remedies: list[Remedy]
    verdicts: list[Judged]
    """The model's verdicts with those."""


def _failures(verdicts: list[Judged]) -> list[str | None]:
    """Return the target of each failure. A cure may change the precision, so that is left out."""
    return [verdict.outcome.target for verdict in verdicts if verdict.failed]


def _helps(before: list[Judged], after: list[Judged]) -> bool:
    was, now = _failures(before), _failures(after)
    return len(now) < len(was) and all(now.count(target) <= was.count(target) for target in now)


def cured(sketch: Sketch, verdicts: list[Judged]) -> Mended:
    """Return the cures that were offered for one target, and that harm no other."""
    for remedy in (verdict.remedy for verdict in verdicts if verdict.failed and verdict.remedy):
        changed = sketch.changed(remedy.keys)
        if _helps(verdicts, after := changed.judged()):
            rest = cured(changed, after)
            return Mended([remedy, *rest.remedies], rest.verdicts)
    return Mended([], verdicts)


def mended(sketch: Sketch) -> Mended:
    """Return the cures for an entry. If it fails and does not say how its pixels are normalised, that comes first."""
    verdicts = sketch.judged()
    if _failures(verdicts) and (remedy := conventions.search(sketch).remedy):
        changed = sketch.changed(remedy.keys)
        rest = cured(changed, changed.judged())
        if _helps(verdicts, rest.verdicts):
            return Mended([remedy, *rest.remedies], rest.verdicts)
    return cured(sketch, verdicts)
