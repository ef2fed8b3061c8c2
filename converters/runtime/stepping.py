"""Runs a model over a stream, one step after another, carrying its recurrent state."""

from __future__ import annotations

from typing import Callable

from ..contracts import Signature
from .streams import Chunk, Feed, Steps, stack

Infer = Callable[[Feed], Feed]


class Stepper:
    """Runs a model step by step. `infer` must return arrays that it will not overwrite."""

    def __init__(self, infer: Infer, signature: Signature) -> None:
        self._infer = infer
        self._states = signature["states"]
        self._left, self._right = signature["context"]
        self._carried: Feed = {}
        self._clock = 0

    def step(self, feed: Feed) -> Feed:
        outputs = self._infer({**feed, **self._carried})
        self._clock += 1
        # Until its inputs exist, a state stays at the zeros that the stream holds for it.
        self._carried = {s["input"]: outputs[s["output"]] for s in self._states if self._clock > s["hold"]}
        return outputs

    def __call__(self, chunk: Chunk) -> dict[str, Steps]:
        if chunk.meta["start"]:
            self._carried, self._clock = {}, 0
        # A model with context gets whole utterances, padded at the edges as Kaldi pads them.
        count = chunk.meta["steps"]
        order = [0] * self._left + list(range(count)) + [count - 1] * self._right
        results = [self.step(chunk.feed(index)) for index in order][self._left + self._right :]
        hidden = {state["output"] for state in self._states}
        return {name: stack([result[name] for result in results]) for name in results[0] if name not in hidden}
