"""The action that tells a near-tie from an error, where labels differ, by the scores that the IR gives in FP32."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..contracts import BREAK_TIES, Signature, TieBreaking, Ties, TiesBroken
from ..ir import inference
from ..ir.api import ops
from ..runtime import streams
from ..runtime.stepping import Stepper
from ..runtime.streams import Array, Chunk, Feed
from .origins import Decision, Origins, split

_OFFSET = 4
"""Scores are judged on their spread, but on no less than their size over this."""
_HEATMAP = 64
"""So many scores are not all the same by chance."""


class _Choice(NamedTuple):
    decision: Decision
    step: float
    """Of quantised scores."""
    output: str
    elements: Array
    places: Array
    """Of those elements, in the decision."""


class _Witness:
    """The IR at one set of shapes, giving the scores behind its labels too."""

    def __init__(self, signature: Signature, names: list[str], feed: Feed) -> None:
        model = inference.read()
        inference.fit(model, feed)
        origins, self.choices = Origins(model), []
        for name, value in inference.results(model, names).items():
            sources, places = (array.reshape(-1) for array in split(origins.of(value)))
            for index in np.unique(sources):
                if decision := origins.sources[index].decision:
                    own, scores = np.flatnonzero(sources == index), origins.only(decision.scores)
                    self.choices.append(_Choice(decision, scores.step if scores else 0, name, own, places[own]))
        tensors = (value for choice in self.choices for value in choice.decision[:2])
        wanted = [value if hasattr(value, "get_node") else ops.constant(np.float32(value or 0)) for value in tensors]
        model.add_results([ops.result(ops.convert(value, np.float32)) for value in wanted])
        self.infer = inference.on_the_cpu(model, signature)


def _by_rank(
    choice: _Choice, scores: Array, places: Array, got: Array, wanted: Array, *, in_the_ir: Array
) -> tuple[Array, float]:
    """`in_the_ir` says where the IR's own label is not the reference's either."""
    decision = choice.decision
    shape = [decision.ranked if axis == decision.axis else size for axis, size in enumerate(scores.shape)]
    where = list(np.unravel_index(places, shape))
    ranks = where.pop(decision.axis)
    scores = np.moveaxis(scores if decision.largest else -scores, decision.axis, -1)
    lists = scores[tuple(where)] if where else np.broadcast_to(scores, (len(places), len(scores)))
    best, middle = scores.max(axis=-1), np.median(scores, axis=-1)
    spread = np.minimum(np.abs(best).max(), 2 * (best - middle).max())
    scale, own = float(max(spread, np.abs(best).max() / _OFFSET)), np.arange(len(places))
    # A channel that has died ties with itself throughout, which excuses nothing.
    may_be_dead = decision.ranked == 1 and not choice.step and lists.shape[1] >= _HEATMAP
    dead = may_be_dead & in_the_ir & (np.ptp(lists, axis=1) == 0)
    if decision.direct:
        valid = (got >= 0) & (got < lists.shape[1]) & (got == np.rint(got))
        first, second = (
            lists[own, np.clip(np.nan_to_num(a), 0, lists.shape[1] - 1).astype(int)] for a in (got, wanted)
        )
        return np.where(valid & ~dead, np.abs(first - second), np.inf), scale
    gaps = np.pad(-np.diff(-np.sort(-lists, axis=1), axis=1), [(0, 0), (1, 1)], constant_values=np.inf)
    return np.where(dead, np.inf, np.minimum(gaps[own, ranks], gaps[own, ranks + 1])), scale


def _by_side(scores: Array, against: Array, places: Array) -> tuple[Array, float]:
    margins = np.abs(scores - against)
    scale = max(margins[np.isfinite(margins)].max(initial=0), np.abs(against).max() / _OFFSET)
    return margins.reshape(-1)[places], float(scale)


class _Judge:
    def __init__(self, options: TieBreaking) -> None:
        self._options, self._shapes = options, ""
        self.found: dict[str, Ties] = {name: {"clear": 0, "worst": None} for name in options["shares"]}
        self._furthest = dict.fromkeys(options["shares"], 1.0)

    def infer(self, feed: Feed) -> Feed:
        if self._shapes != (shapes := str([array.shape for array in feed.values()])):
            self._shapes, self._witness = shapes, _Witness(self._options["signature"], list(self.found), feed)
        return self._witness.infer(feed)

    def add(self, inner: Feed, got: Feed, expected: Feed, sample: str, step: int) -> None:
        for index, choice in enumerate(self._witness.choices):
            name, scores, against = choice.output, inner[f"#{2 * index}"], inner[f"#{2 * index + 1}"]
            own, wanted, exact = (
                np.asarray(side[name], np.float64).reshape(-1)[choice.elements] for side in (got, expected, inner)
            )
            unlike = ~np.isclose([own, exact], wanted, rtol=0 if choice.decision.direct else 1e-3)
            if not len(odd := np.flatnonzero(unlike[0])):
                continue
            if choice.decision.against is None:
                places, in_the_ir = choice.places[odd], unlike[1, odd]
                margins, scale = _by_rank(choice, scores, places, own[odd], wanted[odd], in_the_ir=in_the_ir)
            else:
                margins, scale = _by_side(scores, against, choice.places[odd])
            allowed = max(self._options["shares"][name] * scale, self._options["steps"] * choice.step)
            beyond = np.nan_to_num(margins / allowed, nan=1e30, posinf=1e30) if allowed else np.full(len(odd), 1e30)
            self.found[name]["clear"] += int((beyond > 1).sum())
            if beyond.max() > self._furthest[name]:
                at, self._furthest[name] = odd[beyond.argmax()], float(beyond.max())
                where = np.unravel_index(choice.elements[at], got[name].shape or (1,))
                self.found[name]["worst"] = {
                    "size": scale,
                    "error": float(np.nan_to_num(margins[beyond.argmax()], nan=1e30, posinf=1e30)),
                    "got": float(np.nan_to_num(own[at])),
                    "expected": float(np.nan_to_num(wanted[at])),
                    "step": step,
                    "sample": sample,
                    "index": [int(place) for place in where],
                }


def _differ(got: Chunk, expected: Chunk, step: int, names: list[str]) -> bool:
    pairs = ((got.arrays[name][step], expected.arrays[name][step]) for name in names)
    return any(not np.array_equal(own.reshape(-1), other.reshape(-1)) for own, other in pairs)


@BREAK_TIES.serve
def run(options: TieBreaking) -> TiesBroken:
    judge, offset, signature = _Judge(options), 0, options["signature"]
    stepper = Stepper(judge.infer, signature)
    for chunk, got, expected in zip(*map(streams.read, ("inputs", "outputs", "expected"))):
        sequence = Chunk(chunk.meta, stepper(chunk)) if signature["states"] or any(signature["context"]) else None
        for step in range(chunk.meta["steps"]):
            if _differ(got, expected, step, list(judge.found)):
                inner = sequence.feed(step) if sequence else judge.infer(chunk.feed(step))
                judge.add(inner, got.feed(step), expected.feed(step), chunk.sample_id(step), offset + step)
        offset += chunk.meta["steps"]
    return {"outputs": judge.found}
