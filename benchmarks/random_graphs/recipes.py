"""Each recipe adds one operation to a graph, or a few that compilers like to fuse, and returns what it made."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.random_graphs.graph import Builder
from benchmarks.random_graphs.reference import declared

Recipe = Callable[[Builder], Any]
RECIPES: dict[Recipe, float] = {}
"""With how often each is chosen."""


def recipe(weight: float) -> Callable[[Recipe], Recipe]:
    def register(function: Recipe) -> Recipe:
        RECIPES[function] = weight
        return function

    return register


def _divisor(g: Builder, number: int) -> int:
    return g.one(*(n for n in range(1, number + 1) if number % n == 0))


def _spatial(g: Builder) -> str:
    return g.pick("f", g.one(*[[4]] * 12, [3], [3], [5]))


def _window(g: Builder, x: str, dilates: float) -> dict[str, Any]:
    count = len(g.shape(x)) - 2

    def each(*choices: int) -> list[int]:
        return [g.one(*choices)] * count if g.chance(0.75) else [g.one(*choices) for _ in range(count)]

    kernel = each(1, 1, 2, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7, g.between(8, 17)) if count < 3 else each(1, 2, 3)
    found: dict[str, Any] = {"kernel_shape": kernel, "strides": each(1, 1, 1, 1, 2, 2, 2, 3, g.between(4, 9))}
    if g.chance(dilates):
        found["dilations"] = each(1, 2, 2, 3)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, found.get("dilations", [1] * count), strict=True)]
    style = g.one("none", "half", "half", "any", "same")
    if style == "same" and "dilations" not in found and all(map(int.__le__, found["strides"], kernel)):
        found["auto_pad"] = g.one("SAME_UPPER", "SAME_LOWER")
    elif style != "none":
        found["pads"] = [k // 2 if style == "half" else g.between(0, k - 1) for k in reach * 2]
    return found


def _fits(g: Builder, x: str, window: dict[str, Any]) -> bool:
    sizes = g.shape(x)[2:]
    pads, dilations = window.get("pads", [0] * 2 * len(sizes)), window.get("dilations", [1] * len(sizes))
    return "auto_pad" in window or all(
        (window["kernel_shape"][i] - 1) * dilations[i] < n + pads[i] + pads[i + len(sizes)] for i, n in enumerate(sizes)
    )


def _rounds_up_inside(g: Builder, x: str, window: dict[str, Any]) -> bool:
    """If the last window starts past the input, this opset's formula keeps it and ONNX Runtime drops it."""
    sizes = np.array(g.shape(x)[2:])
    before, after = np.reshape(window.get("pads", [0] * 2 * len(sizes)), (2, -1))
    reach = (np.array(window["kernel_shape"]) - 1) * window.get("dilations", 1) + 1
    last = -(-(sizes + before + after - reach) // window["strides"]) * window["strides"]
    return bool((last < sizes + before).all())


def _per_channel(g: Builder, x: str) -> str:
    shape = g.shape(x)
    return g.weights([shape[1], *[1] * (len(shape) - 2)])


def _tail(g: Builder, x: str) -> str:
    """What often follows a layer, and is then merged into it."""
    for _ in range(g.one(0, 0, 1, 1, 2, 3)):
        match g.between(0, 7):
            case 0 | 1:
                x = g.add("Relu", x)
            case 2:
                x = g.add("LeakyRelu", x, alpha=g.one(0.1, 0.2, 0.01, 0.25, 0.3, 1.5, -0.5))
            case 3:
                x = g.add("Clip", x, g.one(0.0, 0.0, -1.0, 0.5), g.one(6.0, 1.0, 1.5))
            case 4 | 5:
                x = g.add(g.one("Mul", "Add"), x, _per_channel(g, x) if g.chance(0.6) else g.weights([]))
            case 6:
                x = g.add("PRelu", x, _per_channel(g, x))
            case _ if len(g.shape(x)) == 4 and min(g.shape(x)[2:]) > 2:
                x = g.add("MaxPool", x, kernel_shape=[g.one(2, 2, 3)] * 2, strides=[2, 2], ceil_mode=g.between(0, 1))
    return x


def _convolve(g: Builder, x: str) -> Any:
    channels, window = g.shape(x)[1], _window(g, x, 0.2)
    groups = g.one(1, 1, 1, channels, _divisor(g, channels))
    outputs = groups * (g.one(1, 1, 2, 3) if groups > 1 else g.one(1, 2, 3, 5, 8, 16, 19, 32, 64, g.between(65, 280)))
    shape = [outputs, channels // groups, *window["kernel_shape"]]
    if not _fits(g, x, window) or math.prod(shape) * math.prod(g.shape(x)[2:]) > 3e8:
        return []
    bias = [g.weights([outputs])] * g.chance(0.6)
    return _tail(g, g.add("Conv", x, g.weights(shape, math.prod(shape[1:])), *bias, group=groups, **window))


def _pool(g: Builder, x: str) -> Any:
    average = g.chance(0.55)
    window = _window(g, x, 0 if average else 0.1) | ({"count_include_pad": g.between(0, 1)} if average else {})
    if not _fits(g, x, window):
        return []
    if "auto_pad" not in window:
        window["ceil_mode"] = int(g.chance(0.35) and _rounds_up_inside(g, x, window))
    return _tail(g, g.add("AveragePool" if average else "MaxPool", x, **window))


@recipe(9)
def convolution(g: Builder) -> Any:
    return _convolve(g, _spatial(g))


@recipe(7)
def pooling(g: Builder) -> Any:
    return _pool(g, _spatial(g))


@recipe(1.5)
def padded_window(g: Builder) -> Any:
    pads = [0, 0, g.between(0, 2), g.between(0, 2), 0, 0, g.between(0, 2), g.between(0, 2)]
    pads[1], pads[5] = (g.between(0, 2), g.between(0, 2)) if g.chance(0.15) else (0, 0)
    x = g.add("Pad", g.pick("f", [4]), pads, g.one(0.0, 0.0, 1.0), mode=g.one(*["constant"] * 4, "edge"))
    return g.one(_convolve, _convolve, _pool, _pool, _deconvolve)(g, x)


@recipe(1)
def extreme_window(g: Builder) -> Any:
    """So deep that the accelerator splits its sums, so wide that it splits rows, or a batch that needs tiles."""
    deep = [1, g.one(512, 728, 1024, 1280, 2048, g.between(400, 2500)), g.between(1, 14), g.between(1, 14)]
    wide = [1, g.one(1, 3, 8, 24), g.between(1, 30), g.between(300, 1400)]
    tall = [*wide[:2], wide[3], wide[2]]
    batch = [g.between(2, 4), g.one(3, 16, 40), g.between(30, 70), g.between(30, 70)]
    x = g.input(g.numbers(g.one(deep, deep, wide, tall, batch)))
    return g.one(_convolve, _convolve, _convolve, _pool, _pool, _deconvolve)(g, x)


@recipe(0.7)
def shared_weights(g: Builder) -> Any:
    """One layer on several tensors, as a detector's head is, each time with another tail."""
    x = g.pick("f", [4])
    channels, size = g.shape(x)[1], g.one(1, 3, 3)
    groups = g.one(1, 1, channels)
    given = g.weights([channels, channels // groups, size, size], channels // groups * size**2), g.weights([channels])
    made = [x]
    for _ in range(g.between(2, 3)):
        step = g.one(1, 1, 2)
        window = {"pads": [size // 2 * step] * 4, "dilations": [step] * 2, "strides": [g.one(1, 1, 2)] * 2}
        made.append(_tail(g, g.add("Conv", g.one(*made), *given, group=groups, **window)))
    return made[1:]


@recipe(3)
def transposed_convolution(g: Builder) -> Any:
    return _deconvolve(g, _spatial(g))


def _deconvolve(g: Builder, x: str) -> Any:
    channels, window = g.shape(x)[1], _window(g, x, 0.1)
    window["strides"] = [min(stride, 4) for stride in window["strides"]]
    if "auto_pad" not in window and g.chance(0.3):
        window["output_padding"] = [g.between(0, stride - 1) for stride in window["strides"]]
    groups = g.one(1, 1, 1, channels, _divisor(g, channels))
    shape = [channels, g.one(1, 1, 2) if groups > 1 else g.one(1, 3, 8, 12), *window["kernel_shape"]]
    if math.prod(shape) * math.prod(g.shape(x)[2:]) * math.prod(window["strides"]) > 1e8:
        return []
    weights, bias = g.weights(shape, math.prod(shape) // shape[1] // groups), [g.weights([shape[1] * groups])]
    return _tail(g, g.add("ConvTranspose", x, weights, *bias * g.chance(0.5), group=groups, **window))


def _branch(g: Builder, x: str, channels: int) -> str:
    """A layer that keeps the picture's size."""
    size, step = g.one(1, 1, 3, 3, 5), g.one(1, 1, 1, 2)
    if channels == g.shape(x)[1] and size > 1 and g.chance(0.3):
        return g.add(g.one("MaxPool", "AveragePool"), x, kernel_shape=[size] * 2, pads=[size // 2] * 4)
    groups = channels if channels == g.shape(x)[1] and g.chance(0.4) else 1
    shape = [channels, g.shape(x)[1] // groups, size, size]
    inputs = [g.weights(shape, math.prod(shape[1:])), *[g.weights([channels])] * g.chance(0.6)]
    x = g.add("Conv", x, *inputs, group=groups, dilations=[step] * 2, pads=[size // 2 * step] * 4)
    return g.add("Relu", x) if g.chance(0.4) else x


@recipe(4)
def branches(g: Builder) -> Any:
    """Layers that share an input, as in residual, Inception, ShuffleNet and squeeze-and-excitation blocks."""
    x = g.pick("f", [4])
    channels = g.shape(x)[1]
    match g.between(0, 3):
        case 0:
            x = g.add(g.one("Add", "Add", "Sub", "Mul", "Max"), x, _branch(g, x, channels))
        case 1:
            parts = [_branch(g, x, g.one(channels, 3, 8, 16)) for _ in range(g.between(1, 3))]
            x = g.add("Concat", *parts, *[x] * g.chance(0.5), axis=1)
        case 2 if channels > 1:
            cut = g.between(1, channels - 1)
            kept, changed = g.several(2, "Split", x, [cut, channels - cut], axis=1)
            x = g.add("Concat", kept, _branch(g, changed, channels - cut), axis=1)
        case _:
            x = g.add("Mul", x, g.add("Sigmoid", _branch(g, g.add("GlobalAveragePool", x), channels)))
    return g.one(_tail, _convolve, _pool)(g, x)


@recipe(0.7)
def computed_kernel(g: Builder) -> Any:
    x = g.pick("f", [4])
    channels, window = g.shape(x)[1], _window(g, x, 0.1)
    groups = g.one(1, 1, channels)
    shape = [groups * g.one(1, 1, 4, 9), channels // groups, *window["kernel_shape"]]
    if not _fits(g, x, window) or math.prod(shape) > 5000:
        return []
    return _tail(g, g.add("Conv", x, g.input(g.numbers(shape) / 8), group=groups, **window))


@recipe(1)
def global_pooling(g: Builder) -> Any:
    return _tail(g, g.add(g.one("GlobalAveragePool", "GlobalMaxPool"), _spatial(g)))


@recipe(3)
def resize(g: Builder) -> Any:
    x = _spatial(g)
    shape, mode = g.shape(x), g.one("nearest", "nearest", "linear", "linear", "cubic")
    placing = g.one("half_pixel", "asymmetric", "asymmetric", "align_corners", "pytorch_half_pixel")
    attributes = {"mode": mode, "coordinate_transformation_mode": placing}
    if mode == "nearest":
        attributes["nearest_mode"] = g.one("floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    # Other ratios put some pixels on a boundary, where the last bit of a quotient picks the nearest.
    scales = [g.one(2, 2, 2, 4, 1, 0.5) if mode == "nearest" else g.one(2, 2, 3, 1, 0.5, 1.5, 0.75) for _ in shape[2:]]
    scales = scales[:1] * len(scales) if g.chance(0.6) else scales
    if g.chance(0.5):
        return g.add("Resize", x, "", np.array([1, 1, *scales], np.float32), **attributes)
    sizes = [max(int(n * scale), 1) for n, scale in zip(shape[2:], scales, strict=True)]
    sizes = [g.between(1, 2 * n) for n in shape[2:]] if mode != "nearest" and g.chance(0.5) else sizes
    return g.add("Resize", x, "", "", shape[:2] + sizes, **attributes)


@recipe(5)
def activation(g: Builder) -> Any:
    kind = g.one(
        *"Relu Relu Sigmoid Tanh Exp Erf Abs Neg Softplus Softsign HardSwish HardSigmoid Mish Elu Selu Celu LeakyRelu "
        "Sin Cos Sinh Cosh Asinh Identity Clip Pow".split()
    )
    x = g.pick()
    if kind == "Clip":
        return g.add(kind, x, g.one("", -1.0, 0.0, 0.25), g.one("", 0.5, 6.0))
    if kind == "Pow":
        return g.add(kind, x, g.one(2.0, 3.0, 1.0))
    takes_alpha = kind in ("Elu", "Celu", "LeakyRelu", "HardSigmoid")
    return g.add(kind, x, **({"alpha": g.one(0.125, 0.3, 1.0, 2.0)} if takes_alpha else {}))


def _positive(g: Builder, x: str) -> str:
    return g.add("Add", g.add("Abs", x), g.one(0.5, 1.0))


@recipe(1.5)
def on_positives(g: Builder) -> Any:
    x, kind = _positive(g, g.pick()), g.one("Log", "Sqrt", "Reciprocal", "Pow", "Pow")
    exponent = g.one(0.5, -0.5, -1.0, 1.5, None) or g.operand(broadcastable(g, x))
    return g.add(kind, x, *[exponent] * (kind == "Pow"))


@recipe(1.5)
def rounding(g: Builder) -> Any:
    return g.add(g.one("Floor", "Ceil", "Round", "Sign", "ThresholdedRelu"), g.pick(exact=True))


def broadcastable(g: Builder, x: str, *, grows: bool = True) -> list[int]:
    shape = g.shape(x)
    if g.chance(0.35):
        return shape
    if g.chance(0.3):
        kept = g.between(0, len(shape) - 1)
        return [n if axis == kept else 1 for axis, n in enumerate(shape)][g.between(0, kept) :]
    shape = [(g.one(1, 1, 3) if grows else 1) if n == 1 else g.one(1, n, n) for n in shape]
    return [g.one(1, 2), *shape] if grows and len(shape) < 5 and g.chance(0.1) else shape[g.between(0, len(shape)) :]


def _pair(g: Builder, kinds: str, *, exact: bool = False) -> list[str]:
    x = g.pick(kinds, exact=exact)
    return [x, g.operand(broadcastable(g, x), g.dtype(x), exact=exact)][:: g.one(1, 1, -1)]


@recipe(8)
def arithmetic(g: Builder) -> Any:
    result = g.add(g.one("Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"), *_pair(g, "fi"))
    return _tail(g, result) if g.dtype(result).kind == "f" and len(g.shape(result)) > 1 and g.chance(0.4) else result


@recipe(1)
def integer_arithmetic(g: Builder) -> Any:
    if g.chance(0.3):
        return g.add(g.one("Abs", "Neg", "Sign"), g.pick("i"))
    if g.chance(0.2):
        x = g.pick("i")
        return g.add("Clip", x, *(np.array(bound, g.dtype(x)) for bound in (-3, g.one(7, 2501))))
    return g.add(g.one("Add", "Sub", "Mul", "Min", "Max"), *_pair(g, "i"))


@recipe(2.5)
def division(g: Builder) -> Any:
    x = g.pick(g.one("f", "i"), exact=(remainder := g.chance(0.4)))
    shape, real = broadcastable(g, x), g.dtype(x).kind == "f"
    sizes = g.random.choice([0.5, 0.75, 1.25, 2, 3] if real else [1, 2, 3, 7, 10], shape)
    divisor = np.asarray(sizes * g.random.choice([-1, 1], shape), g.dtype(x))
    given = g.input(divisor) if shape and g.chance(0.4) else divisor
    return g.add("Mod", x, given, fmod=int(real or g.chance(0.5))) if remainder else g.add("Div", x, given)


@recipe(2)
def comparison(g: Builder) -> Any:
    kind = g.one("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    return g.add(kind, *_pair(g, g.one("f", "f", "i"), exact=True))


@recipe(1)
def logic(g: Builder) -> Any:
    return g.add("Not", g.pick("b")) if g.chance(0.25) else g.add(g.one("And", "Or", "Xor"), *_pair(g, "b"))


@recipe(1.5)
def where(g: Builder) -> Any:
    values = _pair(g, "fi")
    widest = max(values, key=lambda name: len(g.shape(name)))
    return g.add("Where", g.operand(broadcastable(g, widest), np.dtype(bool)), *values)


@recipe(2.5)
def cast(g: Builder) -> Any:
    x = g.pick(g.one("f", "ib", "bi"), exact=True)
    if g.chance(0.3):  # From floats, a value out of range has no defined result.
        narrow = g.one(TensorProto.UINT8, TensorProto.INT8, TensorProto.UINT16, TensorProto.INT16)
        whole = g.add("Mul", g.add("Cast", x, to=TensorProto.INT32), np.int32(g.one(1, 50, 1000)))
        x = g.add("Cast", whole, to=narrow)
        return g.add("Cast", x, to=g.one(TensorProto.FLOAT, TensorProto.INT32))
    return g.add("Cast", x, to=g.one(TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL))


@recipe(1.5)
def parametric_relu(g: Builder) -> Any:
    x = g.pick()
    shape = broadcastable(g, x, grows=False)
    return g.add("PRelu", x, g.weights(shape) if g.chance(0.8) else g.operand(shape))


@recipe(4)
def reduction(g: Builder) -> Any:
    kind = g.one(*"Sum Sum Mean Mean Mean Max Max Min Prod L1 L2 SumSquare LogSumExp".split())
    x = g.pick("fi" if kind in ("Sum", "Max", "Min", "Mean") else "f")
    rank = len(g.shape(x))
    axes = [axis - rank * g.chance(0.3) for axis in g.some(rank)]
    return g.add(f"Reduce{kind}", x, axes, keepdims=g.between(0, 1))


@recipe(2)
def softmax(g: Builder) -> Any:
    x = g.pick()
    return g.add(g.one("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x))


@recipe(0.4)
def long_axis(g: Builder) -> Any:
    """More channels than a shave's memory holds, as a vocabulary is."""
    size, rest = g.between(2000, g.one(14000, 70000)), g.one([], [], [1, 1], [2, 1], [3])
    x = g.input(g.numbers([g.one(1, 1, 2), 4 if (weighted := len(rest) != 1 and g.chance(0.4)) else size, *rest]))
    if weighted:
        weights = g.weights([size, 4, *[1] * len(rest)], 4), g.weights([size])
        x = g.add("Conv", x, *weights) if rest else g.add("Gemm", x, *weights, transB=1)
    if g.chance(0.5):
        return _tail(g, g.add(g.one("Add", "Mul", "PRelu"), x, _per_channel(g, x)))
    peaks = np.where(np.arange(size) % 9000, 0.0, 10.0).reshape(-1, *[1] * len(rest))
    return g.add("Softmax", g.add("Add", x, peaks), axis=1)


@recipe(0.5)
def cumulative_sum(g: Builder) -> Any:
    x = g.pick("fi")
    return g.add("CumSum", x, g.axis(x), exclusive=int(g.chance(0.3)), reverse=int(g.chance(0.3)))


def _guarded_root(g: Builder, x: str, kind: str, epsilon: float) -> str:
    return g.add("Sqrt", g.add(kind, x, epsilon)) if g.chance(0.6) else g.add(kind, g.add("Sqrt", x), epsilon)


@recipe(3.5)
def normalisation(g: Builder) -> Any:
    kind = g.one("batch", "instance", "layer", "layer", "unit", "unit", "local", "spelt")
    x = g.pick("f", {"instance": [3, 4, 5], "local": [4]}.get(kind, [2, 3, 4, 5]))
    shape, axis, epsilon = g.shape(x), g.axis(x), g.one(1e-5, 1e-5, 1e-3, 0.1)
    if kind == "batch":
        variance = np.abs(g.numbers(shape[1:2])) + np.float32(0.5)
        return _tail(g, g.add("BatchNormalization", x, *(g.weights(shape[1:2]) for _ in range(3)), variance))
    if kind == "instance":
        return g.add("InstanceNormalization", x, g.weights(shape[1:2]), g.weights(shape[1:2]), epsilon=epsilon)
    if kind == "layer":
        gain, bias = g.weights(shape[axis:]), g.weights(shape[axis:])
        return g.add("LayerNormalization", x, gain, bias, axis=axis, epsilon=epsilon)
    if kind == "local":
        return g.add(
            "LRN", x, size=g.one(3, 5), alpha=g.one(1e-4, 0.1), beta=g.one(0.75, 0.5), bias=g.one(1.0, 2.0, 0.5)
        )
    if kind == "unit":
        squares = g.add("ReduceSum", g.add("Pow", x, 2.0), g.some(len(shape)) if g.chance(0.3) else [axis])
        return g.add("Div", x, _guarded_root(g, squares, g.one("Add", "Max"), epsilon))
    axes = g.some(len(shape))
    x = g.add("Sub", x, g.add("ReduceMean", x, axes)) if g.chance(0.6) else x
    return g.add("Div", x, _guarded_root(g, g.add("ReduceMean", g.add("Pow", x, 2.0), axes), "Add", epsilon))


@recipe(1.5)
def spelt_activation(g: Builder) -> Any:
    x = g.pick()
    match g.between(0, 5):
        case 0:
            return g.add("Mul", x, g.add("Sigmoid", g.add("Mul", x, 1.5) if g.chance(0.4) else x))
        case 1:
            gate = g.add("Div", g.add("Clip", g.add("Add", x, g.one(3.0, 3.0, 2.0)), 0.0, 6.0), 6.0)
            return g.add("Mul", x, gate) if g.chance(0.6) else gate
        case 2:
            return g.add("Mul", g.add("Mul", x, g.add("Add", g.add("Erf", g.add("Div", x, 2**0.5)), 1.0)), 0.5)
        case 3:
            return g.add("Log", g.add("Add", g.add("Exp", x), g.one(1.0, 1.0, 2.0)))
        case 4:
            first, second = g.one(("Max", "Min"), ("Min", "Max"))
            return g.add(second, g.add(first, x, g.weights([])), g.weights([]))
    if len(g.shape(x)) < 2:
        return []
    return _tail(g, g.add("Concat", x, g.add("Mul", x, -1.0), axis=1))


@recipe(4)
def matrix_product(g: Builder) -> Any:
    x = g.pick()
    shape, width = g.shape(x), g.one(1, 3, 8, 10, 33, 130)
    stack = g.one([], [], shape[:-2], [g.one(1, n) for n in shape[:-2]])
    if g.chance(0.2) and len(shape) > 1:
        return g.add("MatMul", g.weights([*stack, width, shape[-2]], shape[-2]), x)
    other = [shape[-1]] if g.chance(0.08) else [*stack, shape[-1], width]
    result = g.add("MatMul", x, g.weights(other, shape[-1]) if g.chance(0.6) else g.operand(other))
    return g.add("Add", result, g.weights(g.shape(result)[-1:])) if g.chance(0.4) else result


@recipe(2)
def dense(g: Builder) -> Any:
    x = g.pick("f", [2, 3, 4])
    x = g.add("Flatten", x, axis=1) if len(g.shape(x)) > 2 else x
    turned, flipped, width = g.chance(0.15), g.chance(0.6), g.one(1, 4, 10, 37, 200)
    rows, depth = g.shape(x)[:: -1 if turned else 1]
    if depth * width > 1e6:
        return []
    weights = g.weights([depth, width][:: -1 if flipped else 1], depth)
    bias = [g.weights(g.one([width], [width], [1, width], [rows, 1], [rows, width], []))] * g.chance(0.8)
    factors = {"alpha": g.one(1.0, 1.0, 0.5), "beta": g.one(1.0, 1.0, 2.0)}
    return _tail(g, g.add("Gemm", x, weights, *bias, transA=int(turned), transB=int(flipped), **factors))


@recipe(1)
def heads(g: Builder) -> Any:
    """Products that share an input, alone or as attention."""
    x, width = g.pick("f", [2, 3, 4]), g.one(1, 4, 8, 13)
    depth, rank = g.shape(x)[-1], len(g.shape(x))
    made = [g.add("MatMul", x, g.weights([depth, width], depth)) for _ in range(3)]
    made = [g.add("Add", own, g.weights([width])) if g.chance(0.5) else own for own in made]
    if g.chance(0.4):
        return [_tail(g, own) for own in made]
    keys = g.add("Transpose", made[1], perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = g.add("Div", g.add("MatMul", made[0], keys), float(width))
    return g.add("MatMul", g.add("Softmax", scores), made[2])


@recipe(1)
def rarities(g: Builder) -> Any:
    match g.between(0, 4):
        case 0:
            x = g.pick()
            others = [g.operand(broadcastable(g, x, grows=False)) for _ in range(2)]
            return g.add(g.one("Sum", "Max", "Min"), x, *others)
        case 1:
            x = g.pick()
            return g.add("LpNormalization", _positive(g, x), axis=g.axis(x), p=g.between(1, 2))
        case 2:
            x = g.pick(exact=True)
            return g.add("Hardmax", x, axis=g.axis(x))
        case 3:
            return g.add("Shrink", g.pick(exact=True), bias=g.one(0.0, 0.5), lambd=g.one(0.5, 1.25))
    x = g.pick()
    return g.add("ReduceLogSum", _positive(g, x), g.some(len(g.shape(x))), keepdims=g.between(0, 1))


@recipe(0.7)
def einsum(g: Builder) -> Any:
    x = g.pick("f", [3])
    equation = g.one("bij,bkj->bik", "bij,bij->bi", "bij,jk->kbi", "bij,ik->bjk")
    sizes = dict(zip("bij", g.shape(x), strict=True)) | {"k": g.between(1, 9)}
    other = [sizes[letter] for letter in equation.partition(",")[2].partition("-")[0]]
    return g.add("Einsum", x, g.operand(other), equation=equation)


@recipe(4)
def concat(g: Builder) -> Any:
    x = g.pick("fib")
    axis, parts = g.axis(x), [x]
    for _ in range(g.between(1, 3)):
        shape = g.shape(x)
        shape[axis] = g.one(shape[axis], g.between(1, 5))
        parts.insert(g.between(0, len(parts)), g.operand(shape, g.dtype(x)))
    return g.add("Concat", *parts, axis=axis)


@recipe(2)
def split(g: Builder) -> Any:
    x = g.pick("fi")
    axis = g.axis(x)
    size = g.shape(x)[axis]
    sizes = np.diff(sorted({0, size, *(g.between(0, size) for _ in range(g.between(1, 3)))}))
    return g.several(len(sizes), "Split", x, sizes, axis=axis)


@recipe(3.5)
def slice_(g: Builder) -> Any:
    x = g.pick("fib")
    shape, bounds = g.shape(x), []
    for axis in g.some(len(shape)):
        size, step = shape[axis], g.one(1, 1, 1, 1, 2, 2, 3, -1, -2)
        first = g.between(0, size // 2)
        last = g.between(first, size - 1)
        start, stop = (first, g.one(last + 1, 1 << 40)) if step > 0 else (last, first - 1 - size)
        bounds.append((start - size * g.chance(0.3), stop, axis, step))
    return g.add("Slice", x, *map(list, zip(*bounds, strict=True)))


@recipe(2.5)
def pad(g: Builder) -> Any:
    x, mode = g.pick("fi"), g.one("constant", "constant", "edge", "reflect")
    shape = g.shape(x)
    axes = g.some(len(shape)) if g.chance(0.5) else range(len(shape))[-2:]
    least = -1 if mode == "constant" and g.chance(0.2) else 0
    most = [min(3, n - 1) if mode == "reflect" else 3 for n in shape]
    pads = [g.between(least * (shape[axis] > 2), most[axis]) * (axis in axes) for axis in [*range(len(shape))] * 2]
    return g.add("Pad", x, pads, *[g.numbers([], g.dtype(x))] * (mode == "constant" and g.chance(0.5)), mode=mode)


@recipe(2)
def repeat(g: Builder) -> Any:
    x = g.pick("fib")
    if g.chance(0.5):
        return g.add("Tile", x, [g.one(1, 1, 2, 3) for _ in g.shape(x)])
    lead = [g.between(1, 3)] * (len(g.shape(x)) < 5 and g.chance(0.4))
    return g.add("Expand", x, lead + [g.between(1, 4) if n == 1 else g.one(1, n) for n in g.shape(x)])


@recipe(4)
def transpose(g: Builder) -> Any:
    x = g.pick("fib", [2, 3, 4, 5])
    return g.add("Transpose", x, perm=g.random.permutation(len(g.shape(x))).tolist())


@recipe(4)
def reshape(g: Builder) -> Any:
    x = g.pick("fib")
    shape = g.shape(x)
    if g.chance(0.3) and len(shape) < 5:
        return g.add("Unsqueeze", x, [g.between(0, len(shape))])
    if g.chance(0.3) and 1 in shape:
        return g.add("Squeeze", x, [shape.index(1)])
    left, sizes = math.prod(shape), []
    for _ in range(g.between(0, 4)):
        sizes.append(g.one(*(n for n in range(1, 65) if left % n == 0)))
        left //= sizes[-1]
    return g.add("Reshape", x, [*sizes, g.one(left, -1)])


@recipe(1.5)
def blocks(g: Builder) -> Any:
    x, block = g.pick("f", [4]), g.one(2, 2, 3)
    batch, channels, height, width = g.shape(x)
    if channels % block**2 == 0 and g.chance(0.7):
        return g.add("DepthToSpace", x, blocksize=block, mode=g.one("DCR", "CRD"))
    if height % block == width % block == 0:
        return g.add("SpaceToDepth", x, blocksize=block)
    grouped = g.add("Reshape", x, [batch, _divisor(g, channels), -1, height, width])
    return g.add("Reshape", g.add("Transpose", grouped, perm=[0, 2, 1, 3, 4]), g.shape(x))


def indices_of(g: Builder, values: np.ndarray, size: Any) -> str:
    values = np.asarray(values - size * (g.random.random(values.shape) < g.one(0, 0.3)), np.int64)
    return g.input(values) if values.ndim and g.chance(0.5) else g.constant(values)


@recipe(3.5)
def gather(g: Builder) -> Any:
    x = g.pick("fi")
    shape, axis = g.shape(x), g.axis(x)
    if g.chance(0.55):
        counts = [g.between(1, 5) for _ in range(g.one(0, 1, 1, 2))]
        indices = indices_of(g, np.asarray(g.random.integers(0, shape[axis], counts)), shape[axis])
        return g.add("Gather", x, indices, axis=axis)
    if g.chance(0.5):
        counts = [g.between(1, 6) if index == axis % len(shape) else n for index, n in enumerate(shape)]
        return g.add(
            "GatherElements", x, indices_of(g, g.random.integers(0, shape[axis], counts), shape[axis]), axis=axis
        )
    batch = g.between(0, min(len(shape) - 1, 2)) * g.chance(0.4)
    sizes = np.array(shape[batch : g.between(batch + 1, len(shape))])
    indices = g.random.integers(0, sizes, [*shape[:batch], g.between(1, 4), len(sizes)])
    return g.add("GatherND", x, indices_of(g, indices, sizes), batch_dims=batch)


@recipe(1.5)
def scatter(g: Builder) -> Any:
    x = g.pick("fi")
    shape, axis = g.shape(x), g.axis(x)
    if g.chance(0.4):
        rows = g.random.permutation(shape[0])[: g.between(1, shape[0]), None]
        return g.add("ScatterND", x, rows, g.operand([len(rows), *shape[1:]], g.dtype(x)))
    places = g.random.random(shape).argsort(axis).take(range(g.between(1, shape[axis])), axis)
    return g.add(
        "ScatterElements", x, indices_of(g, places, shape[axis]), g.operand(places.shape, g.dtype(x)), axis=axis
    )


@recipe(2)
def ranking(g: Builder) -> Any:
    x = g.pick(exact=True)
    axis = g.axis(x)
    if g.chance(0.5):
        last = int(g.chance(0.2))
        return g.add(g.one("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.between(0, 1), select_last_index=last)
    both = g.several(2, "TopK", x, [g.between(1, min(g.shape(x)[axis], 12))], axis=axis, largest=g.between(0, 1))
    return g.one(both, both[:1], both[1:])


@recipe(1)
def odds_and_ends(g: Builder) -> Any:
    x = g.pick("f", [2, 3, 4])
    shape = g.shape(x)
    if g.chance(0.35):
        return g.add("Trilu", x, g.between(-2, 2), upper=g.between(0, 1))
    if g.chance(0.5):
        time = g.between(0, 1)
        lengths = g.random.integers(1, shape[time] + 1, shape[1 - time])
        return g.add("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)
    depth = g.between(2, 7)
    indices = g.input(g.random.integers(0, depth, shape[-2:]))
    return g.add("OneHot", indices, depth, [g.one(0.0, -1.0), 2.0], axis=g.between(-1, 2))


@recipe(2)
def recurrent(g: Builder) -> Any:
    x, (kind, gates) = g.pick("f", [3]), g.one(("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("RNN", 1))
    x = g.add("Slice", x, [0, 0], [g.between(1, 5), g.one(1, 1, 3)])
    if g.chance(0.1 if kind == "LSTM" else 0.01):  # Too long to unroll.
        x = g.input(g.numbers([g.between(513, 530), g.one(1, 2), g.between(1, 5)]))
    (steps, batch, depth), size = g.shape(x), g.one(1, 4, 7, 16)
    direction = g.one("forward", "forward", "reverse", "bidirectional")
    ways, states = 1 + (direction == "bidirectional"), 1 + (kind == "LSTM")
    weights = [g.weights([ways, gates * size, n], n) for n in (depth, size)] + [g.weights([ways, 2 * gates * size])]
    lengths = g.random.integers(1, steps + 1, batch).astype(np.int32)
    given = [g.one(g.constant, g.input)(lengths) if g.chance(0.5) else ""]
    given += [g.operand([ways, batch, size]) for _ in range(states * g.chance(0.5))]
    extra: dict[str, Any] = {"linear_before_reset": g.between(0, 1)} if kind == "GRU" else {}
    if g.chance(0.2):
        extra["clip"] = g.one(0.5, 2.0)
    if kind == "LSTM" and g.chance(0.2):
        extra["activations"] = ["Sigmoid", *g.one(("Relu", "Tanh"), ("Tanh", "Sigmoid"))] * ways
    made = g.several(1 + states, kind, x, *weights, *given, hidden_size=size, direction=direction, **extra)
    return [made[index] for index in g.some(len(made))]


@recipe(0.8)
def loop(g: Builder) -> Any:
    x = g.pick("f", [1, 2, 3])
    like, truth = g.values[x].array, np.array(True)
    nodes = [
        helper.make_node("Mul", ["state", "gain"], ["scaled"]),
        helper.make_node(g.one("Tanh", "Sigmoid", "Relu"), ["scaled"], ["step"]),
        helper.make_node(g.one("Add", "Sub", "Max"), ["step", "state"], ["next"]),
        helper.make_node("Identity", ["going"], ["still"]),
    ]
    inputs = [declared("turn", np.array(0)), declared("going", truth), declared("state", like)]
    outputs = [declared("still", truth), declared("next", like), declared("step", like)]
    gain = numpy_helper.from_array(g.numbers(like.shape[-1:]) / 4, "gain")
    made = g.several(
        2, "Loop", g.between(1, 4), truth, x, body=helper.make_graph(nodes, "body", inputs, outputs, [gain])
    )
    return [made[index] for index in g.some(2)]
