"""The action: runs a compiled blob on samples without rounding, and rewrites it with the gains that those allow."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..contracts import TUNE_GAINS, Guess, NotCovered, TooLarge, Tuned, Tuning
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


def with_gains(compiled: Blob, usual: ByWeights, widest: ByWeights, *, of_pixels: bool = False) -> bytes:
    factors = {}
    for weights, stage in dict(rewriting.weighted_stages(compiled)).items():
        sums = choosing.Sums(usual.get(weights), widest.get(weights), of_pixels)
        factors[weights] = choosing.factors(rewriting.layer_of(compiled, stage), sums)
    return rewriting.rewritten(compiled, factors)


def _widened(feed: Feed, guesses: dict[str, Guess]) -> Feed:
    """A picture goes to pixels from 0 to 255, and any other input becomes 255 times as large."""
    signed_pictures = (name for name, guess in guesses.items() if guess["picture"] and guess["signed"])
    feed = feed | {name: (feed[name] + 1) / 2 for name in signed_pictures}
    return feed | {name: feed[name] * 255 for name in guesses}


def _measured(options: Tuning, widened: dict[str, Guess]) -> tuple[ByWeights, list[TooLarge]]:
    session = Session(options["tensors"], rounding=False)
    peaks: dict[tuple[int, bool], float] = {}

    def infer(feed: Feed) -> Feed:
        results = session.infer(_widened(feed, widened))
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
    guesses = options["guesses"]
    pixels = any(guess["picture"] for guess in guesses.values())
    try:
        usual, too_large = _measured(options, {})
        widest, beyond = _measured(options, guesses) if guesses and usual else ({}, [])
    except NotCovered:  # The weights alone decide then, and validation says what the emulator lacks.
        usual, widest, too_large, beyond = {}, {}, [], []
    if pixels and beyond:  # No gain would let this model take raw pixels.
        widest = {}
    content = with_gains(blob.read(Path("in/model.blob").read_bytes()), usual, widest, of_pixels=pixels)
    Path("out/model.blob").write_bytes(content)
    return {**summary.facts(blob.read(content)), "too_large": too_large}
