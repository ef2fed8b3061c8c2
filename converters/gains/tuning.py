"""The action: runs a compiled blob on samples without rounding, and rewrites it with the gains that those allow."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..contracts import TUNE_GAINS, NotCovered, TooLarge, Tuned, Tuning
from ..devices.myriad_emulate import Session
from ..emulator.machine import Emulator
from ..myriad import blob, summary
from ..myriad.blob import Blob, Buffer
from ..runtime import streams
from ..runtime.stepping import Stepper
from ..runtime.streams import Array, Feed
from . import choosing, rewriting

ByWeights = dict[Buffer, Array]


def _single(peaks: Array | float) -> Array:
    """In FP32, as the last digits of FP64 show the order in which a processor summed."""
    return np.asarray(np.minimum(peaks, np.finfo(np.float32).max), np.float32)


def largest_sums(emulator: Emulator) -> ByWeights:
    """Return each channel's, over all the runs so far and all the tiles of its layer."""
    sums: ByWeights = {}
    for weights, stage in rewriting.weighted_stages(emulator.blob):
        if (seen := emulator.channel_peaks.get(stage.number)) is not None and weights.shape:
            own = sums.setdefault(weights, np.zeros(weights.shape[0] * rewriting.GROUP))[: len(seen)]
            np.maximum(own, _single(seen), out=own)
    return sums


def with_gains(compiled: Blob, usual: ByWeights, of_pixels: ByWeights, *, cautious: bool = False) -> bytes:
    layers = {weights: rewriting.layer_of(compiled, stage) for weights, stage in rewriting.weighted_stages(compiled)}
    caution = choosing.caution(next(iter(layers.values()))) if cautious and layers else None
    factors = {
        weights: choosing.factors(layer, choosing.Sums(usual.get(weights), of_pixels.get(weights), caution))
        for weights, layer in layers.items()
    }
    return rewriting.rewritten(compiled, factors)


def _as_pixels(feed: Feed, pictures: dict[str, bool]) -> Feed:
    return feed | {name: (feed[name] + 1) * 127.5 if signed else feed[name] * 255 for name, signed in pictures.items()}


def _measured(options: Tuning, pictures: dict[str, bool]) -> tuple[ByWeights, list[TooLarge]]:
    session = Session(options["tensors"], rounding=False)
    peaks: dict[tuple[int, bool], float] = {}

    def infer(feed: Feed) -> Feed:
        results = session.infer(_as_pixels(feed, pictures))
        for own in (own for own in session.emulator.overflows if not own.inside):
            peaks[own.stage, own.beside] = max(peaks.get((own.stage, own.beside), 0), float(_single(own.peak)))
        return results

    stepper = Stepper(infer, options["signature"])
    for chunk in streams.read("inputs"):
        stepper(chunk)
    too_large = [TooLarge(stage=stage, beside=beside, peak=peaks[stage, beside]) for stage, beside in sorted(peaks)]
    return largest_sums(session.emulator), too_large


@TUNE_GAINS.serve
def run(options: Tuning) -> Tuned:
    pictures, compiled = options["guesses"]["pictures"], blob.read(Path("in/model.blob").read_bytes())
    try:
        usual, too_large = _measured(options, {})
        of_pixels, beyond = _measured(options, pictures) if pictures and usual else ({}, [])
    except NotCovered:  # The weights alone decide then, and validation says what the emulator lacks.
        usual, of_pixels, too_large, beyond = {}, {}, [], []
    if beyond:  # No gain would let this model take raw pixels.
        of_pixels = {}
    cautious = options["guesses"]["others"] or bool(pictures and not usual)
    content = with_gains(compiled, usual, of_pixels, cautious=cautious)
    Path("out/model.blob").write_bytes(content)
    return {**summary.facts(blob.read(content)), "too_large": too_large}
