"""What an Ultralytics export says of itself, in its ONNX metadata."""

import ast
import contextlib
from typing import Any, NamedTuple

from irforge.converters.base import protobuf
from irforge.rules.context import Context
from irforge.rules.products import Source

_GRAPH, _METADATA = 7, 14
_OUTPUT, _TO_ITS_SHAPE, _DIM = 12, (2, 1, 2), 1


class Metadata(NamedTuple):
    task: str | None = None
    """The task, which is None for a model that Ultralytics did not export."""
    names: list[str] = []
    size: list[int] = []
    channels: int = 3
    dynamic: bool = False


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _may_be_a_detector(content: Any) -> bool:
    """Tell whether an output has three axes, or none states its shape."""
    spans = protobuf.spans(content, _GRAPH)
    for field in (_OUTPUT, *_TO_ITS_SHAPE):
        spans = [inner for span in spans for inner in protobuf.spans(content, field, span)]
    return not spans or any(len(protobuf.spans(content, _DIM, shape)) == 3 for shape in spans)


def _stated(content: protobuf.Buffer) -> dict[bytes, str]:
    """Return an export's metadata. Any other model has none, and nor has a damaged one, which the converter reports."""
    with contextlib.suppress(ValueError):
        entries = (
            [protobuf.spans(content, field, entry) for field in (1, 2)] for entry in protobuf.spans(content, _METADATA)
        )
        found = {content[key[0]]: content[text[0]].decode(errors="replace") for key, text in entries if key and text}
        if b"stride" in found and (b"task" in found or _may_be_a_detector(content)):
            return found
    return {}


def metadata(ctx: Context, source: Source) -> Metadata:
    if source.form["framework"] != "onnx":
        return Metadata()
    with protobuf.mapped(ctx.readable(source.files[source.form["path"]])) as content:
        found = _stated(content)
    names, size = (_literal(found.get(key, "")) for key in (b"names", b"imgsz"))
    if not (names and isinstance(names, (dict, list))):
        return Metadata()
    listed = (
        [str(names.get(index, index)) for index in range(len(names))]
        if isinstance(names, dict)
        else list(map(str, names))
    )
    sized = isinstance(size, list) and len(size) == 2 and all(isinstance(side, int) for side in size)
    channels, options = _literal(found.get(b"channels", "3")), _literal(found.get(b"args", ""))
    dynamic = isinstance(options, dict) and bool(options.get("dynamic"))
    return Metadata(
        found.get(b"task", "detect"), listed, size if sized else [], channels if channels == 1 else 3, dynamic
    )
