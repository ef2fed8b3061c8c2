"""What differs between two entries, and why. It passes no verdict."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from irforge.base import words
from irforge.run.about import About, Interface, Tensor
from irforge.run.results.entries import Entry

_OF_A_TENSOR = {"shape": "shape", "precision": "type", "layout": "layout", "memory_order": "memory order"}


class Change(Struct):
    kind: str
    subject: str
    """What is compared within the kind, such as a metric's name."""
    before: Any
    after: Any
    """The later value. Either value is None if that side lacks it."""
    shown: tuple[str, str, str]
    """The two values and their difference, in words."""
    regression: str | None = None
    """The limit that it passes."""
    accepted: bool = False

    @property
    def differs(self) -> bool:
        """Whether it counts as a change. No two timings are alike, and an earlier irforge made no estimate."""
        noise = self.kind == "latency" or (self.kind == "estimate" and not self.before)
        return bool(self.regression) or (self.before != self.after and not noise)


def worded(kind: str, subject: str, before: Any, after: Any) -> Change:
    return Change(
        kind, subject, before, after, ("" if before is None else str(before), "" if after is None else str(after), "")
    )


def _growth(before: float | None, after: float | None) -> str:
    return f"{after / before - 1:+.1%}" if before and after and abs(after / before - 1) >= 0.0005 else ""


def _formula(tensor: Tensor) -> str | None:
    steps = tensor.preprocessing
    return steps.formula + " (to apply)" * (not steps.built_in) if steps else None


def _tensors(side: str, before: list[Tensor], after: list[Tensor]) -> Iterator[Change]:
    old, new = ({tensor.name: tensor for tensor in tensors} for tensors in (before, after))
    gone, come = [name for name in old if name not in new], [name for name in new if name not in old]
    names = {name: name for name in old if name in new}
    for name in gone:  # Renamed, if a new one has its shape, or if as many came as went.
        if same := [other for other in come if other not in names.values() and new[other].shape == old[name].shape]:
            names[name] = same[0]
    if len(gone) == len(come):
        names |= dict(
            zip([n for n in gone if n not in names], [n for n in come if n not in names.values()], strict=True)
        )
    for name, tensor in old.items():
        if name not in names:
            yield worded("interface", side, f"{name} {tensor.shape}", None)
            continue
        twin = new[names[name]]
        yield worded("interface", f"{side} name", name, twin.name)
        for field, word in _OF_A_TENSOR.items():
            yield worded("interface", f"{word} of {twin.name}", getattr(tensor, field), getattr(twin, field))
        yield worded("interface", f"preprocessing of {twin.name}", _formula(tensor), _formula(twin))
    yield from (worded("interface", side, None, f"{n} {new[n].shape}") for n in new if n not in names.values())
    yield worded(
        "interface", f"{side} order", [names[n] for n in old if n in names], [n for n in new if n in names.values()]
    )


def _interface(before: Interface, after: Interface) -> Iterator[Change]:
    yield from _tensors("input", before.inputs, after.inputs)
    yield from _tensors("output", before.outputs, after.outputs)
    states = (
        [f"{state.output} to {state.input}, held {state.hold}" for state in side.states] for side in (before, after)
    )
    yield worded("interface", "state", *states)
    yield worded("interface", "frames of context", list(before.context), list(after.context))


def _labels(before: Entry, after: Entry) -> Iterator[Change]:
    """Yield how the labels changed. New ones are no change, and an earlier irforge recorded only their file's hash."""
    assert before.artifact and after.artifact
    old, new = before.artifact.interface.labels, after.artifact.interface.labels or {}
    if old is None:
        file = before.artifact.options.get("labels", "").strip('"')
        if (digest := before.sources.get(file)) and digest not in after.sources.values():
            yield worded("interface", "labels", f"{file} {digest[:8]}", "another file" if new else None)
    elif old and (changed := [index for index in sorted({*old, *new}) if old.get(index) != new.get(index)]):
        was, now = ([f"{index} {names[index]}" for index in changed if index in names] for names in (old, new))
        yield Change("interface", "labels", was, now, (words.some(was), words.some(now), ""))


