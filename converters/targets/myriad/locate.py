"""Finds where a blob's error arose, on one sample, by running every form that the model passed through.

Each form is compared with the one before it:

    reference -> IR -> lowered IR -> the same with FP16 weights -> blob unrounded -> blob
        conversion  lowering                 weights            compiler    arithmetic

Given the FP32 conversion of an FP16 model, the first link is split too, into conversion and weights.
"""

import itertools
import os
import re
from typing import NamedTuple

import numpy as np

from ...contracts import Divergence, Signature
from ...graphs import inference, layers
from ...graphs.api import kind_of, ops
from ...graphs.rounding import round_constants, rounded
from ...runtime import divergence, streams
from ...runtime.streams import Array, Feed
from .blob.header import logical
from .blob.stages import Address, Buffer, Stage
from .contracts import LOCATE, Cause, Located, Locating, NamedBuffer
from .emulate import Session

_FAR = 9.0  # The distance given to a NaN or another shape, in ranges of the earlier form.
# A layer diverges when it is off by this share of its range, or by half of what the output is.
_NOISE = {"conversion": 1e-3, "lowering": 1e-3, "compiler": 5e-3, "weights": 2e-2, "arithmetic": 2e-2}
_STANDS_OUT = 3
"""The compiler folds constants before it rounds them, so its link holds rounding too. A fault is larger than that."""
_AMPLIFIED = 10
"""The factor by which a model may magnify a layer's rounding error, and that layer still be blameless."""


class Run(NamedTuple):
    outputs: Feed
    inner: Feed
    """The values of each layer, in the order of computation."""
    following: list[list[int]]


def _distance(got: Array, wanted: Array) -> float:
    if got.size != wanted.size:
        return _FAR
    got, wanted = (np.asarray(array, np.float64).reshape(-1) for array in (got, wanted))
    with np.errstate(all="ignore"):
        errors = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, np.abs(got - wanted))
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) + 1e-12
        return float(min(np.nan_to_num(errors.max(initial=0) / scale, nan=_FAR), _FAR))


def _distance_in_any_order(got: Array, wanted: Array) -> float:
    """Return the least distance over the orders of axes, as lowering may keep a layer's result transposed."""
    return _distance(got, wanted) if got.shape == wanted.shape else _distance(np.sort(got, None), np.sort(wanted, None))


def _on_the_cpu(folder: str, signature: Signature, feed: Feed, *, half: bool = False) -> Run:
    model = inference.read(path=f"{folder}model.xml")
    if half:
        round_constants(model)
    axes = inference.lowered_axes(model)
    tensors = [t for t in inference.computed_floats(model) if kind_of(t) != "Parameter"]
    named = {tensor.get_node().get_friendly_name(): tensor for tensor in tensors if not tensor.get_index()}
    following = layers.following(model, list(named.values()))
    model.get_rt_info()["version"] = 11  # In version 10, results are named for their layers, and may collide.
    model.add_results([ops.result(tensor) for tensor in named.values()])
    values = inference.on_the_cpu(model, signature, axes)(feed)
    inner = {name: values.pop(f"#{index}") for index, name in enumerate(named)}
    return Run(values, inner, following)


def _as_the_ir_has_them(run: Run, options: Locating) -> Run:
    """Return the run with the outputs turned back that lowering has turned for the compiler."""
    orders = options["axes"]["outputs"]
    turned = {name: a.transpose(np.argsort(orders[name])) if name in orders else a for name, a in run.outputs.items()}
    return run._replace(outputs=turned)


