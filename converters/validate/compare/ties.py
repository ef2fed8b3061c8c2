"""Tells a near-tie from an error, where labels differ, by the scores that the IR gives in FP32."""

from typing import NamedTuple

import numpy as np

from ...contracts import Signature
from ...graphs import inference
from ...graphs.api import ops
from ...runtime import streams
from ...runtime.stepping import Stepper
from ...runtime.streams import Array, Chunk, Feed
from .contracts import BREAK_TIES, TieBreaking, Ties, TiesBroken
from .origins import Decision, Origins, split

_OFFSET = 4
"""Scores are judged on their spread, but on no less than their size over this."""
_HEATMAP = 64
"""So many scores are not all the same by chance."""
_TAGS = 512


class _Choice(NamedTuple):
    decision: Decision
    step: float
    """The step of the scores, if they are quantised."""
    output: str
    elements: Array
    places: Array
    """The places of those elements in the decision."""


class _Margins(NamedTuple):
    """Holds the margin of each label that differs."""

    sizes: Array
    scale: float
    dead: Array
    """Whether each label's channel is flat, and so ties throughout, with itself or with a threshold."""


class _Witness:
    """Runs the IR at one set of shapes, and gives the scores behind its labels too."""

    def __init__(self, signature: Signature, names: list[str], feed: Feed) -> None:
        model = inference.read()
        inference.fit(model, feed)
        origins, self.choices = Origins(model), []
        for name, value in inference.results(model, names).items():
            roots, places = (array.reshape(-1) for array in split(origins.of(value)))
            for index in np.unique(roots):
                if decision := origins.roots[index].decision:
                    elements, scores = np.flatnonzero(roots == index), origins.only(decision.scores)
                    step = scores.step if scores else origins.step(decision.scores)
                    self.choices.append(_Choice(decision, step, name, elements, places[elements]))
        tensors = (value for choice in self.choices for value in choice.decision[:2])
        wanted = [value if hasattr(value, "get_node") else ops.constant(np.float32(value or 0)) for value in tensors]
        model.add_results([ops.result(ops.convert(value, np.float32)) for value in wanted])
        self.infer = inference.on_the_cpu(model, signature)


def _by_rank(choice: _Choice, scores: Array, places: Array, got: Array, wanted: Array) -> _Margins:
    decision = choice.decision
    shape = [decision.ranked if axis == decision.axis else size for axis, size in enumerate(scores.shape)]
    where = list(np.unravel_index(places, shape))
    ranks = where.pop(decision.axis)
    scores = np.moveaxis(scores if decision.largest else -scores, decision.axis, -1)
    lists = scores[tuple(where)] if where else np.broadcast_to(scores, (len(places), len(scores)))
    best, middle = scores.max(axis=-1), np.median(scores, axis=-1)
    spread = np.minimum(np.abs(best).max(), 2 * (best - middle).max())
    scale, each = float(max(spread, np.abs(best).max() / _OFFSET)), np.arange(len(places))
    # Runtimes agree on the first of equal scores, but not on the order of those that a ReLU has levelled.
    unclamped = (decision.ranked == 1) | ((scores.min() < lists[:, 0]) & (lists[:, 0] < scores.max()))
    dead = (lists.shape[1] >= _HEATMAP) & unclamped & (np.ptp(lists, axis=1) == 0)
    if decision.direct:
        valid = (got >= 0) & (got < lists.shape[1]) & (got == np.rint(got))
        first, second = (
            lists[each, np.clip(np.nan_to_num(a), 0, lists.shape[1] - 1).astype(int)] for a in (got, wanted)
        )
        return _Margins(np.where(valid, np.abs(first - second), np.inf), scale, dead)
    gaps = np.pad(-np.diff(-np.sort(-lists, axis=1), axis=1), [(0, 0), (1, 1)], constant_values=np.inf)
    return _Margins(np.minimum(gaps[each, ranks], gaps[each, ranks + 1]), scale, dead)


