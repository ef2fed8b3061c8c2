"""Turns the data's files into samples: an array for each input that takes data."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import Callable, NamedTuple

import numpy as np

from ...contracts import Failure, Note
from ...runtime.streams import Array, Feed
from . import arrays, audio, fitting, images
from .contracts import Fed, Sampling
from .failures import BadSample, DeepPictures, PicturesCut
from .images import Picture


class Item(NamedTuple):
    """Holds one tensor's share of a sample."""

    id: str
    group: str
    """The file or utterance. State is carried within one, and annotations name it."""
    array: Array
    picture: Picture | None = None
    per_group: bool = False
    """Whether the item holds for every frame of its utterance, as an i-vector does."""


class Sample(NamedTuple):
    id: str
    group: str
    feed: Feed
    picture: Picture | None = None


class Tally:
    """Counts the samples that something holds for, and keeps the first of them."""

    count, first = 0, ""

    def add(self, name: str) -> None:
        self.count, self.first = self.count + 1, self.first or name

    def told(self, note: Callable[[int, str], Note]) -> list[Note]:
        return [note(self.count, self.first)] if self.count else []


def files_in(folder: str) -> list[str]:
    """Return names relative to the folder, with numbers in their natural order."""
    names = [os.path.relpath(os.path.join(root, name), folder) for root, _, files in os.walk(folder) for name in files]
    return sorted(
        names, key=lambda name: [(int(p), p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]+)", name))]
    )


def _member(path: str, tensor: Fed, alone: bool) -> str | None:
    names = arrays.members(path)
    named = [name for name in (tensor["name"], *tensor["aliases"]) if name in names]
    matching = [name for name in names if tensor.get("value") and re.search(str(tensor["value"]), name)]
    return next(iter(named or matching or (names if alone and len(names) == 1 else ())), None)


class Reader:
    """Reads the items of one tensor from the files of one folder."""

    def __init__(self, folder: str, tensor: Fed, request: Sampling, *, alone: bool) -> None:
        self._folder, self._tensor, self._alone = folder, tensor, alone
        self._steps, self._reshape, self._hop = request["preprocessing"], request["allow_reshape_input"], request["hop"]
        self.files = [name for name in files_in(folder) if self._takes(name)]
        self.skimming = False
        """Whether the items have only their names."""
        self._sounds, self._deep = audio.Sounds(request["sample_rate"]), Tally()
        self._in_bytes = fitting.takes_bytes(tensor, self._steps)

    def notes(self) -> list[Note]:
        return self._sounds.notes() + self._deep.told(PicturesCut if self._in_bytes else DeepPictures)

    def _takes(self, name: str) -> bool:
        pattern = self._tensor.get("value")
        if name.lower().endswith(".npz") and _member(f"{self._folder}/{name}", self._tensor, self._alone):
            return True
        if pattern and not name.lower().endswith(".npz"):
            return bool(re.search(str(pattern), name))
        return (self._alone or self._tensor["name"] in name) and not name.lower().endswith(".npz")

    def __iter__(self) -> Iterator[Item]:
        for name in self.files:
            path = f"{self._folder}/{name}"
            suffix = os.path.splitext(name)[1].lower()
            read = {".npy": self._numpy, ".npz": self._numpy, ".ark": self._ark}.get(suffix, self._image)
            read = self._sound if suffix in audio.SUFFIXES else read
            try:
                yield from read(name, path)
            except BadSample as failure:
                failure.locate(path, f"validate.{os.path.basename(self._folder)}")
                raise

    def _item(self, name: str, group: str, array: Array) -> Item:
        if self.skimming:
            return Item(name, group, array)
        return Item(name, group, *fitting.fit(array, self._tensor, self._steps, self._reshape))

    def _image(self, name: str, path: str) -> Iterator[Item]:
        if self.skimming:
            yield Item(name, name, np.empty(0))
            return
        pixels = images.read(path)
        if pixels.dtype == np.uint16:
            if self._in_bytes is None:
                raise BadSample(
                    f"has 16 bits, and nothing shows whether {self._tensor['name']} takes 8 or 16. Say which, as in "
                    f'inputs = [{{ name = "{self._tensor["name"]}", range = [0, 255] }}], or with [0, 65535].'
                )
            self._deep.add(name)
            pixels = (pixels >> 8).astype(np.uint8) if self._in_bytes else pixels
        if fitting.is_image(self._tensor):
            yield Item(name, name, *fitting.from_pixels(pixels, self._tensor, self._steps, self._reshape))
            return
        flat = images.preprocess(pixels, self._steps, (-1, -1)).pixels  # For a network that takes a vector of pixels.
        size = math.prod(fitting.wanted_shape(self._tensor)[1:])
        flat = images.grey(flat) if flat.size == 3 * size else flat
        shaped = flat if fitting.direct(flat.shape, self._tensor) else flat.reshape(-1)
        yield Item(name, name, fitting.fit(shaped, self._tensor, [], False)[0])

    def _numpy(self, name: str, path: str) -> Iterator[Item]:
        member = _member(path, self._tensor, self._alone) if path.lower().endswith(".npz") else None
        shape = arrays.shape(path, member)
        is_picture = len(shape) == 3 and fitting.is_image(self._tensor) and 3 in (shape[0], shape[2])
        in_colour = is_picture and self._tensor["shape"][fitting.axis_of(self._tensor, "C")] == 3
        whole = not fitting.direct(shape[1:], self._tensor) and bool(fitting.direct(shape, self._tensor) or in_colour)
        for index, row in enumerate(arrays.rows(path, member, whole=whole)):
            yield self._item(name if whole else f"{name}[{index}]", name, row)

    def _ark(self, name: str, path: str) -> Iterator[Item]:
        for key, matrix in arrays.utterances(path):
            per_group = self._tensor["name"] == "ivector"
            if per_group and (matrix != matrix[0]).any():
                raise BadSample(f"has i-vectors that change within {key}. Give one for each utterance.")
            for index, frame in enumerate(matrix[:1] if per_group else matrix):
                yield self._item(f"{key} frame {index}", key, frame)._replace(per_group=per_group)

    def _sound(self, name: str, path: str) -> Iterator[Item]:
        shape = fitting.wanted_shape(self._tensor)
        sizes = shape[1:] or shape
        length = math.prod(sizes)
        if sum(size != 1 for size in sizes) > 1 or 0 < length < shape[0]:
            raise BadSample(
                f"is sound, but {self._tensor['name']} is {shape}, which is no waveform: it takes features, such as "
                "a spectrogram or MFCCs. Compute them as in training, and give them as a .npy."
            )
        if -1 in sizes:
            raise BadSample(
                f"is cut into windows of the size of {self._tensor['name']}, which is dynamic. Give its shape."
            )
        for index, window in enumerate(self._sounds.windows(path, length, self._hop or length)):
            scaled = window if self._tensor["type"].startswith("FP") else np.rint(window * 32768).clip(-32768, 32767)
            yield self._item(f"{name} window {index}", name, scaled.reshape(sizes))


