"""Run a compiled blob on samples without rounding, and rewrite it with the gains that those allow."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from ....runtime import streams
from ....runtime.stepping import Stepper
from ....runtime.streams import Array, Feed
from ..blob import stages, summary
from ..blob.stages import Blob, Buffer
from ..contracts import TUNE_GAINS, TooLarge, Tuned, Tuning
from ..emulate import Session
from ..emulator.machine import Emulator
from ..failures import BlobDamaged, NotCovered
from . import choosing, rewriting

ByWeights = dict[Buffer, Array]
_LOUDER = np.float32(4096)


def _single(peaks: Array | float) -> Array:
    """Round to FP32, as the last digits of FP64 show the order in which a processor summed."""
    return np.asarray(np.minimum(peaks, np.finfo(np.float32).max), np.float32)


def largest_sums(emulator: Emulator) -> ByWeights:
    """Return each channel's largest sum, over all the runs so far and all the tiles of its layer."""
    sums: ByWeights = {}
    for weights, stage in rewriting.weighted_stages(emulator.blob):
        if (seen := emulator.channel_peaks.get(stage.number)) is not None and weights.shape:
            largest = sums.setdefault(weights, np.zeros(weights.shape[0] * rewriting.GROUP))[: len(seen)]
            np.maximum(largest, _single(seen), out=largest)
    return sums


class Measured(NamedTuple):
    """These are the largest sums of the runs that `choosing.Sums` describes."""

    usual: ByWeights
    of_pixels: ByWeights = {}
    loud: ByWeights = {}


def with_gains(compiled: Blob, measured: Measured, *, cautious: bool = False) -> bytes:
    layers = {weights: rewriting.layer_of(compiled, stage) for weights, stage in rewriting.weighted_stages(compiled)}
    caution = choosing.caution(next(iter(layers.values()))) if cautious and layers else None
    factors = {}
    for weights, layer in layers.items():
        usual, of_pixels, loud = (sums.get(weights) for sums in measured)
        factors[weights] = choosing.factors(layer, choosing.Sums(usual, of_pixels, caution, loud))
    return rewriting.rewritten(compiled, factors)


def _as_pixels(feed: Feed, pictures: dict[str, bool]) -> Feed:
    return feed | {name: (feed[name] + 1) * 127.5 if signed else feed[name] * 255 for name, signed in pictures.items()}


def _run(options: Tuning, changed: Callable[[Feed], Feed]) -> tuple[ByWeights, list[TooLarge]]:
    session = Session(options["tensors"], rounding=False)
    peaks: dict[tuple[int, bool], float] = {}

    def infer(feed: Feed) -> Feed:
        results = session.infer(changed(feed))
        for stage, beside, _, peak, inside in session.emulator.overflows:
            if not inside:
                peaks[stage, beside] = max(peaks.get((stage, beside), 0), float(_single(peak)))
        return results

    stepper = Stepper(infer, options["signature"])
    for chunk in streams.read("inputs"):
        stepper(chunk)
    too_large = [TooLarge(stage=stage, beside=beside, peak=peaks[stage, beside]) for stage, beside in sorted(peaks)]
    return largest_sums(session.emulator), too_large


def _beyond_the_samples(options: Tuning, measured: Measured) -> Measured:
    """Add the sums for larger inputs than the samples. Integers stay, as they may be indices or counts."""
    pictures, others = options["guesses"]["pictures"], options["guesses"]["others"]
    if pictures:
        sums, too_large = _run(options, lambda feed: _as_pixels(feed, pictures))
        measured = measured._replace(of_pixels={} if too_large else sums)  # No gain would let it take raw pixels then.
    if others and all(
        tensor["type"].startswith("FP") for tensor in options["signature"]["inputs"] if tensor["name"] in others
    ):
        with contextlib.suppress(BlobDamaged):  # The blob makes a shape of them.
            sums, _ = _run(options, lambda feed: feed | {name: feed[name] * _LOUDER for name in others})
            measured = measured._replace(loud=sums)
    return measured


@TUNE_GAINS.serve
def run(options: Tuning) -> Tuned:
    try:
        usual, too_large = _run(options, lambda feed: feed)
    except NotCovered:  # The weights alone decide then, and validation says what the emulator lacks.
        usual, too_large = {}, []
    measured = _beyond_the_samples(options, Measured(usual)) if usual else Measured(usual)
    cautious = bool(options["guesses"]["others"] or (options["guesses"]["pictures"] and not usual))
    content = with_gains(stages.read(Path("in/model.blob").read_bytes()), measured, cautious=cautious)
    Path("out/model.blob").write_bytes(content)
    return {**summary.facts(stages.read(content)), "too_large": too_large}
