"""The action that prepares data: it writes the inputs, and any annotation and expected outputs, as streams."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..contracts import (
    SAMPLES,
    BadConstant,
    ExpectedCount,
    ExpectedUnnamed,
    Fed,
    NoPictureInput,
    NoSamples,
    Note,
    Sampled,
    Sampling,
    SeededAt,
    Unannotated,
)
from ..runtime import streams
from ..runtime.streams import Array, Feed
from . import arrays, fitting, readers, seeded
from .annotations import Annotation
from .narrowing import Narrowing
from .readers import Sample

_CHUNK_ELEMENTS = 1 << 20
_CHUNK_STEPS = 512
CALIBRATION_STRIDE = 5
"""Every fifth sample, or sequence, calibrates an INT8 model that has no data of its own for that."""


class Row(NamedTuple):
    sample: Sample
    truth: Any
    expected: Feed


def _expected(options: Sampling) -> dict[str, Iterator[readers.Item]]:
    hidden = {state["output"] for state in options["states"]}
    outputs = [tensor for tensor in options["outputs"] if tensor["name"] not in hidden]
    plain: Sampling = {**options, "preprocessing": [], "hop": None}
    found = {
        tensor["name"]: readers.Reader("in/expected", tensor, plain, alone=len(outputs) == 1) for tensor in outputs
    }
    known = {name for tensor in options["outputs"] for name in (tensor["name"], *tensor["aliases"])}
    for name in readers.files_in("in/expected"):
        members = arrays.members(f"in/expected/{name}") if name.lower().endswith(".npz") else []
        unknown = [member for member in members if member not in known and (len(members) > 1 or len(outputs) > 1)]
        if unknown or not any(name in reader.files for reader in found.values()):
            raise ExpectedUnnamed(f"in/expected/{name}", unknown[0] if unknown else None, list(found))
    return {name: iter(reader) for name, reader in found.items() if reader.files}


def _rows(options: Sampling, notes: list[Note]) -> Iterator[Row]:
    fed = [tensor for tensor in options["inputs"] if tensor["role"] == "INPUT"]
    real = os.path.isdir("in/data")
    for tensor in () if real else fed:
        if -1 in fitting.wanted_shape(tensor)[1:]:
            notes.append(SeededAt(tensor["name"], seeded.shape_of(tensor)))
    annotation = Annotation(options["outputs"][0]) if os.path.isdir("in/annotation") else None
    expected = _expected(options) if os.path.isdir("in/expected") else {}
    made_up = seeded.samples(fed, options["samples"], stateful=bool(options["states"]))
    split, unit, group, unmentioned, kept = options["split"], -1, None, 0, 0
    for position, sample in enumerate(readers.read(fed, options) if real and fed else made_up):
        unit, group = unit + (not options["states"] or sample.group != group), sample.group
        truth = annotation.of(sample, position) if annotation else None
        items = {name: next(reader, None) for name, reader in expected.items()}
        if None in items.values():
            raise ExpectedCount
        calibrates = split and unit % CALIBRATION_STRIDE == 0 and unit // CALIBRATION_STRIDE < split["count"]
        if split and bool(calibrates) != (split["part"] == "calibration"):
            continue
        if annotation and truth is None:
            unmentioned += 1
            continue
        yield Row(sample, truth, {name: item.array for name, item in items.items() if item})
        if (kept := kept + 1) == options["samples"]:
            break
    else:
        if any(next(reader, None) for reader in expected.values()):
            raise ExpectedCount
        if annotation:
            annotation.check_all_used()
    if not kept:
        raise NoSamples
    if unmentioned:
        notes.append(Unannotated(unmentioned))


def _picture_size(sample: Sample, tensors: list[Fed], original: bool) -> tuple[int, ...]:
    if sample.picture:
        return sample.picture.original if original else sample.picture.resized or sample.picture.pixels.shape[:2]
    for tensor in tensors:
        if tensor["name"] in sample.feed and fitting.is_image(tensor):
            return tuple(sample.feed[tensor["name"]].shape[fitting.axis_of(tensor, axis)] for axis in "HW")
    raise NoPictureInput


def _image_info(tensor: Fed, sample: Sample, tensors: list[Fed]) -> Array:
    """Height, width, and then a scale of 1 in each remaining place."""
    length = tensor["shape"][-1] if tensor["shape"][-1] > 0 else 3
    size = _picture_size(sample, tensors, tensor["role"] == "ORIG_IMAGE_INFO")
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
        raise BadConstant(tensor["name"], shape) from None


class Writer:
    def __init__(self, options: Sampling, files: dict[str, BinaryIO]) -> None:
        self._tensors, self._files, self._stateful = options["inputs"], files, bool(options["states"])
        self._outputs = sum(abs(math.prod(tensor["shape"])) for tensor in options["outputs"])
        fixed = [tensor for tensor in self._tensors if tensor["role"] in ("CONST_INPUT", "IGNORE_INPUT", "LSTM_INPUT")]
        self.narrowings = {
            tensor["name"]: Narrowing({**tensor, "precision": None} if tensor["role"] == "LSTM_INPUT" else tensor)
            for tensor in self._tensors
        }
        self._constants = {t["name"]: self.narrowings[t["name"]].stored(_constant(t))[None] for t in fixed}
        self._rows: list[Row] = []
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
            whole_utterance = self._stateful and " frame " in sample.id
            full = not (left_over or whole_utterance) and (steps >= _CHUNK_STEPS or elements >= _CHUNK_ELEMENTS)
            alike = all(array.shape == first.feed[name].shape for name, array in sample.feed.items())
            if full or not alike or (self._stateful and sample.group != first.group):
                self.flush()
        geometry = sample.picture and sample.picture._replace(pixels=np.empty((*sample.picture.pixels.shape[:2], 0)))
        self._rows.append(row._replace(sample=sample._replace(picture=geometry)))

    def flush(self) -> None:
        rows, self._rows = self._rows, []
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
def run(options: Sampling) -> Sampled:
    notes: list[Note] = []
    names = [
        "inputs",
        "first",
        *["truth"] * os.path.isdir("in/annotation"),
        *["expected"] * os.path.isdir("in/expected"),
    ]
    with contextlib.ExitStack() as stack:
        writer = Writer(options, {name: stack.enter_context(open(f"out/{name}.stream", "wb")) for name in names})
        for row in _rows(options, notes):
            writer.add(row)
        writer.flush()
    for narrowing in writer.narrowings.values():
        narrowing.check(options["preprocessing"])
    return {
        "samples": writer.count,
        "left_out": sum(note.samples for note in notes if isinstance(note, Unannotated)),
        "reshaped": writer.reshaped,
        "notes": [note.told() for note in notes],
    }
