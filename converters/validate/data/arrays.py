"""Reads .npy, .npz and .ark files a sample at a time."""

from __future__ import annotations

import contextlib
import io
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ...contracts import Failure
from ...runtime.streams import Array
from .failures import BadSample, UnreadableFile

_LONGEST_HEADER = 1 << 16
_BLOCK = 1 << 26
_MOST_EMPTY = 1 << 20
"""The most rows that may take no bytes, as the file's end would never stop their reader."""


@contextlib.contextmanager
def reading(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if isinstance(failure, BadSample):
            failure.path = failure.path or path
        raise
    except KeyError as error:
        raise UnreadableFile(path, kind, f"{error} is missing") from error
    except Exception as error:
        raise UnreadableFile(path, kind, str(error)) from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, Any]:
    first = npy.read_magic(file) == (1, 0)
    length = file.read(2 if first else 4)
    # numpy would ask for as many bytes as the file claims.
    header = io.BytesIO(length + file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER)))
    shape, fortran, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(header)
    if min(shape, default=0) < 0 or (0 in shape and max(shape) > _MOST_EMPTY) or max(shape, default=0) >= 1 << 62:
        raise ValueError(f"its shape is {list(shape)}")
    if dtype.kind not in "biuf":
        raise BadSample(f"cannot be read as a NumPy file: it holds {dtype}, not numbers. Save it again.")
    return shape, fortran, dtype


@contextlib.contextmanager
def _opened(path: str, member: str | None) -> Iterator[IO[bytes]]:
    with reading(path, "numpy"):
        if member is None:
            with open(path, "rb") as file:
                yield file
        else:
            with zipfile.ZipFile(path) as archive, archive.open(f"{member}.npy") as inner:
                yield inner


def members(path: str) -> list[str]:
    with reading(path, "numpy"), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def shape(path: str, member: str | None = None) -> tuple[int, ...]:
    with _opened(path, member) as file:
        return _header(file)[0]


def _read(file: IO[bytes], size: int) -> bytes:
    """Read in blocks, so that a size which the file only claims takes no memory."""
    blocks = []
    while size and (block := file.read(min(size, _BLOCK))):
        blocks.append(block)
        size -= len(block)
    return b"".join(blocks)


def rows(path: str, member: str | None = None, *, whole: bool = False) -> Iterator[Array]:
    """Yield each entry along the first axis, or with `whole` the array as one sample."""
    with _opened(path, member) as file:
        sizes, fortran, dtype = _header(file)
        native = dtype.newbyteorder("=")
        if fortran or whole or not sizes:  # Column-major rows are scattered all over the file.
            array = np.frombuffer(file.read(), dtype).reshape(sizes, order="F" if fortran else "C").astype(native)
            yield from [array] if whole or not sizes else array
            return
        for _ in range(sizes[0]):
            row = np.frombuffer(_read(file, math.prod(sizes[1:]) * dtype.itemsize), dtype)
            yield row.reshape(sizes[1:]).astype(native, copy=False)


def utterances(path: str) -> Iterator[tuple[str, Array]]:
    """Yield each utterance of an archive, be it binary, text or compressed. A vector counts as one frame."""
    import kaldiio

    kaldiio.matio.pickle = None  # An archive may hold pickles, and data must not run code.
    with reading(path, "ark"), open(path, "rb") as file:
        for key, matrix in kaldiio.load_ark(file):
            yield key.strip(), np.atleast_2d(np.asarray(matrix, np.float32))
