"""The kinds of fault. Each lists its sites in a seeded order, as edits that return what they did."""

import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.random import Generator

from benchmarks.verdicts.ir import Ir, dims

# The axes of a layer's weights: those that count its output channels, and the one for its input channels.
_AXES = {
    "Convolution": ((0,), 1),
    "GroupConvolution": ((0, 1), 0),
    "ConvolutionBackpropData": ((1,), 0),
    "GroupConvolutionBackpropData": ((0, 2), 0),
    "MatMul": ((1,), 0),
}
_RECURRENT = {"LSTMSequence", "GRUSequence", "Loop", "TensorIterator"}


class Weighted(NamedTuple):
    layer: Element
    weights: Element
    bias: Element | None
    outputs: tuple[int, ...]
    inputs: int
    kernel: tuple[int, ...]
    """The spatial axes that are longer than 1."""

    @property
    def name(self) -> str:
        return self.layer.get("name")

    @property
    def shape(self) -> tuple[int, ...]:
        return dims(self.weights.find("output/port"))

    @property
    def channels(self) -> int:
        return int(np.prod([self.shape[axis] for axis in self.outputs]))


class Subject(NamedTuple):
    ir: Ir
    layers: list[Weighted]
    state: Collection[str]
    """The names of the inputs and outputs that carry state."""
    spread: float
    """The standard deviation of the data."""


Edit = Callable[[], str]


def _names(port: Element) -> set[str]:
    return set(port.get("names", "").split(","))


def _bias(ir: Ir, layer: Element) -> Element | None:
    for user in ir.consumers(layer):
        if user.get("type") == "Add":
            found = (ir.constant(other) for other in ir.producers(user) if other is not layer)
            return next((constant for constant in found if constant is not None), None)
    return None


def _weighted(ir: Ir) -> Iterator[Weighted]:
    for layer in ir.of_type(*_AXES):
        kind, weights = layer.get("type"), ir.constant(ir.producers(layer)[1])
        shape = dims(layer.find("input")[1])
        if weights is None or dims(weights.find("output/port")) != shape or (kind == "MatMul" and len(shape) != 2):
            continue
        axes = ((0,), 1) if layer.find("data").get("transpose_b") == "true" else _AXES[kind]
        kernel = tuple(axis for axis in range(3 if "Group" in kind else 2, len(shape)) if shape[axis] > 1)
        yield Weighted(layer, weights, _bias(ir, layer), *axes, kernel)


def _last(subject: Subject) -> list[Weighted]:
    """The layers with no other weights between them and a prediction."""
    ir, seen = subject.ir, set()
    ends = [ir.producers(result)[0] for result in ir.of_type("Result")]
    waiting = [end for end in ends if not any(_names(port) & set(subject.state) for port in end.find("output"))]
    while waiting:
        if (layer := waiting.pop()) not in seen:
            seen.add(layer)
            if layer.get("type") not in {*_AXES, *_RECURRENT, "ShapeOf"}:
                waiting += ir.producers(layer)
    return [weighted for weighted in subject.layers if weighted.layer in seen]


def _shuffled(items: list, random: Generator) -> list:
    return [items[index] for index in random.permutation(len(items))]


def _flipped_kernel(subject: Subject, random: Generator) -> Iterator[Edit]:
    """Convolution in place of correlation. In a model with no kernel, a matrix reads its inputs backwards."""

    def edit(site: Weighted) -> str:
        subject.ir.write(site.weights, np.flip(subject.ir.read(site.weights), site.kernel or site.inputs))
        return site.name

    sites = [site for site in subject.layers if site.kernel] or subject.layers
    return (partial(edit, site) for site in _shuffled(sites, random))


def _dropped_bias(subject: Subject, random: Generator) -> Iterator[Edit]:
    def edit(site: Weighted) -> str:
        subject.ir.write(site.bias, np.zeros_like(subject.ir.read(site.bias)))
        return site.name

    sites = [site for site in subject.layers if site.bias is not None]
    return (partial(edit, site) for site in _shuffled(sites, random))


def _swapped_channels(subject: Subject, random: Generator) -> Iterator[Edit]:
    """A layer reads two channels the wrong way round. For a model of colour pictures, red and blue come first."""

    def edit(site: Weighted, one: int, other: int) -> str:
        order = np.arange(site.shape[site.inputs])
        order[[one, other]] = other, one
        subject.ir.write(site.weights, subject.ir.read(site.weights).take(order, site.inputs))
        return f"{site.name}, inputs {one} and {other}"

    sites = [site for site in subject.layers if site.shape[site.inputs] > 1]
    if sites and sites[0] is subject.layers[0] and sites[0].shape[sites[0].inputs] == 3:
        yield partial(edit, sites.pop(0), 0, 2)
    for site in _shuffled(sites, random):
        yield partial(edit, site, *sorted(random.choice(site.shape[site.inputs], 2, replace=False)))


