"""Runs a model over a stream, one step after another, carrying its recurrent state."""

from typing import Callable

from ..contracts import Side, Signature, Tensor
from .streams import Chunk, Feed, Steps, stack_steps

Infer = Callable[[Feed], Feed]


def without_state(signature: Signature, side: Side) -> list[Tensor]:
    hidden = {state["input" if side == "inputs" else "output"] for state in signature["states"]}
    return [tensor for tensor in signature[side] if tensor["name"] not in hidden]


class Stepper:
    """Runs a model step by step. `infer` must return arrays that it will not overwrite."""

    def __init__(self, infer: Infer, signature: Signature) -> None:
        self._infer = infer
        self._states = signature["states"]
        self._left, self._right = signature["context"]
        self._carried: Feed = {}
        self._clock = 0
        self.fed: list[Feed] = []
        """The inputs of each step of the latest chunk, with their state."""

    def _step(self, feed: Feed) -> Feed:
        self.fed.append({**feed, **self._carried})
        outputs = self._infer(self.fed[-1])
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
        self.fed = []
        results = [self._step(chunk.feed(index)) for index in order][self._left + self._right :]
        hidden = {state["output"] for state in self._states}
        return {name: steps for name, steps in stack_steps(results).items() if name not in hidden}
