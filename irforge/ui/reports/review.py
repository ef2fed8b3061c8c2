"""A comparison in words, as the terminal, the comment and the page share it. `quote` marks what users wrote."""

import json
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from irforge.base import words
from irforge.converters.validate.scoring.contracts import Flip
from irforge.run.results.entries import Entry
from irforge.run.review.changes import Change
from irforge.run.review.comparing import Comparison
from irforge.run.review.rows import Row

Quote = Callable[[str], str]

_LABELS = {"flipped": "predictions flipped", "unknown": "baseline", "estimate": "time on a device"}
_FIGURES = ("metric", "error", "size", "work", "estimate", "latency", "flipped", "moved", "samples")
_CAUSES = 12


class Line(NamedTuple):
    what: str
    before: str
    after: str
    difference: str
    remark: str
    regressed: bool


class Section(NamedTuple):
    title: str
    state: str
    lines: list[Line]
    sentences: list[str]
    reason: str
    """Why it does not pass, as a tool or irforge said it."""
    row: Row


def baseline(comparison: Comparison, quote: Quote = str) -> str:
    side = comparison.side
    known = side.commit and not side.commit.startswith(side.label)
    return quote(side.label) + (f" ({quote((side.commit or '')[:8])})" if known else "")


def headline(comparison: Comparison) -> str:
    count = len(comparison.regressed)
    if not count and any(change.accepted for row in comparison.rows for change in row.changes):
        return "no regression but those accepted"
    return f"{words.count(count, 'artifact')} regressed" if count else "no regression"


def tally(comparison: Comparison) -> str:
    """Count the rows in words. A model that is new or failed before is no regression, but its failure must be seen."""
    counts = Counter[str](row.status for row in comparison.rows)
    known = (state for state in ("changed", "added", "removed", "unchanged") if counts[state])
    states = ", ".join(f"{counts[state]:,} {state}" for state in known) or "Neither side has an artifact"
    failing = [row for row in comparison.rows if row.after and row.after.verdict == "failed"]
    new = sum(not row.before for row in failing)
    still = sum(bool(row.before and row.before.verdict == "failed") for row in failing)
    more = [f"{count:,} {how}" for count, how in ((new, "new and failing"), (still, "failing on both sides")) if count]
    return f"{states}; {', '.join(more)}." if more else f"{states}."


def _line(change: Change, quote: Quote) -> Line:
    before, after, difference = change.shown
    if change.kind not in _FIGURES:
        before, after = (quote(text) or "none" for text in (before, after)) if change.kind != "unknown" else ("", "")
    what = words.counted(change.subject) if change.kind == "work" else quote(change.subject)
    what += " moved" * (change.kind == "moved")
    remark = f"{'accepted' if change.accepted else 'REGRESSION'}: {change.regression}" if change.regression else ""
    regressed = bool(change.regression) and not change.accepted
    return Line(what or _LABELS.get(change.kind, change.kind), before, after, difference, remark, regressed)


def _alone(entry: Entry, added: bool, quote: Quote) -> list[Line]:
    figures = [("verdict", entry.verdict), *((quote(name), entry.shown(name)) for name in entry.quality)]
    figures += [("size", words.size(entry.size)), ("latency", entry.latency)]
    figures += [(_LABELS["estimate"], words.estimate(entry.estimate))]
    return [Line(what, "" if added else text, text if added else "", "", "", False) for what, text in figures if text]


def _cause(change: Change, quote: Quote) -> str:
    name, (before, after, _) = quote(change.subject), change.shown
    if change.kind == "option":
        return f"{name} was {quote(before) or 'not set'}, and is {quote(after) or 'not set'}"
    name = f"the {name} toolchain" if change.kind == "toolchain" else name
    return f"{name} {'changed' if before and after else 'is new' if after else 'is no longer used'}"


def _why(row: Row, quote: Quote) -> list[str]:
    if row.causes:
        causes = [_cause(change, quote) for change in row.causes]
        more = f"; and {len(causes) - _CAUSES} more" if len(causes) > _CAUSES else ""
        return [f"Why: {'; '.join(causes[:_CAUSES])}{more}."]
    return (
        ["Why: no source, option or toolchain differs, so irforge itself or the machine does."] if row.rebuilt else []
    )


