"""Reads the components of Kaldi's nnet1 that Model Optimizer has no reader for. It finds the class here by itself."""

from typing import IO, Any, Callable

import numpy as np
from openvino.tools.mo.front.common.replacement import FrontReplacementPattern
from openvino.tools.mo.front.kaldi.loader import utils as reading
from openvino.tools.mo.front.kaldi.utils import read_binary_matrix, read_binary_vector
from openvino.tools.mo.front.tf.graph_utils import create_op_with_const_inputs
from openvino.tools.mo.middle.InsertSelect import AddSelectBeforeMemoryNodePattern
from openvino.tools.mo.ops.activation_ops import Tanh
from openvino.tools.mo.ops.concat import Concat
from openvino.tools.mo.ops.elementwise import Mul
from openvino.tools.mo.ops.gather import Gather
from openvino.tools.mo.ops.identity import Identity
from openvino.tools.mo.ops.MatMul import MatMul
from openvino.tools.mo.ops.normalize_l2 import NormalizeL2Op
from openvino.tools.mo.ops.prelu import PReLU
from openvino.tools.mo.ops.softmax import Softmax
from openvino.tools.mo.ops.splice import Splice
from openvino.tools.mo.ops.split import VariadicSplit

from ...runtime.streams import Array

Port = Any
_LEAST_SQUARES = 1e-12
"""Kaldi divides by the bare length."""


class _Component:
    def __init__(self, node: Any) -> None:
        self._node, self._made = node, 0
        self.width: int = node.layer_i
        self.file: IO[bytes] = node.parameters
        self.input: Port = node.in_port(0).get_source()

    def layer(self, kind: Any, source: Port, *constants: Any, **attributes: Any) -> Any:
        self._made += 1
        fixed = {port: np.array(value) for port, value in enumerate(constants, 1)}
        attributes["name"] = f"{self._node.id}/{kind.op}{self._made}"
        node = create_op_with_const_inputs(self._node.graph, kind, fixed, attributes)
        node.in_port(0).connect(source)
        return node

    def then(self, kind: Any, source: Port, *constants: Any, **attributes: Any) -> Port:
        return self.layer(kind, source, *constants, **attributes).out_port(0)

    def integers(self) -> Array:
        return np.array(reading.read_blob(self.file, reading.read_binary_integer32_token(self.file), np.int32), int)

    def skip_rates(self) -> None:
        """Skip the learning rates before the weights, each of which is a tag and a number of four bytes."""
        while self.file.read(1) == b"<":
            reading.collect_until_whitespace(self.file)
            self.file.read(5)
        self.file.seek(-1, 1)


def _splice(component: _Component) -> Port:
    """Model Optimizer's Splice takes a run of frames without gaps. The present frame is always among them."""
    offsets = component.integers()
    first = min(offsets.min(), 0)
    run = np.arange(first, max(offsets.max(), 0) + 1)
    frames = (
        component.then(Splice, component.input, context=run)
        if len(run) > 1
        else component.then(Identity, component.input)
    )
    if np.array_equal(offsets, run):
        return frames
    return component.then(
        Gather, frames, ((offsets - first)[:, None] * component.width + np.arange(component.width)).reshape(-1), 1
    )


def _linear(component: _Component) -> Port:
    component.skip_rates()
    weights, shape = read_binary_matrix(component.file)
    return component.then(MatMul, component.input, weights.reshape(shape), transpose_b=True)


def _parametric_relu(component: _Component) -> Port:
    """Scale what is positive by alpha, and the rest by beta."""
    component.skip_rates()
    alpha, beta = read_binary_vector(component.file), read_binary_vector(component.file)
    # Where alpha is 0, the same holds of the negated input with the two swapped.
    signs = np.where(alpha == 0, -1, 1).astype(np.float32)
    outer, inner = np.where(alpha == 0, -beta, alpha), np.where(alpha == 0, alpha, beta)
    turned = component.then(Mul, component.input, signs[None]) if (signs < 0).any() else component.input
    bent = component.then(PReLU, turned, inner / np.where(outer == 0, np.float32(1), outer))
    return component.then(Mul, bent, outer[None])


def _block_softmax(component: _Component) -> Port:
    sizes = component.integers()
    blocks = component.layer(VariadicSplit, component.input, 1, sizes, out_ports_count=len(sizes))
    first, *others = (component.then(Softmax, blocks.out_port(port), axis=1) for port in range(len(sizes)))
    joined = component.layer(Concat, first, axis=1, in_ports_count=len(sizes))
    for port, block in enumerate(others, 1):
        joined.in_port(port).connect(block)
    return joined.out_port(0)


_READERS: dict[str, Callable[[_Component], Port]] = {
    "blocksoftmax": _block_softmax,
    "dropout": lambda component: component.then(Identity, component.input),
    "hiddensoftmax": lambda component: component.then(Softmax, component.input, axis=1),
    "lengthnormcomponent": lambda component: component.then(
        NormalizeL2Op, component.input, [1], eps=_LEAST_SQUARES, eps_mode="max"
    ),
    "lineartransform": _linear,
    "parametricrelu": _parametric_relu,
    "splice": _splice,
    "tanh": lambda component: component.then(Tanh, component.input),
}


class Nnet1Components(FrontReplacementPattern):  # type: ignore[misc]
    enabled = True
    graph_condition = [lambda graph: graph.graph["fw"] == "kaldi"]

    def find_and_replace_pattern(self, graph: Any) -> None:
        for kind, reader in _READERS.items():
            for node in graph.get_op_nodes(op=kind):
                result = reader(_Component(node))
                node.out_port(0).get_connection().set_source(result)
                node.in_port(0).disconnect()
                graph.remove_node(node.id)


def announce() -> None:
    """Add the components to the loader's list, as it skips any other. Call this only for an nnet1."""
    reading.supported_components.extend(_READERS)
    # It counts the frames that fill a splice, which graphs/state.py does too. With both, an LSTM would start late.
    AddSelectBeforeMemoryNodePattern.enabled = False
