"""What a graph must compute, by ONNX Runtime, and how far FP16 alone may take a blob from that.

Inputs and most weights lie on a coarse binary grid, so many tensors are exact in FP16 and must match bit for bit. Any
other carries shadows: the same computation with noise of FP16's size after each operation. Their spread is the
tolerance. An operation that jumps, such as Floor or a comparison, takes only exact inputs.
"""

from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper

OPSETS = [helper.make_opsetid("", 18)]
_SHADOWS = 3
_HALF_STEP = 2.0**-11
_MARGIN = 4
_LOOSEST = 0.02
"""A graph is not used if some tensor's tolerance is a larger share of its magnitude."""
_LARGEST = 500

_JUMPS = set(
    "Floor Ceil Round Sign Mod Cast Equal Less LessOrEqual Greater GreaterOrEqual TopK ArgMax ArgMin Hardmax NonZero "
    "ThresholdedRelu Shrink NonMaxSuppression".split()
)
_KEEP_EXACT = _JUMPS | set(
    "Add Sub Mul Neg Abs Min Max Sum Relu Clip Where Identity Concat Split Slice Pad Tile Expand Transpose Reshape "
    "Flatten Squeeze Unsqueeze Gather GatherElements GatherND ScatterElements ScatterND DepthToSpace SpaceToDepth "
    "MaxPool GlobalMaxPool ReduceMax ReduceMin OneHot Trilu ReverseSequence".split()
)


class Unfit(Exception):
    """The graph is invalid, or no blob of it could be judged."""


class Value(NamedTuple):
    array: np.ndarray
    shadows: tuple[np.ndarray, ...] = ()

    @property
    def tolerance(self) -> float:
        """On a few elements the noise of several operations may cancel, but the last rounding is always there."""
        if not self.shadows:
            return 0.0
        spread = max(float(np.abs(shadow - self.array).max()) for shadow in self.shadows)
        return max(_MARGIN * spread, _HALF_STEP * float(np.abs(self.array).max()))


def declared(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _session(node: onnx.NodeProto, inputs: dict[str, Value]) -> onnxruntime.InferenceSession:
    ports = [declared(name, value.array) for name, value in inputs.items()]
    graph = helper.make_graph([node], "node", ports, [onnx.ValueInfoProto(name=name) for name in node.output])
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = helper.make_model(graph, opset_imports=OPSETS, ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])


def _noisy(array: np.ndarray, random: np.random.Generator) -> np.ndarray:
    size = np.abs(array) + np.sqrt(np.square(array).mean())
    # On a few elements, noise of a random size could be small by chance.
    return np.asarray(array + size * _HALF_STEP * random.choice([-1, 1], array.shape), np.float32)


def _checked(value: Value) -> Value:
    array = value.array
    if not 0 < array.size <= 1 << 20 or array.ndim > 6:
        raise Unfit("a tensor is empty or huge")
    peak = float(np.abs(array.astype(np.float64)).max())
    if array.dtype.kind != "f":
        if peak >= 1 << 24:
            raise Unfit("integers grow too large")
    elif not (peak == 0 or 0.02 < peak < _LARGEST) or not all(np.isfinite(shadow).all() for shadow in value.shadows):
        raise Unfit("values leave FP16's comfortable range")
    elif value.tolerance > _LOOSEST * peak:
        raise Unfit("rounding could hide a fault")
    return value


def evaluate(node: onnx.NodeProto, values: dict[str, Value]) -> dict[str, Value]:
    inputs = {name: values[name] for name in node.input if name}
    exact = not any(value.shadows for value in inputs.values())
    if node.op_type in _JUMPS and not exact:
        raise Unfit("rounding could make it jump")
    try:
        session = _session(node, inputs)
        results = session.run(None, {name: value.array for name, value in inputs.items()})
        feeds = ({n: v.shadows[i] if v.shadows else v.array for n, v in inputs.items()} for i in range(_SHADOWS))
        others = [results if exact else session.run(None, feed) for feed in feeds]
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise Unfit(str(error)) from error
    found, random = {}, np.random.default_rng(list(node.name.encode()))
    with np.errstate(all="ignore"):
        for index, (name, array) in enumerate(zip(node.output, results, strict=True)):
            kept = exact and node.op_type in _KEEP_EXACT and np.array_equal(array, array.astype(np.float16))
            plain = kept or array.dtype.kind != "f" or not array.size
            found[name] = _checked(Value(array, () if plain else tuple(_noisy(o[index], random) for o in others)))
    return found