def for_inputs(tensors: list[Fed], request: Sampling) -> dict[str, Reader]:
    """Return a reader for each input. The first names the samples."""
    readers = {tensor["name"]: Reader("in/data", tensor, request, alone=len(tensors) == 1) for tensor in tensors}
    if len(tensors) > 1 and len(left := [tensor for tensor in tensors if not readers[tensor["name"]].files]) == 1:
        rest = Reader("in/data", {**left[0], "value": None}, request, alone=True)  # It gets what the others leave.
        rest.files = [name for name in rest.files if not any(name in other.files for other in readers.values())]
        readers[left[0]["name"]] = rest if not left[0].get("value") else readers[left[0]["name"]]
    for name, reader in readers.items():
        if not reader.files:
            raise Failure(
                f"The data has nothing for the input {name}. Name an array of a .npz after it, or give it a `value` "
                "in inputs: a regular expression for its files, or a constant with type CONST_INPUT.",
                "validate.data",
            )
    return dict(sorted(readers.items(), key=lambda item: item[0] == "ivector"))


def read(readers: dict[str, Reader]) -> Iterator[Sample]:
    lead, *others = readers
    streams = {name: iter(readers[name]) for name in others}
    held: dict[str, Item | None] = dict.fromkeys(others)
    for item in itertools.chain(readers[lead], [None]):
        for name in others:
            last = held[name]
            if not (item and last and last.per_group and last.group == item.group):
                held[name] = last = next(streams[name], None)
            if (last is None) != (item is None) or (last and item and last.per_group and last.group != item.group):
                raise Failure(
                    f"The data for {lead} and for {name} differ in number or order. Give both the same samples.",
                    "validate.data",
                )
        if item:
            parts = {lead: item, **{name: part for name, part in held.items() if part}}
            picture = next((part.picture for part in parts.values() if part.picture), None)
            yield Sample(item.id, item.group, {name: part.array for name, part in parts.items()}, picture)
