"""Unroll recurrent layers over their fixed length."""

from __future__ import annotations

import numpy as np

from ....graphs.api import Node, Value, ops
from .making import like, make, older, part, reshape, scaled, sliced
from .reading import consumers, known, shape
from .sequences import ACTIVATIONS, MAX_STEPS, activate, directions, joined
from .toolkit import Replacement, is_settled, late_rule, rule, settled


def _is_usual(node: Node) -> bool:
    """Tell whether it has the activations of the plugin's LSTM and no clipping. The plugin ignores any others."""
    attributes = node.get_attributes()
    return [name.lower() for name in attributes["activations"]] == ["sigmoid", "tanh", "tanh"] and not attributes[
        "clip"
    ]


@rule("LSTMSequence", "GRUSequence", "RNNSequence")
def sequence(node: Node) -> Replacement:
    """Sequence(x, h) -> for each direction and step t, h = Cell(x[t], h)

    Past an item's length, its state stays as it is and its output is zero.
    """
    value, *states, lengths, weights, recurrence, bias = node.input_values()
    attributes, (batch, steps, depth) = node.get_attributes(), shape(value)
    if steps > MAX_STEPS or not {name.lower() for name in attributes["activations"]} <= ACTIVATIONS.keys():
        return None
    fixed = known(lengths)
    shortest, longest = (0, steps) if fixed is None else (fixed.min(), max(fixed.max(), 1))
    kind, size = node.get_type_name().replace("Sequence", "Cell"), attributes["hidden_size"]
    frames = [reshape(part(value, 1, step, step + 1), [batch, depth]) for step in range(steps)]
    column, zeros = reshape(lengths, [batch, 1]), like(value, np.zeros((batch, size)))
    within = {step: ops.greater(column, like(lengths, step)) for step in range(shortest, longest)}
    ways = []
    for index, backwards in enumerate(directions(node)):
        state = [reshape(part(item, 1, index, index + 1), [batch, size]) for item in states]
        constants = [reshape(part(item, 0, index, index + 1), shape(item)[1:]) for item in (weights, recurrence, bias)]
        outputs: list[Value] = [zeros] * steps
        for step in range(steps)[:longest][:: -1 if backwards else 1]:
            before, state = state, make(kind, 4, [frames[step], *state, *constants], **attributes).outputs()
            outputs[step] = state[0]
            if step in within:
                outputs[step] = ops.select(within[step], state[0], zeros)
                state = [ops.select(within[step], new, old) for new, old in zip(state, before)]
        every = joined([reshape(output, [batch, 1, 1, size]) for output in outputs], 2)
        ways.append([every, *(reshape(item, [batch, 1, size]) for item in state)])
    return [joined(parts, 1) for parts in zip(*ways)]


@rule("LSTMSequence")
def long_lstm(node: Node) -> Replacement:
    """LSTMSequence(batch) -> Concat(an LSTMSequence for each item and direction)

    Any other sequence that is too long to unroll is refused. The blob does not say whether the steps or the items come
    first in memory, and the compiler gives the stage either. It also crashes on a state that nothing reads, so the
    three results leave as one tensor.
    """
    value, hidden, cell, lengths, *weights = node.input_values()
    (batch, steps, _), size, fixed = shape(value), shape(hidden)[2], known(lengths)
    whole = fixed is not None and (fixed == steps).all()
    if is_settled(node) or not (whole and _is_usual(node)) or any(known(item) is None for item in weights):
        return None

    def alone(item: int, index: int, backwards: bool) -> Value:
        states = [sliced(state, {0: range(item, item + 1), 1: range(index, index + 1)}) for state in (hidden, cell)]
        constants = [part(array, 0, index, index + 1) for array in weights]
        inputs = [part(value, 0, item, item + 1), *states, [steps], *constants]
        stage = settled(older(node, 5, inputs, direction="reverse" if backwards else "forward"))
        return ops.concat([reshape(result, [1, 1, shape(result)[-2], size]) for result in stage.outputs()], 2)

    items = [joined([alone(item, *way) for way in enumerate(directions(node))], 1) for item in range(batch)]
    results = joined(items, 0)
    states = [reshape(part(results, 2, row, row + 1), shape(hidden)) for row in (steps, steps + 1)]
    return [part(results, 2, 0, steps), *states]


def _gates(value: Value, size: int) -> list[Value]:
    return [part(value, len(shape(value)) - 1, start, start + size) for start in range(0, shape(value)[-1], size)]


def _project(value: Value, weights: Value) -> Value:
    return ops.matmul(value, weights, False, True)


@rule("RNNCell")
def rnn_cell(node: Node) -> Replacement:
    """RNNCell(x, h) -> f(x @ W.T + b + h @ R.T)"""
    value, hidden, weights, recurrence, bias = node.input_values()
    return activate(node, 0, ops.add(ops.add(_project(value, weights), bias), _project(hidden, recurrence)))


@rule("GRUCell")
def gru_cell(node: Node) -> Replacement:
    """GRUCell(x, h) -> (1 - z) * g(x @ Wn.T + bn + (r * h) @ Rn.T) + z * h, with z, r = f(x @ W.T + b + h @ R.T)

    With `linear_before_reset`, the reset gate r comes after the product with Rn and its bias.
    """
    value, hidden, weights, recurrence, bias = node.input_values()
    size = node.get_attributes()["hidden_size"]
    inputs = _gates(ops.add(_project(value, weights), part(bias, 0, 0, 3 * size)), size)
    matrices = [part(recurrence, 0, start, start + size) for start in range(0, 3 * size, size)]
    update, reset = (activate(node, 0, ops.add(inputs[gate], _project(hidden, matrices[gate]))) for gate in (0, 1))
    if node.get_attributes()["linear_before_reset"]:
        memory = ops.multiply(reset, ops.add(_project(hidden, matrices[2]), part(bias, 0, 3 * size, 4 * size)))
    else:
        memory = _project(ops.multiply(reset, hidden), matrices[2])
    candidate = activate(node, 1, ops.add(inputs[2], memory))
    return ops.add(ops.multiply(scaled(update, -1, 1), candidate), ops.multiply(update, hidden))


@rule("LSTMCell")
def lstm_cell(node: Node) -> Replacement:
    """LSTMCell(x, h, c) -> o * tanh(c'), c', with c' = f * c + i * g and the gates from x @ W.T + b + h @ R.T

    The plugin's own stage is kept only for a batch of 1, with the usual activations and no clipping.
    """
    if node.get_input_size() != 6 or (_is_usual(node) and shape(node.input_value(0))[0] == 1):
        return None
    return _spelt_out(node)


@late_rule("LSTMCell")
def lstm_cell_for_its_state(node: Node) -> Replacement:
    """LSTMCell(x, h, c) -> the same as in `lstm_cell`, if only c' is read

    The compiler refuses a cell whose first output nothing reads.
    """
    return None if node.get_input_size() != 6 or consumers(node.output(0)) else _spelt_out(node)


def _spelt_out(node: Node) -> list[Node]:
    attributes = node.get_attributes()
    value, hidden, cell, weights, recurrence, bias = node.input_values()
    total = ops.add(ops.add(_project(value, weights), bias), _project(hidden, recurrence))
    forget, admit, candidate, emit = (
        activate(node, int(index == 2), gate) for index, gate in enumerate(_gates(total, attributes["hidden_size"]))
    )
    cell = ops.add(ops.multiply(forget, cell), ops.multiply(admit, candidate))
    return [ops.multiply(emit, ACTIVATIONS[attributes["activations"][2].lower()](cell)), cell]
