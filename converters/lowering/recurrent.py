"""Recurrent layers, unrolled over their fixed length."""

from __future__ import annotations

from typing import Any

from ..ir.api import Node, ops
from .toolkit import consumers, known, late_rule, make, part, reshape, rule, scaled, shape

MAX_STEPS = 512
_ACTIVATIONS = {"sigmoid": ops.sigmoid, "tanh": ops.tanh, "relu": ops.relu}


@rule("LSTMSequence", "GRUSequence", "RNNSequence")
def sequence(node: Node) -> Any:
    value, *states, lengths, weights, recurrence, bias = node.input_values()
    attributes, (batch, steps, depth) = node.get_attributes(), shape(value)
    given = known(lengths)
    if given is None or (given != steps).any() or steps > MAX_STEPS:
        return None
    kind, size = node.get_type_name().replace("Sequence", "Cell"), attributes["hidden_size"]
    frames = [reshape(part(value, 1, step, step + 1), [batch, depth]) for step in range(steps)]
    directions = []
    for index, backwards in enumerate(
        {"forward": [False], "reverse": [True]}.get(attributes["direction"], [False, True])
    ):
        state = [reshape(part(item, 1, index, index + 1), [batch, size]) for item in states]
        own = [reshape(part(item, 0, index, index + 1), shape(item)[1:]) for item in (weights, recurrence, bias)]
        outputs = [None] * steps
        for step in reversed(range(steps)) if backwards else range(steps):
            state = make(kind, 4, [frames[step], *state, *own], **attributes).outputs()
            outputs[step] = reshape(state[0], [batch, 1, 1, size])
        joined = ops.concat(outputs, 2) if steps > 1 else outputs[0]
        directions.append([joined, *(reshape(item, [batch, 1, size]) for item in state)])
    return [ops.concat(list(parts), 1) if len(parts) > 1 else parts[0] for parts in zip(*directions)]


def _activate(node: Node, index: int, value: Any) -> Any:
    attributes = node.get_attributes()
    clipped = ops.clamp(value, -attributes["clip"], attributes["clip"]) if 0 < attributes["clip"] < 1e30 else value
    return _ACTIVATIONS[attributes["activations"][index].lower()](clipped)


def _gates(value: Any, size: int) -> list[Any]:
    return [part(value, len(shape(value)) - 1, start, start + size) for start in range(0, shape(value)[-1], size)]


def _project(value: Any, weights: Any) -> Any:
    return ops.matmul(value, weights, False, True)


@rule("RNNCell")
def rnn_cell(node: Node) -> Any:
    value, hidden, weights, recurrence, bias = node.input_values()
    return _activate(node, 0, ops.add(ops.add(_project(value, weights), bias), _project(hidden, recurrence)))


@rule("GRUCell")
def gru_cell(node: Node) -> Any:
    value, hidden, weights, recurrence, bias = node.input_values()
    size = node.get_attributes()["hidden_size"]
    inputs = _gates(ops.add(_project(value, weights), part(bias, 0, 0, 3 * size)), size)
    own = [part(recurrence, 0, start, start + size) for start in range(0, 3 * size, size)]
    update, reset = (_activate(node, 0, ops.add(inputs[gate], _project(hidden, own[gate]))) for gate in (0, 1))
    if node.get_attributes()["linear_before_reset"]:
        memory = ops.multiply(reset, ops.add(_project(hidden, own[2]), part(bias, 0, 3 * size, 4 * size)))
    else:
        memory = _project(ops.multiply(reset, hidden), own[2])
    candidate = _activate(node, 1, ops.add(inputs[2], memory))
    return ops.add(ops.multiply(scaled(update, -1, 1), candidate), ops.multiply(update, hidden))


@rule("LSTMCell")
def lstm_cell(node: Node) -> Any:
    """The plugin's own cell has the usual activations and no clipping."""
    attributes = node.get_attributes()
    usual = [name.lower() for name in attributes["activations"]] == ["sigmoid", "tanh", "tanh"]
    if node.get_input_size() != 6 or (usual and not attributes["clip"] and shape(node.input_value(0))[0] == 1):
        return None
    return _spelt_out(node)


@late_rule("LSTMCell")
def lstm_cell_for_its_state(node: Node) -> Any:
    """The compiler refuses a cell whose first output nothing reads."""
    return None if node.get_input_size() != 6 or consumers(node.output(0)) else _spelt_out(node)


def _spelt_out(node: Node) -> Any:
    attributes = node.get_attributes()
    value, hidden, cell, weights, recurrence, bias = node.input_values()
    total = ops.add(ops.add(_project(value, weights), bias), _project(hidden, recurrence))
    forget, admit, candidate, emit = (
        _activate(node, int(i == 2), g) for i, g in enumerate(_gates(total, attributes["hidden_size"]))
    )
    cell = ops.add(ops.multiply(forget, cell), ops.multiply(admit, candidate))
    return [ops.multiply(emit, _ACTIVATIONS[attributes["activations"][2].lower()](cell)), cell]