def _dead_channels(sides: Array) -> Array:
    """`sides` is the scores less their threshold. A map's channels lie along its shortest axis."""
    sides = np.atleast_1d(np.squeeze(sides))
    channels = np.moveaxis(sides, axis := int(np.argmin(sides.shape)), 0).reshape(sides.shape[axis], -1)
    if channels.shape[1] < _HEATMAP:  # Of a map's many scores, one may hit the threshold by chance.
        return np.asarray((sides == 0) & (sides.size <= _TAGS and sides.min() < 0 < sides.max()))
    others = [other for other in range(sides.ndim) if other != axis]
    return np.broadcast_to(np.expand_dims(np.ptp(channels, axis=1) == 0, others), sides.shape)


def _by_side(scores: Array, against: Array, places: Array) -> _Margins:
    margins = np.abs(scores - against)
    scale = max(margins[np.isfinite(margins)].max(initial=0), np.abs(against).max() / _OFFSET)
    return _Margins(margins.reshape(-1)[places], float(scale), _dead_channels(scores - against).reshape(-1)[places])


class _Judge:
    def __init__(self, request: TieBreaking) -> None:
        self._request, self._shapes = request, ""
        self.found: dict[str, Ties] = {name: {"clear": 0, "worst": None} for name in request["shares"]}
        self._furthest = dict.fromkeys(request["shares"], 1.0)

    def infer(self, feed: Feed) -> Feed:
        if self._shapes != (shapes := str([array.shape for array in feed.values()])):
            self._shapes, self._witness = shapes, _Witness(self._request["signature"], list(self.found), feed)
        return self._witness.infer(feed)

    def add(self, inner: Feed, got: Feed, expected: Feed, sample: str, step: int) -> None:
        for index, choice in enumerate(self._witness.choices):
            name, scores, against = choice.output, inner[f"#{2 * index}"], inner[f"#{2 * index + 1}"]
            ours, wanted, exact = (
                np.asarray(side[name], np.float64).reshape(-1)[choice.elements] for side in (got, expected, inner)
            )
            unlike = ~np.isclose([ours, exact], wanted, rtol=0 if choice.decision.direct else 1e-3)
            if not len(odd := np.flatnonzero(unlike[0])):
                continue
            if choice.decision.against is None:
                margins, scale, dead = _by_rank(choice, scores, choice.places[odd], ours[odd], wanted[odd])
            else:
                margins, scale, dead = _by_side(scores, against, choice.places[odd])
            if not choice.step:  # Where the IR's own label is the reference's, its channel is as it should be.
                margins = np.where(dead & unlike[1, odd], np.inf, margins)
            allowed = max(self._request["shares"][name] * scale, self._request["steps"] * choice.step)
            beyond = np.nan_to_num(margins / allowed, nan=1e30, posinf=1e30) if allowed else np.full(len(odd), 1e30)
            self.found[name]["clear"] += int((beyond > 1).sum())
            if beyond.max() > self._furthest[name]:
                at, self._furthest[name] = odd[beyond.argmax()], float(beyond.max())
                where = np.unravel_index(choice.elements[at], got[name].shape or (1,))
                self.found[name]["worst"] = {
                    "size": float(np.nan_to_num(scale)),
                    "error": float(np.nan_to_num(margins[beyond.argmax()], nan=1e30, posinf=1e30)),
                    "got": float(np.nan_to_num(ours[at])),
                    "expected": float(np.nan_to_num(wanted[at])),
                    "step": step,
                    "sample": sample,
                    "index": [int(place) for place in where],
                }


@BREAK_TIES.serve
def run(request: TieBreaking) -> TiesBroken:
    judge, offset, signature = _Judge(request), 0, request["signature"]
    stepper = Stepper(judge.infer, signature)
    for chunk, got, expected in zip(*map(streams.read, ("inputs", "outputs", "expected"))):
        sequence = Chunk(chunk.meta, stepper(chunk)) if signature["states"] or any(signature["context"]) else None
        for step in range(chunk.meta["steps"]):
            pairs = ((got.arrays[name][step], expected.arrays[name][step]) for name in judge.found)
            if any(not np.array_equal(ours.reshape(-1), other.reshape(-1)) for ours, other in pairs):
                inner = sequence.feed(step) if sequence else judge.infer(chunk.feed(step))
                judge.add(inner, got.feed(step), expected.feed(step), chunk.sample_id(step), offset + step)
        offset += chunk.meta["steps"]
    return {"outputs": judge.found}
