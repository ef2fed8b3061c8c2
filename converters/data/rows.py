"""Chooses the samples to use, each with its truth and its expected outputs, and counts those that are missing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..contracts import (
    AbsentSamples,
    ExpectedCount,
    ExpectedUnnamed,
    Fed,
    NoSamples,
    Note,
    Sampling,
    SeededAt,
    Unannotated,
    UnreadKinds,
)
from ..runtime.streams import Feed
from . import arrays, fitting, readers, seeded
from .annotations.annotation import Annotation
from .readers import Sample, Tally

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


def picture_size(sample: Sample, tensors: list[Fed], *, original: bool) -> tuple[int, int] | None:
    """Before any resize, or after the last."""
    if picture := sample.picture:
        return picture.original if original else picture.resized or (picture.pixels.shape[0], picture.pixels.shape[1])
    for tensor in tensors:
        if tensor["name"] in sample.feed and fitting.is_image(tensor):
            shape = sample.feed[tensor["name"]].shape
            return shape[fitting.axis_of(tensor, "H")], shape[fitting.axis_of(tensor, "W")]
    return None


class Rows:
    """`notes` and `left_out` hold once it has been gone through."""

    def __init__(self, options: Sampling) -> None:
        self._options = options
        self._fed = [tensor for tensor in options["inputs"] if tensor["role"] == "INPUT"]
        self._readers = readers.for_inputs(self._fed, options) if os.path.isdir("in/data") else {}
        files = next((reader.files for reader in self._readers.values()), [])
        self.annotation = Annotation(own, options["outputs"], files) if (own := options["annotation"]) else None
        self._expected = _expected(options) if os.path.isdir("in/expected") else {}
        self.notes: list[Note] = []
        self.left_out = 0

    def _samples(self) -> Iterator[Sample]:
        if self._readers:
            return readers.read(self._readers)
        dynamic = (tensor for tensor in self._fed if -1 in fitting.wanted_shape(tensor)[1:])
        self.notes += [SeededAt(tensor["name"], seeded.shape_of(tensor)) for tensor in dynamic]
        return seeded.samples(self._fed, self._options["samples"], stateful=bool(self._options["states"]))

    def _is_of_other_part(self, unit: int) -> bool:
        if not (split := self._options["split"]):
            return False
        calibrates = unit % CALIBRATION_STRIDE == 0 and unit // CALIBRATION_STRIDE < split["count"]
        return calibrates != (split["part"] == "calibration")

    def _finish(self, rest: Iterator[tuple[int, Sample]], seen: int, kept: int, unmentioned: Tally) -> None:
        """What `samples` cuts off is still gone through by name, so that it hides no fault of the annotation."""
        asked, unread = self._options["samples"], self._options["unread"]
        self.notes += [note for reader in self._readers.values() for note in reader.notes()]
        if self.annotation:
            for reader in self._readers.values():
                reader.skimming = True
            for position, sample in rest:
                self.annotation.passed_over(sample, position)
                seen = position + 1
            self.notes += self.annotation.finish(seen, asked)
        if not kept:
            raise NoSamples
        absent = sum(note.count for note in self.notes if isinstance(note, AbsentSamples))
        self.notes += unmentioned.told(Unannotated) + ([UnreadKinds(len(unread), unread[0])] if unread else [])
        missing = unmentioned.count + max(absent, len(unread))  # A file that is not read may be annotated too.
        self.left_out = min(missing, asked - kept) if asked else missing

    def __iter__(self) -> Iterator[Row]:
        samples, unmentioned = enumerate(self._samples()), Tally()
        unit, group, kept, position = -1, None, 0, -1
        for position, sample in samples:
            unit, group = unit + (not self._options["states"] or sample.group != group), sample.group
            items = {name: next(reader, None) for name, reader in self._expected.items()}
            if None in items.values():
                raise ExpectedCount
            if self._is_of_other_part(unit):
                if self.annotation:
                    self.annotation.passed_over(sample, position)
                continue
            size = picture_size(sample, self._fed, original=True)
            truth = self.annotation.of(sample, position, size) if self.annotation else None
            if self.annotation and truth is None:
                unmentioned.add(sample.id)
                continue
            yield Row(sample, truth, {name: item.array for name, item in items.items() if item})
            if (kept := kept + 1) == self._options["samples"]:
                break
        else:
            if any(next(reader, None) for reader in self._expected.values()):
                raise ExpectedCount
        self._finish(samples, position + 1, kept, unmentioned)
