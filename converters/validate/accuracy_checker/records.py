"""Stores annotations as JSON and arrays.

A record comes back from a store, so it is no pickle: reading one calls no code, and makes no object but plain data and
Accuracy Checker's own.
"""

import collections
import enum
import os
import sys
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np

from ...runtime import streams
from ...runtime.streams import Array, Chunk
from .failures import NotRecorded
from .library import PACKAGE

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, set, dict, int, float)}
_INLINE = 64
"""Smaller arrays are cheaper as text."""


class Writer:
    """Gathers the values of one chunk. `shared` is written in full only when it is added itself."""

    def __init__(self, file: BinaryIO, shared: object) -> None:
        self._file, self._shared, self._here = file, shared, os.getcwd() + os.sep
        self._values: list[Any] = []
        self._arrays: list[Array] = []
        self.elements = 0

    def add(self, value: Any) -> None:
        self._values.append(self._plain(value) if value is not self._shared else self._whole(value))

    def flush(self, steps: int) -> None:
        streams.write(
            self._file, {"steps": steps, "truth": self._values}, {"arrays": self._arrays} if self._arrays else {}
        )
        self._values, self._arrays, self.elements = [], [], 0

    def _plain(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float):
            return value
        if kind is str:
            return value.removeprefix(self._here)
        return ["shared"] if value is self._shared else self._whole(value)

    def _whole(self, value: Any) -> Any:
        kind = type(value)
        if value is None:
            return None
        if kind is list or (kind.__module__ == "builtins" and kind.__name__ in _SEQUENCES):
            return [kind.__name__, [self._plain(item) for item in value]]
        if kind in (dict, collections.OrderedDict, collections.defaultdict):
            factory = getattr(getattr(value, "default_factory", None), "__name__", None)
            return [kind.__name__, [self._plain(item) for pair in value.items() for item in pair], factory]
        if isinstance(value, (np.ndarray, np.generic)):
            return ["scalar" if isinstance(value, np.generic) else "array", *self._array(np.asarray(value))]
        if isinstance(value, PurePath):
            return ["path", self._plain(str(value))]
        if kind in (bytes, range):
            return ["bytes", value.hex()] if kind is bytes else ["range", value.start, value.stop, value.step]
        if kind.__module__.startswith(PACKAGE):
            state = (
                value.name if isinstance(value, enum.Enum) else [*value] if isinstance(value, tuple) else vars(value)
            )
            return ["object", kind.__module__[len(PACKAGE) :], kind.__name__, self._plain(state)]
        raise NotRecorded(f"{kind.__module__}.{kind.__name__}")

    def _array(self, array: Array) -> list[Any]:
        if array.dtype.kind not in "biufc" or (array.size <= _INLINE and array.dtype.kind != "c"):
            items = array.ravel().tolist()
            plain = items if array.dtype.kind in "biuf" else list(map(self._plain, items))
            return [array.dtype.str, array.shape, plain]
        self._arrays.append(array.copy())
        self.elements += array.size
        return [array.dtype.str, array.shape, len(self._arrays) - 1]


def _object(module: str, name: str, state: Any) -> Any:
    kind: Any = getattr(sys.modules[PACKAGE + module], name)
    if not isinstance(kind, type) or not kind.__module__.startswith(PACKAGE):
        raise NotRecorded(name)
    if issubclass(kind, enum.Enum):
        return kind[state]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, state)
    made = object.__new__(kind)
    vars(made).update(state)
    return made


def read(chunk: Chunk, shared: object = None) -> list[Any]:
    def value_of(plain: Any) -> Any:
        if type(plain) is not list:
            return plain
        tag, *rest = plain
        if tag == "list" or tag in _SEQUENCES:
            return _SEQUENCES.get(tag, list)(map(value_of, rest[0]))
        if tag in ("dict", "OrderedDict", "defaultdict"):
            items = map(value_of, rest[0])
            pairs = dict(zip(items, items))
            if tag == "defaultdict":
                return collections.defaultdict(_FACTORIES.get(rest[1]), pairs)
            return pairs if tag == "dict" else collections.OrderedDict(pairs)
        if tag in ("array", "scalar"):
            array = array_of(*rest)
            return array if tag == "array" else array[()]
        if tag == "object":
            return _object(rest[0], rest[1], value_of(rest[2]))
        if tag == "range":
            return range(*rest)
        return shared if tag == "shared" else Path(rest[0]) if tag == "path" else bytes.fromhex(rest[0])

    def array_of(dtype: str, shape: list[int], content: Any) -> Array:
        if isinstance(content, int):
            return np.asarray(chunk.arrays["arrays"][content])
        if np.dtype(dtype).kind in "biuf":
            return np.array(content, dtype).reshape(shape)
        array = np.empty(len(content), dtype)
        for index, item in enumerate(content):
            array[index] = value_of(item)
        return array.reshape(shape)

    return [value_of(plain) for plain in chunk.meta["truth"] or ()]
