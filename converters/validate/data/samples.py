"""Prepares data: it writes the inputs, and any annotation and expected outputs, as streams."""

from __future__ import annotations

import contextlib
import math
import os
from typing import BinaryIO

import numpy as np

from ...contracts import Failure
from ...runtime import streams
from ...runtime.streams import Array
from . import fitting
from .contracts import SAMPLES, Fed, Sampled, Sampling
from .narrowing import Narrowing
from .readers import Sample
from .rows import Row, Rows, picture_size

_CHUNK_ELEMENTS = 1 << 20
_CHUNK_STEPS = 512


def _image_info(tensor: Fed, sample: Sample, tensors: list[Fed]) -> Array:
    """Return the height, the width, and then a scale of 1 in each remaining place."""
    length = tensor["shape"][-1] if tensor["shape"][-1] > 0 else 3
    if not (size := picture_size(sample, tensors, original=tensor["role"] == "ORIG_IMAGE_INFO")):
        raise Failure("An IMAGE_INFO input needs another input that is a picture.", "inputs")
    return np.array([*size, *[1] * length][:length], np.float32).reshape([1] * (len(tensor["shape"]) - 1) + [length])


def _constant(tensor: Fed) -> Array:
    shape = [max(size, 1) for size in fitting.wanted_shape(tensor)]
    try:
        value = np.array(tensor["value"] if tensor["role"] == "CONST_INPUT" else 0)
        if value.dtype.kind not in "biuf":
            raise ValueError
        if value.size == 1 or value.size == math.prod(shape[1:]):
            return np.resize(value, shape)
        return value if -1 in fitting.wanted_shape(tensor) and value.ndim == len(shape) else value.reshape(shape)
    except ValueError:
        raise Failure(f"The value of {tensor['name']} is not {shape} numbers. Correct it.", "inputs") from None


class Writer:
    def __init__(self, request: Sampling, files: dict[str, BinaryIO]) -> None:
        self._tensors, self._files, self._stateful = request["inputs"], files, bool(request["states"])
        self._outputs = sum(abs(math.prod(tensor["shape"])) for tensor in request["outputs"])
        fixed = [tensor for tensor in self._tensors if tensor["role"] in ("CONST_INPUT", "IGNORE_INPUT", "LSTM_INPUT")]
        self.narrowings = {
            tensor["name"]: Narrowing({**tensor, "precision": None} if tensor["role"] == "LSTM_INPUT" else tensor)
            for tensor in self._tensors
        }
        self._constants = {t["name"]: self.narrowings[t["name"]].stored(_constant(t))[None] for t in fixed}
        self._rows: list[Row] = []
        self._truth_elements = 0
        self._group: str | None = None
        self.reshaped = False
        self.count = 0

    def _batch(self, sample: Sample) -> int:
        lead = next((tensor for tensor in self._tensors if tensor["name"] in sample.feed), None)
        partial = lead and len(lead["shape"]) > 1 and sample.feed[lead["name"]].shape[0] == 1
        return max(fitting.wanted_shape(lead)[0], 1) if lead and partial else 1

    def add(self, row: Row) -> None:
        sample = row.sample
        for tensor in self._tensors:
            if tensor["role"].endswith("IMAGE_INFO"):
                sample.feed[tensor["name"]] = _image_info(tensor, sample, self._tensors)
        if self._rows:
            first, batch = self._rows[0].sample, self._batch(self._rows[0].sample)
            steps, left_over = divmod(len(self._rows), batch)
            elements = steps * max(self._outputs, batch * sum(array.size for array in first.feed.values()))
            elements = max(elements, self._truth_elements)  # A mask has the size of the original.
            whole_utterance = self._stateful and " frame " in sample.id
            full = not (left_over or whole_utterance) and (steps >= _CHUNK_STEPS or elements >= _CHUNK_ELEMENTS)
            alike = all(array.shape == first.feed[name].shape for name, array in sample.feed.items())
            if full or not alike or (self._stateful and sample.group != first.group):
                self.flush()
        geometry = sample.picture and sample.picture._replace(pixels=np.empty((*sample.picture.pixels.shape[:2], 0)))
        self._rows.append(row._replace(sample=sample._replace(picture=geometry)))
        self._truth_elements += row.truth.size if isinstance(row.truth, np.ndarray) else 0

    def flush(self) -> None:
        rows, self._rows, self._truth_elements = self._rows, [], 0
        first = rows[0].sample
        batch = self._batch(first)
        padded = rows + rows[-1:] * (-len(rows) % batch)
        steps = len(padded) // batch

        def in_steps(parts: list[Array]) -> streams.Steps:
            joined = [np.concatenate(parts[i : i + batch]) for i in range(0, len(parts), batch)] if batch > 1 else parts
            return streams.stack(joined)

        inputs: dict[str, streams.Steps] = dict(self._constants)
        for tensor in (tensor for tensor in self._tensors if tensor["name"] in first.feed):
            array = np.asarray(in_steps([row.sample.feed[tensor["name"]] for row in padded]))
            inputs[tensor["name"]] = self.narrowings[tensor["name"]].stored(array)
            self.reshaped |= any(want not in (size, -1) for size, want in zip(array.shape[1:], tensor["shape"]))
        meta: streams.Meta = {
            "steps": steps,
            "batch": batch,
            "ids": [row.sample.id for row in rows],
            "start": first.group != self._group,
        }
        if first.picture:
            meta["geometry"] = [row.sample.picture.geometry() for row in rows if row.sample.picture]
        streams.write(self._files["inputs"], meta, inputs)
        if not self.count:
            streams.write(self._files["first"], {"steps": 1}, {name: steps[:1] for name, steps in inputs.items()})
        if "expected" in self._files:
            expected = {name: in_steps([row.expected[name] for row in padded]) for name in rows[0].expected}
            streams.write(self._files["expected"], {"steps": steps}, expected)
        if "truth" in self._files:
            truths = [row.truth for row in rows]
            is_array = isinstance(truths[0], np.ndarray)
            meta = {"steps": steps, "truth": None if is_array else truths}
            streams.write(self._files["truth"], meta, {"truth": truths} if is_array else {})
        self._group, self.count = first.group, self.count + len(rows)


@SAMPLES.serve
def run(request: Sampling) -> Sampled:
    rows = Rows(request)
    names = ["inputs", "first"] + ["truth"] * bool(request["annotation"]) + ["expected"] * os.path.isdir("in/expected")
    with contextlib.ExitStack() as stack:
        writer = Writer(request, {name: stack.enter_context(open(f"out/{name}.stream", "wb")) for name in names})
        for row in rows:
            writer.add(row)
        writer.flush()
    for narrowing in writer.narrowings.values():
        narrowing.check(request["preprocessing"])
    return {
        "samples": writer.count,
        "usable": rows.usable,
        "left_out": rows.left_out,
        "fingerprints": rows.fingerprints,
        "ranges": {name: span for name, narrowing in writer.narrowings.items() if (span := narrowing.span)},
        "reshaped": writer.reshaped,
        "classes": rows.annotation.classes() if rows.annotation else None,
        "notes": [note.told() for note in rows.notes],
        "rounded": any(narrowing.rounded for narrowing in writer.narrowings.values()),
    }
