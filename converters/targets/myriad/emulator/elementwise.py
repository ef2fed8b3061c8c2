"""Emulate activations, conversions, and operations between tensors element by element."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, by_channel, expect, inner, kernel, rounded

_RELU, _LEAKY_RELU, _CLAMP = 6, 44, 57


def _leaky(value: Array, slope: Any) -> Array:
    return np.where(value < 0, value * slope, value) if np.any(slope) else np.maximum(value, 0)


def _sigmoid(value: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-value)))


def _erf(value: Array) -> Array:
    """Use Abramowitz and Stegun 7.1.26, good to 2e-7, and near zero, where that is much of the result, the series."""
    size = np.abs(value)
    step, total = 1 / (1 + np.float32(0.3275911) * size), np.full_like(size, 1.061405429)
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        total = total * step + np.float32(coefficient)
    far = np.copysign(1 - total * step * np.exp(-size * size), value)
    near = value * (1 - size * size / 3) * np.float32(2 / math.sqrt(math.pi))
    return np.asarray(np.where(size < 0.03, near, far))


def _power(site: Site, value: Array) -> Array:
    base = value * np.float32(site.p.scale) + np.float32(site.p.offset)
    return base if site.p.power == 1 else base**site.p.power


_UNARY: dict[str, Callable[[Site, Array], Any]] = {
    "Sigmoid": lambda _, x: _sigmoid(x),
    "Tanh": lambda _, x: np.tanh(x),
    "Exp": lambda _, x: np.exp(x),
    "Log": lambda _, x: np.log(x),
    "Erf": lambda _, x: _erf(x),
    "Floor": lambda _, x: np.floor(x),
    "Ceiling": lambda _, x: np.ceil(x),
    "Round": lambda site, x: rounded(x) if site.p.mode else np.rint(x),
    "Power": _power,
    "Clamp": lambda site, x: np.clip(x, np.float32(site.p.low), np.float32(site.p.high)),
    "Elu": lambda site, x: np.where(x < 0, np.expm1(x) * np.float32(site.p.alpha), x),
    "Gelu": lambda _, x: x * (1 + _erf(x * np.float32(math.sqrt(0.5)))) / 2,
    "Swish": lambda site, x: x * _sigmoid(x * np.float32(site.p.beta)),
    "HSwish": lambda _, x: x * np.clip(x + 3, 0, 6) / 6,
    "SoftPlus": lambda _, x: np.logaddexp(x, np.float32(0)),
    "Mish": lambda _, x: x * np.tanh(np.logaddexp(x, np.float32(0))),
}
for _kind, _function in _UNARY.items():
    kernel(_kind)(_function)


@kernel("Relu", "LeakyRelu", "BiasRelu", "BiasLeakyRelu")
def relu(site: Site, value: Array, bias: Array | None = None) -> Array:
    return _leaky(value if bias is None else value + by_channel(site, value, bias), np.float32(site.p.slope))


@kernel("PRelu")
def parametric_relu(site: Site, value: Array, slopes: Array) -> Array:
    return _leaky(value, by_channel(site, value, slopes))


@kernel("Bias")
def add_bias(site: Site, value: Array, bias: Array) -> Array:
    return value + by_channel(site, value, bias)


@kernel("Scale", "ScaleShift")
def scale(site: Site, value: Array, scales: Array, bias: Array | None = None) -> Array:
    scaled = value * by_channel(site, value, scales)
    return scaled if bias is None else scaled + by_channel(site, value, bias)


@kernel("SCRelu")
def concatenated_relu(site: Site, value: Array, scales: Array | None, bias: Array | None) -> Array:
    """Join the input to its negation, scale and shift both, and apply a leaky ReLU."""
    both = np.concatenate([value, -value], inner(value, site.p.axis))
    both = both if scales is None else both * by_channel(site, both, scales)
    return _leaky(both if bias is None else both + by_channel(site, both, bias), np.float32(site.p.slope))


@kernel("Convert")
def convert(site: Site, value: Array) -> Array:
    """To an integer it truncates, and to a byte it wraps, as a cast in C does."""
    if (site.p.scale, site.p.bias) != (1, 0):
        return value.astype(np.float32) * np.float32(site.p.scale) + np.float32(site.p.bias)
    return value


def _divide(left: Array, right: Array) -> Array:
    """Integers truncate, as in C. Lowering leaves no division whose result depends on that."""
    if left.dtype.kind == "f":
        return left / right
    return np.asarray(np.abs(left) // np.abs(right) * np.sign(left) * np.sign(right))


_BINARY: dict[str, Callable[..., Any]] = {
    "Sum": np.add,
    "Product": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Divide": _divide,
    "SquaredDifference": lambda left, right: np.square(left - right),
    "Pow": np.power,
    "FloorMod": lambda left, right: left - right * np.floor(left / right),
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "Select": lambda condition, then, otherwise: np.where(condition != 0, then, otherwise),
}


@kernel(*_BINARY)
def between_tensors(site: Site, *operands: Array | None) -> Array:
    """Tensors broadcast in memory order, with their innermost axes aligned."""
    p, values = site.p, [value for value in operands if value is not None]
    expect(
        all(np.broadcast_shapes(value.shape, site.shape) == site.shape for value in values),
        "its inputs do not broadcast",
    )
    if site.stage.kind == "Sum":
        values = [value if factor == 1 else value * factor for value, factor in zip(values, (p.first, p.second))]
    result = _BINARY[site.stage.kind](*values)
    if p.then in (_RELU, _LEAKY_RELU):
        return _leaky(result, np.float32(p.slope))
    if p.then not in (-1, _CLAMP):
        raise NotCovered(f"{site.stage.kind} fused with stage kind {p.then}")
    return np.asarray(np.clip(result, p.low, p.high) if p.then == _CLAMP else result)
