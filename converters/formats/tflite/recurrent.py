"""Builds the fused LSTM that TensorFlow's converter makes of Keras's."""

from __future__ import annotations

from typing import Any

from ...graphs.api import Node, ops
from .graph import Graph, Operation
from .toolkit import Builder, part, whole

_TANH = 4
_WEIGHTS, _RECURRENT, _BIASES = slice(1, 5), slice(5, 9), slice(12, 16)
"""The ports of the weights and biases. Each set has the gates in the order input, forget, cell, output."""
_PLAIN = {0, *range(1, 9), *range(12, 16)}
"""The ports of a plain LSTM. The others are states, peepholes, a projection and layer normalisation."""


def lstm(graph: Graph, operation: Operation) -> Builder | None:
    """Build it step by step from zero states, as OpenVINO's own LSTM clips its gates where TFLite clips the cell."""
    connected = {0} | {port for port, place in enumerate(operation.inputs) if place != operation.inputs[0]}
    if connected != _PLAIN or not (options := operation.options) or options.number(0, "b") != _TANH:
        return None
    clip, axis = options.real(1), 0 if options.number(3, "b") else 1

    def build(*inputs: Any) -> list[Node]:
        weights, recurrent, biases = (ops.concat(list(inputs[ports]), 0) for ports in (_WEIGHTS, _RECURRENT, _BIASES))
        driven = ops.add(ops.matmul(inputs[0], weights, False, True), biases)
        hidden: list[Node] = []
        cell = None
        for step in range(driven.get_output_partial_shape(0)[axis].get_length()):
            sums = ops.squeeze(part(driven, axis, step, step + 1), whole([axis]))
            sums = ops.add(sums, ops.matmul(hidden[-1], recurrent, False, True)) if hidden else sums
            admit, keep, fresh, emit = ops.split(sums, whole(1), 4).outputs()
            added = ops.multiply(ops.sigmoid(admit), ops.tanh(fresh))
            cell = added if cell is None else ops.add(ops.multiply(ops.sigmoid(keep), cell), added)
            cell = ops.clamp(cell, -clip, clip) if 0 < clip < step + 1 else cell  # It grows by 1 a step at most.
            hidden.append(ops.multiply(ops.sigmoid(emit), ops.tanh(cell)))
        return [ops.concat([ops.unsqueeze(state, whole([axis])) for state in hidden], axis)]

    return build
