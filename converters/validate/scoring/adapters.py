"""Turns one sample's raw outputs into a prediction.

A prediction is `scores` (one for each class), `detections` or `keypoints` (in fractions of the network's input),
`masks` (a class for each pixel) or `values`.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from ...contracts import Failure
from ...runtime import loading
from ...runtime.streams import Array, Feed
from . import boxes, landmarks, segments, yolo
from .contracts import Adapter
from .failures import AdapterMisfit

Adapt = Callable[[Feed, tuple[int, int], int], Feed]
"""An adapter takes the outputs, the height and width of the network's input, and the sample's place in its batch."""


def chosen(names: list[str], name: str | None) -> str:
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    raise Failure(f"The adapter needs to be told which output to read, from: {', '.join(names)}.", "adapter")


def _output(outputs: Feed, name: str | None) -> Array:
    return np.asarray(outputs[chosen(list(outputs), name)], np.float32)


def _ssd(outputs: Feed, options: Adapter, image: int) -> Array:
    rows = _output(outputs, options["output"])
    if rows.shape[-1] != 7:
        raise Failure(f"The ssd adapter reads rows of 7 values, and this output is {list(rows.shape)}.", "adapter")
    rows = rows.reshape(-1, 7)
    rows = rows[np.cumsum(rows[:, 0] < 0) == 0]  # An image index of -1 ends the list.
    kept = (rows[:, 0] == image) & (rows[:, 2] >= options["confidence_threshold"])
    return np.asarray(rows[kept, 1:])


def _boxes(outputs: Feed, options: Adapter) -> Array:
    def guess(word: str, stated: str | None, fits: Callable[[Array], bool]) -> Array:
        names = [name for name in outputs if word in name.lower()] or [n for n, a in outputs.items() if fits(a)]
        return _output(outputs, stated or (names[0] if len(names) == 1 else None))

    corners = guess("box", options["boxes_out"], lambda array: array.shape[-1] == 4).reshape(-1, 4)
    scores = guess("score", options["scores_out"], lambda array: array.shape[-1] != 4).reshape(len(corners), -1)
    skip = int(options["background"] and scores.shape[1] > 1)
    return boxes.select(corners, scores[:, skip:], options, first_class=skip)


def _spatial(options: Adapter, channels_last: bool) -> Adapt:
    """Return an adapter for masks or keypoints. It gives the output itself too, for the metrics that take any."""

    def adapt(outputs: Feed, size: tuple[int, int], image: int) -> Feed:
        name = chosen(list(outputs), options["output"])
        output = _output(outputs, name)
        try:
            if options["type"] == "keypoints":
                return {"keypoints": landmarks.decode(output, options, size, channels_last), "values": output}
            classes, count = segments.decode(output, options, size, channels_last)
        except (ValueError, IndexError) as error:
            raise AdapterMisfit(options["type"], {name: list(output.shape)}) from error
        return {"masks": classes, "classes": np.array(count or 0), "values": output}

    return adapt


def make(options: Adapter, *, channels_last: bool = False) -> Adapt:
    """`channels_last` is the input's order, which an output is taken to have if its shape leaves doubt."""
    kind = options["type"]
    if kind == "plugin":
        function = getattr(loading.load("in/adapter.py"), options["function"])
        return lambda outputs, *_: {key: np.asarray(v) for key, v in function(outputs, options["options"]).items()}
    if kind in ("segmentation", "keypoints"):
        return _spatial(options, channels_last)
    if kind in ("classification", "raw"):
        field = "scores" if kind == "classification" else "values"
        return lambda outputs, *_: {field: _output(outputs, options["output"])}

    def detect(outputs: Feed, size: tuple[int, int], image: int) -> Feed:
        try:
            if kind == "yolo":
                detections = yolo.decode([_output(outputs, n) for n in options["outputs"] or outputs], options, size)
            else:
                detections = _ssd(outputs, options, image) if kind == "ssd" else _boxes(outputs, options)
        except (ValueError, IndexError) as error:  # numpy's, for outputs that are not of this kind of detector.
            raise AdapterMisfit(kind, {name: list(array.shape) for name, array in outputs.items()}) from error
        detections = np.array(detections, np.float64)
        detections[:, 0] += options["label_offset"]
        return {"detections": detections}

    return detect