def _wrong_mean(subject: Subject, random: Generator) -> Iterator[Edit]:
    """The input, or each of its colours, is off by 0.1 to 1 standard deviation of the data."""
    ir = subject.ir
    (layer,) = (p for p in ir.of_type("Parameter") if not _names(p.find("output/port")) & set(subject.state))
    while layer.find("output/port").get("precision") != "FP32":
        layer = ir.consumers(layer)[0]
    shape = [size if size == 3 else 1 for size in dims(layer.find("output/port"))]

    def edit(offsets: np.ndarray) -> str:
        ir.add_after(layer, offsets)
        return "by " + ", ".join(f"{offset:.3g}" for offset in offsets.flat)

    for _ in count():
        yield partial(edit, subject.spread * 10 ** random.uniform(-1, 0, shape) * random.choice([-1, 1], shape))


def _scaled_output(factor: int, subject: Subject, random: Generator) -> Iterator[Edit]:
    """One channel of a last layer, before its activation: behind a sigmoid, inverting gives 1 - p and zeroing 0.5."""
    ir = subject.ir

    def edit(site: Weighted, channel: int) -> str:
        factors = np.where(np.arange(site.channels) == channel, factor, 1)
        shape = [size if axis in site.outputs else 1 for axis, size in enumerate(site.shape)]
        ir.write(site.weights, ir.read(site.weights) * factors.reshape(shape))
        if site.bias is not None and (bias := ir.read(site.bias)).size == site.channels:
            ir.write(site.bias, bias * factors.reshape(bias.shape))
        return f"{site.name}, channel {channel}"

    # Layers take turns, so that a head of scores is as likely as a wider one of boxes.
    waiting = [(site, list(random.permutation(site.channels))) for site in _shuffled(_last(subject), random)]
    while waiting := [(site, channels) for site, channels in waiting if channels]:
        for site, channels in waiting:
            yield partial(edit, site, channels.pop())


def _lowered_output(subject: Subject, random: Generator) -> Iterator[Edit]:
    """One channel of a last layer is lower by 5, which takes a confident score under any threshold."""

    def edit(site: Weighted, channel: int) -> str:
        bias = subject.ir.read(site.bias)
        subject.ir.write(site.bias, bias - 5 * (np.arange(bias.size) == channel).reshape(bias.shape))
        return f"{site.name}, channel {channel}"

    sites = [site for site in _last(subject) if site.bias is not None and subject.ir.read(site.bias).dtype.kind == "f"]
    return (partial(edit, site, random.integers(subject.ir.read(site.bias).size)) for site in _shuffled(sites, random))


def _spoilt_weights(factor: float, last: bool, subject: Subject, random: Generator) -> Iterator[Edit]:
    """All the weights of a layer, and its bias, are multiplied. Integers hold no NaN."""
    ir = subject.ir

    def edit(site: Weighted) -> str:
        for constant in (found for found in (site.weights, site.bias) if found is not None):
            ir.write(constant, ir.read(constant) * factor)
        return site.name

    sites = _last(subject) if last else [site for site in subject.layers if ir.read(site.weights).dtype.kind == "f"]
    return (partial(edit, site) for site in _shuffled(sites, random))


KINDS: dict[str, Callable[[Subject, Generator], Iterator[Edit]]] = {
    "flipped-kernel": _flipped_kernel,
    "dropped-bias": _dropped_bias,
    "swapped-channels": _swapped_channels,
    "wrong-mean": _wrong_mean,
    "inverted-output": partial(_scaled_output, -1),
    "zeroed-output": partial(_scaled_output, 0),
    "lowered-output": _lowered_output,
    "negated-head": partial(_spoilt_weights, -1, True),
    "nan-weights": partial(_spoilt_weights, np.nan, False),
}


def plant(sound: Path, faulty: Path, kind: str, index: int, spread: float, state: Collection[str] = ()) -> str | None:
    """Writes the IR with a fault at the kind's site of that index, and names the site. None if it has too few sites."""
    ir = Ir(sound)
    random = np.random.default_rng(zlib.crc32(f"{sound.stem} {kind}".encode()))
    edits = KINDS[kind](Subject(ir, list(_weighted(ir)), state, spread), random)
    if not (edit := next(islice(edits, index, None), None)):
        return None
    site = edit()
    ir.save(faulty)
    return site
