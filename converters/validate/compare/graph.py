"""Reads constants and shapes off an IR, without changing it."""

from __future__ import annotations

import numpy as np

from ...graphs.api import Node, Output, ov, shape_of
from ...runtime.streams import Array

WEIGHTED = frozenset("Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData MatMul".split())
COMPARING = frozenset("Greater GreaterEqual Less LessEqual Equal NotEqual".split())
RESHAPING = frozenset("Reshape Squeeze Unsqueeze Identity".split())
_DEEPEST = 24
"""A constant is seldom more than a few layers from its data, and the rest of the network always is."""

Key = tuple[str, int]


def key(value: Output) -> Key:
    return value.get_node().get_name(), value.get_index()


def is_real(value: Output) -> bool:
    return bool(value.get_element_type().is_real())


def static_shape(value: Output) -> list[int] | None:
    return None if (shape := shape_of(value)) is None or -1 in shape else shape


def evaluated(value: Output, inputs: list[Array], dtype: np.dtype[np.generic] | None = None) -> Array | None:
    """Return what the layer behind a tensor gives for these inputs, if OpenVINO can say without compiling it."""
    node: Node = value.get_node()
    if None in (shapes := [static_shape(output) for output in node.outputs()]):
        return None
    types = [ov.Type(dtype) if dtype else output.get_element_type() for output in node.outputs()]
    results = [ov.Tensor(kind, shape) for kind, shape in zip(types, shapes)]
    try:
        done = node.evaluate(results, [ov.Tensor(np.array(array, order="C")) for array in inputs])
    except RuntimeError:
        return None
    return np.array(results[value.get_index()].data) if done else None


class Constants:
    def __init__(self) -> None:
        self._found: dict[Key, Array | None] = {}

    def __call__(self, value: Output, depth: int = 0) -> Array | None:
        """Return the value of a tensor that does not depend on the data."""
        if (name := key(value)) not in self._found:
            self._found[name] = self._fold(value, depth) if depth < _DEEPEST else None
        return self._found[name]

    def _fold(self, value: Output, depth: int) -> Array | None:
        node = value.get_node()
        kind = node.get_type_name()
        if kind == "Constant":
            data, shape = np.asarray(node.get_data()), list(value.shape)
            return data.reshape(shape) if data.size == np.prod(shape) else None  # Narrow types come packed.
        if kind == "ShapeOf":
            sizes = static_shape(node.input_value(0))
            return None if sizes is None else np.array(sizes, value.get_element_type().to_dtype())
        inputs = []
        for source in node.input_values():
            if (constant := self(source, depth + 1)) is None:
                return None
            inputs.append(constant)
        return evaluated(value, inputs) if inputs else None

    def number(self, value: Output) -> float | None:
        constant = self(value)
        return float(constant.reshape(-1)[0]) if constant is not None and constant.size == 1 else None
