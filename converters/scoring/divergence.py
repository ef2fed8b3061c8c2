"""Finds the first layer at which two runs of one network part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def first(errors: Mapping[int, float], following: Sequence[Sequence[int]], tolerance: float) -> int | None:
    """`errors` has the layers that could be compared, in order; `following` has the nearest ones after each layer.

    Fusing can leave a name on a tensor that holds something else. The layers after it then agree again, so a
    difference counts only if it goes on.
    """
    goes_on = [False] * len(following)
    for index in reversed(range(len(following))):
        goes_on[index] = not following[index] or any(
            errors[later] > tolerance / 4 if later in errors else goes_on[later] for later in following[index]
        )
    return next((index for index, error in errors.items() if error > tolerance and goes_on[index]), None)