def _movement(row: Row, quote: Quote) -> list[str]:
    if not (moved := row.moved):
        return ["The outputs are the same, bit for bit."] if row.same_outputs and row.status == "changed" else []
    if not moved["samples"]:
        return ["The two sides have no sample in common, so their outputs and metrics are of different data."]
    sentences, samples = [], words.count(moved["samples"], "sample")
    for distance in moved["distances"]:
        name, largest = quote(distance["output"]), distance["largest"]
        share = (
            f", which is {distance['rms'] / distance['earlier_rms'] * 100:.3g}% of its own"
            if distance["earlier_rms"]
            else ""
        )
        if largest == 0:
            sentences.append(f"{name} is the same on the {samples} that both sides ran.")
        else:
            far = "to or from NaN or infinity" if largest is None else f"by up to {largest:.3g}"
            sentences.append(
                f"{name} moved {far} on the same {samples}. The RMS change is {distance['rms']:.3g}{share}."
            )
    if moved["ties"]:
        sentences.append(f"{moved['ties']:,} of the flips were near-ties.")
    if moved["flipped"] and moved["broken"] is not None:
        sentences.append(
            f"{moved['broken']:,} flipped from right to wrong, and {moved['mended']:,} from wrong to right."
        )
    sentences = sentences or ["No output has kept its shape, so there is no distance to measure."]
    # Accuracy Checker counts an utterance as one sample, however many inferences it takes.
    counts = {entry.metrics.get("samples") or 0 for entry in (row.before, row.after) if entry}
    if len(counts) > 1 or max(counts) > moved["samples"]:
        sentences.insert(0, "Each side's metrics are of its own samples, and only some of those are the same.")
    return sentences


def flip(flipped: Flip, quote: Quote = str) -> str:
    def listed(names: list[str]) -> str:
        return words.some([quote(name) + f" ({count})" * (count > 1) for name, count in Counter(names).items()])

    before, after = listed(flipped["before"]), listed(flipped["after"])
    if flipped["kind"] == "class":
        return f"{before} → {after}" + (f" (truth: {quote(flipped['truth'])})" if flipped["truth"] else "")
    if flipped["kind"] == "detections":
        return "; ".join(f"{word} {names}" for word, names in (("lost", before), ("new", after)) if names)
    return f"{(flipped['share'] or 0) * 100:.3g}% of it differs"


def _is_unknown(row: Row) -> bool:
    return any(change.kind == "unknown" for change in row.changes)


def _section(row: Row, label: str, quote: Quote) -> Section:
    entry, before = row.entry, row.before
    lines = [_line(change, quote) for change in row.changes]
    lines = lines if before and row.after else lines or _alone(entry, not before, quote)
    sentences = [*_why(row, quote), *_movement(row, quote), *map(quote, row.notes)]
    if not (before and row.after):
        sentences.insert(0, f"Only {label if before else 'the working tree'} has it.")
    reason = row.after.reason if row.after else ""
    if before and row.after and before.verdict == "failed" and not reason and not _is_unknown(row):
        reason = f"It failed before: {before.reason}"
    title = f"{quote(entry.model)} {quote(entry.precision)} on {quote(entry.target)}"
    return Section(title, "REGRESSION" if row.regressed else row.status, lines, sentences, reason, row)


def sections(comparison: Comparison, quote: Quote = str) -> list[Section]:
    """Return a section for each row that changed, the regressions first."""
    shown = sorted((row for row in comparison.rows if row.status != "unchanged"), key=lambda row: not row.regressed)
    return [_section(row, quote(comparison.side.label), quote) for row in shown]


def acceptance(comparison: Comparison) -> str:
    """Return the line of the manifest that accepts these regressions, and no later ones."""
    marks = dict.fromkeys(row.mark for row in comparison.regressed)
    return f"accept = {json.dumps(list(marks), ensure_ascii=False)}" if marks else ""
