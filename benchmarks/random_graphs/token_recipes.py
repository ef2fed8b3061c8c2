"""The layers of a transformer, whose tensors lowering keeps transposed. They are drawn only with `--only`."""

from typing import Any

import numpy as np

from benchmarks.random_graphs import recipes
from benchmarks.random_graphs.graph import Builder
from benchmarks.random_graphs.recipes import recipe

_ON_REQUEST = 1e-12
_AROUND = ("arithmetic", "activation", "transpose", "reshape", "split", "slice_", "concat", "softmax", "recurrent")


def _start(g: Builder) -> str:
    if g.tensors and len(g.shape(last := g.tensors[-1])) == 3 and g.dtype(last) == np.float32:
        return last
    if g.chance(0.6):
        tokens, width = (g.one(131, 197), 512) if g.chance(0.08) else (g.between(5, 40), g.one(6, 8, 12, 16, 24))
        return g.input(g.numbers([g.one(1, 1, 2, 4) if width < 512 else 1, tokens, width]))
    side, width = g.one(2, 4, 9, 16), g.one(6, 8, 16)
    picture = g.input(g.numbers([g.one(1, 1, 2), 3, side * g.between(2, 4), side * g.between(2, 5)]))
    patches = g.add("Conv", picture, g.weights([width, 3, side, side], 3 * side * side), strides=[side, side])
    return g.add("Transpose", g.add("Reshape", patches, [0, width, -1]), perm=[0, 2, 1])


def _linear(g: Builder, x: str, width: int) -> str:
    product = g.add("MatMul", x, g.weights([depth := g.shape(x)[-1], width], depth))
    return g.add("Add", product, g.weights([width])) if g.chance(0.7) else product


def _normalised(g: Builder, x: str) -> str:
    width = g.shape(x)[-1:]
    y = g.add("LayerNormalization", x, g.weights(width), g.weights(width), epsilon=g.one(1e-12, 1e-5, 0.1))
    return g.add("Mul", y, g.weights(g.one([g.shape(x)[1], 1], g.shape(x)[1:]))) if g.chance(0.2) else y


def _attention(g: Builder, x: str) -> str:
    batch, tokens, width = g.shape(x)
    heads = g.one(*(count for count in (1, 2, 3, 4) if width % count == 0))
    if g.chance(0.4):
        every = g.add("Reshape", _linear(g, x, 3 * width), [batch, tokens, 3, heads, -1])
        every = g.add("Transpose", every, perm=[2, 0, 3, 1, 4])
        query, key, value = (g.add("Gather", every, index, axis=0) for index in range(3))
    else:
        fused = g.chance(0.4)
        parts = g.several(3, "Split", _linear(g, x, 3 * width), [width] * 3, axis=2) if fused else []
        split = (
            g.add("Reshape", own, [batch, tokens, heads, -1]) for own in parts or (_linear(g, x, width) for _ in "qkv")
        )
        query, key, value = (g.add("Transpose", own, perm=[0, 2, 1, 3]) for own in split)
    scores = g.add("Mul", g.add("MatMul", query, g.add("Transpose", key, perm=[0, 1, 3, 2])), 1 / width)
    scores = g.add("Add", scores, g.weights([tokens, tokens])) if g.chance(0.3) else scores
    mixed = g.add("Transpose", g.add("MatMul", g.add("Softmax", scores, axis=-1), value), perm=[0, 2, 1, 3])
    return _linear(g, g.add("Reshape", mixed, [batch, tokens, width]), width)


def _feed_forward(g: Builder, x: str) -> str:
    width = g.shape(x)[-1]
    hidden = g.add(g.one("Relu", "Tanh", "HardSwish"), _linear(g, x, inner := width * g.one(1, 2, 4)))
    return _linear(g, g.add("Mul", hidden, _linear(g, x, inner)) if g.chance(0.3) else hidden, width)


@recipe(_ON_REQUEST)
def tokens(g: Builder) -> Any:
    if g.tensors and g.chance(0.35):
        return getattr(recipes, g.one(*_AROUND))(g)
    x, first = _start(g), g.chance(0.6)
    y = g.one(_attention, _feed_forward)(g, _normalised(g, x) if first else x)
    y = g.add("Add", x, y) if g.chance(0.8) else y
    return y if first else _normalised(g, y)


def _shuffled(g: Builder, x: str) -> str:
    return g.add("Transpose", x, perm=g.random.permutation(len(g.shape(x))).tolist())


@recipe(_ON_REQUEST)
def savings(g: Builder) -> Any:
    """The patterns that lowering makes cheaper, among other layers."""
    if g.tensors and g.chance(0.3):
        return getattr(recipes, g.one(*_AROUND, "convolution"))(g)
    if g.chance(0.4):
        x = _shuffled(g, g.pick("f", (2, 3, 4, 5)))
        y = g.add("Softmax", x, axis=g.axis(x))
        return _shuffled(g, y) if g.chance(0.8) else y
    if g.chance(0.3):
        x = g.pick()
        return g.add("Mul", *[x, g.add("HardSigmoid", x, alpha=g.one(1 / 6, 1 / 6, 0.2))][:: g.one(1, -1)])
    batch, _, width = g.shape(x := _start(g))
    parts = [g.weights([batch, g.between(1, 3), width]), x, *[g.one(x, g.weights([batch, 2, width]))] * g.chance(0.3)]
    joined = g.add("Concat", *parts[:: g.one(1, -1)], axis=g.one(1, -2))
    return g.one(_attention, _feed_forward)(g, _normalised(g, joined))
