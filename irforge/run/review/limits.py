"""Says which changes are regressions, by the `baseline` table, and which of those are accepted."""

from fnmatch import fnmatchcase

from irforge.base.files import digest_of
from irforge.run.results.entries import Entry
from irforge.run.review.changes import Change
from irforge.run.review.rows import Row
from irforge.spec.manifest.schema import Baseline

_ROUNDING = 1e-12
_UNVOUCHED, _UNVOUCHED_INT8 = (0.01, 0.05), (0.05, 0.15)
"""The shares that may flip and move with no metric against truth. docs/review.md has their measurements."""


def key_of(limits: Baseline, metric: str) -> str | None:
    """Return the key of baseline.metrics that applies to a metric. `accuracy` stands for `accuracy@top1` too."""
    return next((key for key in (metric, metric.partition("@")[0].partition("(")[0]) if key in limits.metrics), None)


def _is_rebuilt(before: Entry, after: Entry) -> bool:
    return not (before.artifact and after.artifact and before.artifact.files == after.artifact.files)


def _metric(change: Change, limits: Baseline, before: Entry, after: Entry) -> str | None:
    if change.before is None:
        return None
    if change.subject not in after.metrics:  # Or dropping or renaming a metric would hide what a new model lost.
        unseen = after.verdict == "passed" and change.subject != "matching" and _is_rebuilt(before, after)
        return "the artifact changed, and this is no longer measured" if unseen else None
    if change.after is None:
        return "it has no value now"
    if change.subject == "matching" and not key_of(limits, "matching"):
        return None  # Near-ties lower it. Validation gates it, and the limit on moved outputs covers the rest.
    limit = limits.metrics.get(key_of(limits, change.subject) or "", limits.max_drop)
    sign = 1 if change.subject in before.lower_is_better + after.lower_is_better else -1
    worse = sign * (change.after - change.before) > limit + _ROUNDING
    return f"worse by more than {limit:g}" if worse else None


def _growth(change: Change, limit: float | None) -> str | None:
    return (
        f"up by more than {limit * 100:g}%"
        if limit is not None and change.after > change.before * (1 + limit)
        else None
    )


def _latency(change: Change, limits: Baseline, before: Entry, after: Entry) -> str | None:
    """Return the limit that a latency passes. The same bytes, or spreads that meet, differ only by noise."""
    if not (change.shown[2] and _is_rebuilt(before, after)):
        return None
    return _growth(change, limits.max_latency_increase) if after.spread[0] > before.spread[1] else None


def broken_by(change: Change, limits: Baseline, before: Entry, after: Entry) -> str | None:
    match change.kind:
        case "verdict" if change.before == "passed":
            return "it no longer passes"
        case "interface":
            return "the interface changed"
        case "metric":
            return _metric(change, limits, before, after)
        case "size":
            return _growth(change, limits.max_size_increase)
        case "work" if change.subject == "multiply_adds":
            return _growth(change, limits.max_work_increase)
        case "latency":
            return _latency(change, limits, before, after)
        case "name" | "target" if not limits.allow_removal:
            return "it is gone under its earlier name"
    return None


def _past(share: float, limit: float | None, default: float, *, vouched: bool) -> str | None:
    """Return the limit that a share passes. The user's `limit` always holds, and the default unless it is `vouched`."""
    if limit is not None:
        return f"more than {limit * 100:g}%" if share > limit else None
    unvouched = f"more than {default * 100:g}%, and no metric against truth vouches for it"
    return unvouched if share > default and not vouched else None


def _is_another_model(before: Entry, after: Entry) -> bool:
    """Tell whether the source differs. Two artifacts of one source were each held to it, and so to each other."""
    old, new = before.artifact, after.artifact
    return bool(old and new and old.files != new.files and not set(old.sources.values()) <= set(new.sources.values()))


def of_the_outputs(row: Row, limits: Baseline) -> list[Change]:
    """Return the flips and each output's movement, with the limit that it passes. A model that was broken may move."""
    before, after, moved = row.before, row.after, row.moved
    assert before and after
    mended, changes = before.verdict == "failed", []
    if not (moved and moved["samples"]):
        hidden = after.verdict == "passed" and not (mended or row.vouched or row.same_outputs)
        hidden = hidden and _is_another_model(before, after)
        unknown = "the model changed, and neither its outputs nor a metric against truth can be compared"
        return [Change("unknown", "", None, None, ("", "", ""), unknown)] if hidden else []
    max_flipped, max_moved = _UNVOUCHED_INT8 if "INT8" in (before.precision, after.precision) else _UNVOUCHED
    if (flipped := moved["flipped"]) is not None:
        counted = flipped - moved["ties"] * (limits.max_flipped is None)
        why = _past(counted / moved["samples"], limits.max_flipped, max_flipped, vouched=mended or bool(row.vouched))
        shown = ("", f"{flipped:,} of {moved['samples']:,}", "")
        changes.append(Change("flipped", "", 0, flipped / moved["samples"], shown, why))
    for distance in moved["distances"]:
        name, finite = distance["output"], distance["largest"] is not None
        share = distance["share"] if finite else max(distance["share"], 1)
        why = _past(share, limits.max_moved, max_moved, vouched=mended or name in row.vouched)
        changes += [Change("moved", name, 0, share, ("", f"{share * 100:.3g}%", ""), why)] * bool(share)
    return changes


def mark(before: Entry, after: Entry | None, changes: list[Change], causes: list[Change]) -> str:
    """Name one change of a model. A later change has another name, so a mark left in the manifest hides nothing."""
    made = [[cause.kind, cause.subject, cause.before, cause.after] for cause in causes if cause.kind != "toolchain"]
    regressions = [
        [change.kind, change.subject, change.shown[:2] if change.kind != "latency" else ""]
        for change in changes
        if change.regression
    ]
    sides = [(entry.artifact.sources, entry.artifact.options) for entry in (before, after) if entry and entry.artifact]
    return f"{(after or before).model}:{digest_of(made if made else (sides, regressions))[:8]}"


def is_accepted(change: Change, mark: str, accepted: list[str]) -> bool:
    model, _, digest = mark.rpartition(":")
    names = {digest, change.kind} | (
        {change.subject, change.subject.partition("@")[0]} if change.kind == "metric" else set()
    )
    return any(
        fnmatchcase(model, pattern) and what in names for pattern, _, what in (a.partition(":") for a in accepted)
    )
