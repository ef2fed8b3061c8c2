"""Refuses a source whose graph reads or writes files, before any tool loads it.

TensorFlow's graphs hold such operations for their checkpoints, so its worker judges those by what would run. The other
formats that have no row here have no such operation.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.base import protobuf
from irforge.converters.contracts import TF_FILE_OPERATIONS, TouchesFiles
from irforge.rules.context import Context
from irforge.rules.products import Source

_TORCH = rb"(save|from_file|load_tensor)"
_PADDLE = "save load save_combine load_combine read_file py_func".split()
_PATTERNS = {
    "model.pt": rb"\b(?:torch|aten|debugprims)\s*\.\s*" + _TORCH + rb"\b",
    "model.pt2": rb'"target":\s*"torch\.(?:ops\.\w+\.)?' + _TORCH + rb'[."]',
    # An operation's type is its field 3, which its attributes or the next operation follow.
    "model.pdmodel": b"\x1a(?:%s)[\x22\x28]"
    % b"|".join(re.escape(bytes([len(n)])) + b"(%s)" % n.encode() for n in _PADDLE),
    "model.json": rb'"#":\s*"\w+\.(%s)_?"' % "|".join(_PADDLE).encode(),
    "model-symbol.json": rb'"op":\s*"(_cvimread)"',
    "model.tflite": rb"\0Flex(%s)\0" % TF_FILE_OPERATIONS.encode(),
}
"""The pattern for each file of a source, by the name under which the tools get it."""


def _graphs(name: str, path: Path) -> Iterator[protobuf.Buffer]:
    if name.startswith("model.pt"):
        with zipfile.ZipFile(path) as archive:
            suffix = ".py" if name == "model.pt" else ".json"
            yield from (archive.read(member) for member in archive.infolist() if member.filename.endswith(suffix))
    else:
        with protobuf.mapped(path) as content:
            yield content


def check(ctx: Context, source: Source, key: str) -> None:
    for name in source.files.keys() & _PATTERNS.keys():
        file = source.files[name]
        for graph in _graphs(name, ctx.readable(file)):
            if operation := next((found[found.lastindex or 0] for found in re.finditer(_PATTERNS[name], graph)), None):
                raise TaskError(str(TouchesFiles(operation.decode(), file.label)), key=key)
