"""Emulate matrix products on the shaves: fully connected layers, GEMM and the LSTM cell."""

from __future__ import annotations

import numpy as np

from ....runtime.streams import Array
from .toolkit import Site, expect, kernel


@kernel("FullyConnected")
def fully_connected(_: Site, value: Array, weights: Array) -> Array:
    """The input is interleaved, and the weights are [positions][channels][outputs]."""
    return value.reshape(-1) @ weights.reshape(value.size, -1)


@kernel("GEMM")
def gemm(site: Site, left: Array, right: Array, addend: Array | None = None) -> Array:
    p = site.p
    left = left.swapaxes(-1, -2) if p.transpose_a else left
    right = right.swapaxes(-1, -2) if p.transpose_b else right
    stacks = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    expect(np.prod([*stacks, left.shape[-2], right.shape[-1]], dtype=float) == np.prod(site.shape), "its sizes differ")
    product = np.ascontiguousarray(left) @ np.ascontiguousarray(right)
    product = product if p.alpha == 1 else product * np.float32(p.alpha)
    return np.asarray(product if addend is None else product + addend * np.float32(p.beta))


@kernel("LSTMCell")
def lstm(site: Site, value: Array, hidden: Array, cell: Array, weights: Array, bias: Array | None) -> tuple[Array, ...]:
    """Gates are in the order forget, input, candidate, output. The input's weights come first, then the state's.

    With several cells it runs a whole sequence, [batch][cell][width], and the state is stored after each.
    """
    p = site.p
    steps = value.reshape(p.batches, p.cells, -1)
    hidden, cell = hidden.reshape(p.batches, -1), cell.reshape(p.batches, -1)
    gates, flat = 4 * hidden.shape[1], weights.reshape(-1)
    forward, recurrent = (part.reshape(gates, -1) for part in np.split(flat, [gates * steps.shape[2]]))
    inputs = steps @ forward.T + (0 if bias is None else bias.reshape(gates))
    outputs = np.empty((p.batches, p.cells, hidden.shape[1]), np.float32)
    for step in range(p.cells) if p.forward else reversed(range(p.cells)):
        forget, admit, candidate, emit = np.split(inputs[:, step] + hidden @ recurrent.T, 4, axis=1)
        cell = cell / (1 + np.exp(-forget)) + np.tanh(candidate) / (1 + np.exp(-admit))
        outputs[:, step] = hidden = np.tanh(cell) / (1 + np.exp(-emit))
        if p.cells > 1:
            hidden, cell = (state.astype(np.float16).astype(np.float32) for state in (hidden, cell))
    return (outputs, hidden, cell) if p.outputs == 3 else (outputs, cell)