def _feeding(before: About, after: About) -> Iterator[Change]:
    """Yield changes to the steps that an application or a camera applies, and to the settings of its decoding."""
    steps = [about.options.get("validate.preprocessing") for about in (before, after)]
    if steps[0] or ".tar.xz" in before.files or any(key.startswith("validate.data") for key in before.options):
        yield worded("interface", "preprocessing", *steps)
    if (old := before.interface.archive) is not None:
        new = after.interface.archive or {}
        yield from (worded("interface", f"archive's {key}", old.get(key), new.get(key)) for key in old | new)


def _metrics(before: Entry, after: Entry) -> Iterator[Change]:
    for name in dict.fromkeys([*after.metrics, *before.metrics]):
        old, new = before.metrics.get(name), after.metrics.get(name)
        first, second = (side.shown(name) if name in side.metrics else "" for side in (before, after))
        difference = f"{new - old:+.3g}" if old is not None and new is not None and old != new else ""
        if name != "samples":
            yield Change("error" if name == "max_abs_error" else "metric", name, old, new, (first, second, difference))
        elif difference:
            yield worded("samples", "", int(old or 0), int(new or 0))


def between(before: Entry, after: Entry) -> list[Change]:
    """Return the changes. The metrics, the size, the work and the estimate are listed even where they are the same."""
    changes = [worded("name", "", before.model, after.model), worded("target", "", before.target, after.target)]
    changes += [worded("verdict", "", before.verdict, after.verdict)]
    changes += [worded("candidate" if after.objective else "precision", "", before.variant, after.variant)]
    if before.evidence and after.evidence:
        changes.append(worded("evidence", "", before.evidence, after.evidence))
    if before.artifact and after.artifact:
        changes += [worded("interface", "device", before.artifact.device, after.artifact.device)]
        changes += _interface(before.artifact.interface, after.artifact.interface)
        changes += [*_labels(before, after), *_feeding(before.artifact, after.artifact)]
    changes = [change for change in changes if change.differs]
    changes += _metrics(before, after)
    if (old := before.size) and after.size:
        changes.append(
            Change("size", "", old, after.size, (words.size(old), words.size(after.size), _growth(old, after.size)))
        )
    work = [entry.artifact.work if entry.artifact else {} for entry in (before, after)]
    for name in (name for name in work[1] if name in work[0]):
        old, new = work[0][name], work[1][name]
        changes.append(Change("work", name, old, new, (f"{old:,}", f"{new:,}", _growth(old, new))))
    if now := after.estimate:
        was = before.estimate and before.estimate["ms"]
        shown = (words.estimate(before.estimate), words.estimate(now), _growth(was, now["ms"]))
        changes.append(Change("estimate", "", before.estimate, now, shown))
    return changes


def latency(before: Entry, after: Entry, *, in_turn: bool) -> Change:
    """Return the two timings, with their difference only if they were taken `in_turn`."""
    difference = (_growth(before.latency_ms, after.latency_ms) or "0%") if in_turn else ""
    return Change("latency", "", before.latency_ms, after.latency_ms, (before.latency, after.latency, difference))


def _keyed(kind: str, before: dict[str, str], after: dict[str, str], length: int) -> Iterator[Change]:
    for key in dict.fromkeys([*after, *before]):
        if (old := before.get(key)) != (new := after.get(key)):
            yield Change(kind, key, old, new, ((old or "")[:length], (new or "")[:length], ""))


def causes(before: Entry, after: Entry) -> list[Change]:
    """Return the files, options and toolchains that differ."""
    if not ((old := before.artifact) and (new := after.artifact)):
        return []
    sources = (before.sources, after.sources) if before.trial and after.trial else (old.sources, new.sources)
    return [
        *_keyed("source", *sources, 8),
        *_keyed("option", {"precision": before.precision}, {"precision": after.precision}, 400),
        *_keyed("option", old.options, new.options, 400),
        *_keyed("toolchain", old.toolchains, new.toolchains, 8),
    ]
