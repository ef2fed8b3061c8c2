"""Finds the first layer at which two runs of one network part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

_FADES = 20
_FUSED = 3
"""The most layers in a row that a converter folds into the next: a convolution, its bias and a scale."""


def first(errors: Mapping[int, float], following: Sequence[Sequence[int]], tolerance: float) -> int | None:
    """Return the first layer that diverges. `errors` has the layers that could be compared, in order; `following` has
    the nearest ones after each layer.

    Fusing can leave a name on a tensor that holds something else. The layers after it then agree again, or are off by
    no more than rounding, so a difference counts only if it goes on at something like its size.
    """
    reach = [0.0] * len(following)  # The largest error among the layers that come next.
    fused = [0] * len(following)  # How many layers, from this one on, seem to be off only for being fused.
    for index in reversed(range(len(following))):
        later = following[index]
        seen = (errors[layer] if layer in errors and not 0 < fused[layer] < _FUSED else reach[layer] for layer in later)
        reach[index] = max(seen, default=float("inf"))
        if errors.get(index, 0) > tolerance and reach[index] <= max(tolerance / 4, errors[index] / _FADES):
            fused[index] = 1 + max((fused[layer] for layer in later), default=0)
    return next((index for index, error in errors.items() if error > tolerance and not fused[index]), None)
