"""The action: runs a compiled blob on samples without rounding, and rewrites it with the gains that those allow."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..contracts import TUNE_GAINS, NotCovered, TooLarge, Tuned, Tuning
from ..devices.myriad_emulate import Session
from ..myriad import blob, summary
from ..myriad.blob import Blob, Buffer
from ..runtime import streams
from ..runtime.stepping import Stepper
from ..runtime.streams import Array, Feed
from . import choosing, rewriting


class Measured(NamedTuple):
    sums: dict[Buffer, Array]
    """By weights, the largest of each channel."""
    too_large: list[TooLarge]


def _widened(feed: Feed, unstated: dict[str, bool]) -> Feed:
    """From -1 to 1, a picture goes to pixels from 0 to 255, and any other input as far on both sides."""
    return feed | {
        name: (feed[name] + 1) * 127.5 if picture else feed[name] * 255 for name, picture in unstated.items()
    }


def _measured(compiled: Blob, options: Tuning, widened: dict[str, bool]) -> Measured:
    session = Session(options["tensors"], rounding=False)
    peaks: dict[tuple[int, bool], float] = {}

    def infer(feed: Feed) -> Feed:
        results = session.infer(_widened(feed, widened))
        for own in (own for own in session.emulator.overflows if not own.inside):
            peaks[own.stage, own.beside] = max(peaks.get((own.stage, own.beside), 0), own.peak)
        return results

    stepper = Stepper(infer, options["signature"])
    for chunk in streams.read("inputs"):
        stepper(chunk)
    sums: dict[Buffer, Array] = {}
    for weights, stage in rewriting.weighted_stages(compiled):
        if (seen := session.emulator.channel_peaks.get(stage.number)) is not None and weights.shape:
            whole = sums.setdefault(weights, np.zeros(weights.shape[0] * rewriting.GROUP))
            # In FP32, where the last digits of a sum in FP64 no longer show the order in which it was taken.
            np.maximum(whole[: len(seen)], seen.astype(np.float32), out=whole[: len(seen)])
    return Measured(sums, [TooLarge(stage=at, beside=beside, peak=peaks[at, beside]) for at, beside in sorted(peaks)])


@TUNE_GAINS.serve
def run(options: Tuning) -> Tuned:
    compiled, unstated = blob.read(Path("in/model.blob").read_bytes()), options["unstated"]
    usual = wide = Measured({}, [])
    with contextlib.suppress(NotCovered):  # The weights alone decide then, and validation says what is not covered.
        usual = _measured(compiled, options, {})
        wide = _measured(compiled, options, unstated) if unstated and usual.sums else wide
    factors, pixels = {}, any(unstated.values())
    for weights, stage in dict(rewriting.weighted_stages(compiled)).items():
        sums = choosing.Sums(usual.sums.get(weights), wide.sums.get(weights), pixels)
        factors[weights] = choosing.factors(rewriting.layer_of(compiled, stage), sums)
    content = rewriting.rewritten(compiled, factors)
    Path("out/model.blob").write_bytes(content)
    return {**summary.facts(blob.read(content)), "too_large": usual.too_large}
