"""Writes out the steps of a GRU or an LSTM with hard sigmoids, which were Keras's default and which OpenVINO lacks."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ...contracts import Failure
from .editing import Editor

_PLAIN = ("Relu", "Sigmoid", "Tanh")
_MOST_STEPS = 1000
Activation = Callable[[str], str]


def _activations(edit: Editor, attributes: dict[str, Any]) -> list[Activation] | None:
    """Return each activation as a function. The hard ones take the slopes and the offsets in turn."""
    kinds = [kind.decode() for kind in attributes.get("activations", ())]
    if "HardSigmoid" not in kinds or not set(kinds) <= {"HardSigmoid", *_PLAIN}:
        return None
    slopes, offsets = (iter(attributes.get(f"activation_{name}", ())) for name in ("alpha", "beta"))

    def function(kind: str) -> Activation:
        line = {} if kind in _PLAIN else {"alpha": next(slopes, 0.2), "beta": next(offsets, 0.5)}
        return lambda value: edit.add(kind, value, **line)

    return list(map(function, kinds))


def unrolled(edit: Editor, node: Any, attributes: dict[str, Any]) -> Any:
    x, driving, recurrent, bias, lengths, first, first_cell, peepholes = [*node.input, *[""] * 8][:8]
    steps, size, functions = (edit.shape(x) or [-1])[0], attributes["hidden_size"], _activations(edit, attributes)
    if not functions:
        return None
    name = f'The {node.op_type} "{node.name or next(filter(None, node.output))}" has hard sigmoids'
    if not 0 < steps <= _MOST_STEPS:
        raise Failure(
            f"{name}, so it needs a fixed length of at most {_MOST_STEPS:,} steps. Give it in mo_params.input."
        )
    uneven = lengths and not np.all(edit.value(lengths) == steps)
    if uneven or peepholes or attributes.get("input_forget") or attributes.get("layout"):
        raise Failure(
            f"{name}, which irforge reads only without lengths, peepholes, coupled gates or a leading batch. Export it "
            "without those."
        )
    is_gru, direction = node.op_type == "GRU", attributes.get("direction", b"forward")
    gates, each = (3, 2) if is_gru else (4, 3)

    def at(value: str, place: int) -> str:
        return edit.Gather(value, edit.constant(place), axis=0)

    def part(value: str, start: int, count: int = 1) -> str:
        bounds = {"starts": [start * size], "ends": [(start + count) * size], "axes": [-1]}
        return (
            edit.Slice(value, **bounds) if edit.opset < 10 else edit.Slice(value, *map(edit.constant, bounds.values()))
        )

    def stacked(values: list[str], axis: int) -> str:
        shape = edit.constant([1, 1, -1, size] if axis else [1, -1, size])
        return edit.Concat(*(edit.Reshape(value, shape) for value in values), axis=0)

    def clipped(function: Activation) -> Activation:
        if not (bound := attributes.get("clip")):
            return function
        low, high = (edit.constant(end, edit.dtype(x)) for end in (-bound, bound))
        return lambda value: function(edit.Min(edit.Max(value, low), high))

    def one_way(way: int) -> tuple[list[str], str, str]:
        gate, fresh, *ending = functions[way * each : (way + 1) * each]
        gate, fresh = clipped(gate), clipped(fresh)
        biases = at(bias, way) if bias else edit.constant([0] * 2 * gates * size, edit.dtype(x))
        driven = edit.Add(edit.MatMul(x, edit.Transpose(at(driving, way))), part(biases, 0, gates))
        matrix, offsets = edit.Transpose(at(recurrent, way)), part(biases, gates, gates)
        zeros = edit.Sub(*[part(at(driven, 0), 0)] * 2)
        state, cell, states = at(first, way) if first else zeros, at(first_cell, way) if first_cell else zeros, {}
        for step in range(steps)[:: -1 if way or direction == b"reverse" else 1]:
            ahead, back = at(driven, step), edit.Add(edit.MatMul(state, matrix), offsets)
            sums = edit.Add(ahead, back)
            if is_gru:
                keep, reset = gate(part(sums, 0)), gate(part(sums, 1))
                if attributes.get("linear_before_reset"):
                    past = edit.Mul(reset, part(back, 2))
                else:
                    past = edit.Add(edit.MatMul(edit.Mul(reset, state), part(matrix, 2)), part(offsets, 2))
                new = fresh(edit.Add(part(ahead, 2), past))
                state = edit.Add(new, edit.Mul(keep, edit.Sub(state, new)))
            else:
                admit, emit, keep = (gate(part(sums, place)) for place in range(3))
                cell = edit.Add(edit.Mul(keep, cell), edit.Mul(admit, fresh(part(sums, 3))))
                state = edit.Mul(emit, ending[0](cell))
            states[step] = state
        return [states[step] for step in range(steps)], state, cell

    every, last, cells = zip(*map(one_way, range(2 if direction == b"bidirectional" else 1)))
    return [
        edit.Concat(*(stacked(states, 1) for states in every), axis=1),
        stacked(list(last), 0),
        stacked(list(cells), 0),
    ]
