"""Decodes the keypoints of a model that gives the points of one object, as coordinates or as heatmaps."""

import numpy as np

from ...runtime.streams import Array
from .contracts import Adapter
from .segments import planes

_LARGEST_FRACTION = 2
_LONGEST_ROW = 4


def _towards_higher(line: Array, peak: int) -> float:
    """Return a shift of a quarter of a cell, as is usual, because a peak lies between cells."""
    return 0.25 * float(np.sign(line[peak + 1] - line[peak - 1])) if 0 < peak < len(line) - 1 else 0.0


def _peaks(maps: Array, offset: float) -> Array:
    points = []
    for heat in maps:
        row, column = divmod(int(heat.argmax()), heat.shape[1])
        x, y = column + _towards_higher(heat[row], column), row + _towards_higher(heat[:, column], row)
        peak = heat[row, column]
        place = [(x + offset) / heat.shape[1], (y + offset) / heat.shape[0]]
        points.append([np.nan] * 3 if np.isnan(peak) else [*place, peak])
    return np.array(points)


def decode(output: Array, options: Adapter, size: tuple[int, int], channels_last: bool) -> Array:
    """Return a row for each point: x and y in fractions of the input, and a score."""
    rows, order = np.squeeze(output), options["order"]
    if options["layout"] or rows.ndim > 2 or (rows.ndim == 2 and min(rows.shape) > _LONGEST_ROW):
        return _peaks(planes(output, options["layout"], size, channels_last), options["cell_offset"])
    each = options["values_per_point"] or (rows.shape[1] if rows.ndim == 2 else 2)
    if order == "xxyy":
        rows = rows.reshape(options["values_per_point"] or 2, -1).T
    elif options["values_per_point"] or each <= _LONGEST_ROW:
        rows = rows.reshape(-1, each)
    else:
        raise ValueError(output.shape)
    places = rows[:, [1, 0] if order == "yx" else [0, 1]].astype(np.float64)
    units = options["units"] or ("pixels" if (np.abs(places) > _LARGEST_FRACTION).any() else "fractions")
    places = places / size[::-1] if units == "pixels" else (places + 1) / 2 if units == "centred" else places
    return np.column_stack([places, rows[:, -1] if rows.shape[1] > 2 else np.ones(len(rows))])