def _emulated(options: Locating, feed: Feed, lowered: Run, *, rounding: bool) -> Run:
    session = Session(options["tensors"], "model.blob" if rounding else "before-gains.blob", rounding=rounding)
    inner = {}
    ready: dict[int, list[NamedBuffer]] = {}
    for tensor in options["names"]["tensors"]:
        ready.setdefault(tensor["after"], []).append(tensor)

    def watch(stage: Stage) -> None:
        for tensor in ready.get(stage.number, ()):
            at, axes = Address(tensor["place"], tensor["offset"]), tensor["axes"]
            view = session.emulator.memory.read(
                Buffer("FP16", axes, tuple(tensor["shape"]), tuple(tensor["strides"]), at, at)
            )
            name = re.sub(r"(?<=\d)@[^~]*$", "", tensor["name"])  # The compiler's own copies, and their suffixes.
            if name in lowered.inner and view.size == lowered.inner[name].size:
                inner[name] = view.transpose([axes.index(axis) for axis in logical(axes)]).copy()

    outputs = session.infer(feed, watch)
    for name, values in outputs.items():
        if name in lowered.inner:
            inner[name] = values.transpose(options["axes"]["outputs"].get(name) or range(values.ndim))
    return Run(outputs, {name: inner.get(name, np.empty(0)) for name in lowered.inner}, lowered.following)


def _source_name(layer: str) -> str:
    """Return the name of the layer that lowering replaced with this one."""
    return layer.split("~")[0]


def _first_layer(before: Run, after: Run, tolerance: float) -> Divergence:
    inner, names, distance = after.inner, list(before.inner), _distance
    if list(inner) != names:  # Of those that replace a layer, the last gives its result.
        inner, distance = {_source_name(name): values for name, values in inner.items()}, _distance_in_any_order
    errors = {
        index: distance(inner[name], before.inner[name])
        for index, name in enumerate(names)
        if name in inner and inner[name].size == before.inner[name].size
    }
    if (index := divergence.first(errors, before.following, tolerance)) is None:
        return {"layer": None, "error": None}
    return {"layer": _source_name(names[index]), "error": errors[index] if errors[index] < _FAR else None}


@LOCATE.serve
def run(options: Locating) -> Located:
    signature = options["signature"]
    feed = layers.feed_at(options["step"], signature)
    types = {tensor["name"]: tensor["precision"] for tensor in options["tensors"]["inputs"]}
    narrowed = {name: rounded(streams.cast(values, types.get(name, "FP32"))) for name, values in feed.items()}
    expected = next(itertools.islice(streams.feeds("expected"), options["step"], None), {})
    chain: list[tuple[Cause, Run]] = [("conversion", Run(expected, {}, []))]
    if os.path.exists("in/exact/model.xml"):
        chain.append(("conversion", _on_the_cpu("exact/", signature, feed)))
        chain.append(("weights", _on_the_cpu("exact/", signature, feed, half=True)))
    plain, lowered = _on_the_cpu("", signature, feed), _on_the_cpu("lowered/", signature, feed)
    chain += [
        ("conversion", plain),
        ("lowering", _as_the_ir_has_them(lowered, options)),
        ("weights", _as_the_ir_has_them(_on_the_cpu("lowered/", signature, narrowed, half=True), options)),
        ("compiler", _emulated(options, narrowed, lowered, rounding=False)),
        ("arithmetic", _emulated(options, feed, lowered, rounding=True)),
    ]
    links = [
        (cause, before, after, max(_distance(after.outputs[name], before.outputs[name]) for name in options["outputs"]))
        for (_, before), (cause, after) in zip(chain, chain[1:])
    ]
    weighed = [size / (_STANDS_OUT if cause == "compiler" else 1) for cause, _, _, size in links]
    cause, before, after, size = next(link for link, weight in zip(links, weighed) if weight >= max(weighed) / 2)
    if cause in ("compiler", "arithmetic") and not options["names"]["layers"]:
        return {"cause": cause, "layer": None, "error": None}
    first = _first_layer(before, after, min(_NOISE[cause], size / 2))
    if cause == "compiler" and (first["error"] or _FAR) < min(_NOISE["weights"], size / _AMPLIFIED):
        cause = "weights"
    layer = first["layer"] and inference.source_names(inference.read()).get(first["layer"], first["layer"])
    return {"cause": cause, "layer": layer, "error": first["error"]}
