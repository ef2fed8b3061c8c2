"""Suggests where to cut a TensorFlow training graph, which has no marked inputs or outputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..protocol import Failure, Json

_INPUTS = ("Placeholder", "IteratorGetNext", "QueueDequeueManyV2", "QueueDequeueV2")
_TRAINING = ("Apply", "ResourceApply", "Save", "Restore", "Assign", "NoOp", "Assert", "Iterator")
_TRAINING_SCOPES = ("gradients", "save/", "Adam", "init", "loss", "psnr", "PSNR", "Merge", "mean_squared")


class _Node(NamedTuple):
    name: str
    op: str
    inputs: list[str]


def _strings(content: bytes) -> Iterator[tuple[int, bytes]]:
    """The length-delimited fields of a protobuf message, read without TensorFlow's schema."""
    position = 0

    def varint() -> int:
        nonlocal position
        value = shift = 0
        while True:
            byte, position = content[position], position + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while position < len(content):
        tag = varint()
        length = {1: 8, 5: 4}.get(tag & 7) or varint()
        if tag & 7 == 2:
            yield tag >> 3, content[position : position + length]
        position += length if tag & 7 else 0


def _nodes(path: str) -> list[_Node]:
    with open(path, "rb") as file:
        graph = dict(_strings(file.read())).get(2, b"")
    nodes = []
    for node in (list(_strings(body)) for number, body in _strings(graph) if number == 1):
        name, op, inputs = ([text.decode() for number, text in node if number == field] for field in (1, 2, 3))
        nodes.append(_Node(name[0], op[0], [text.split(":")[0] for text in inputs if text[0] != "^"]))
    return nodes


def require_cuts(options: Json) -> None:
    if options["form"].get("format") != "meta" or "output" in options["params"]:
        return
    nodes = _nodes(f"in/{options['form']['path']}")
    if not any(node.op.startswith(("Apply", "ResourceApply")) or node.op in _INPUTS[1:] for node in nodes):
        return
    live = {node.name for node in nodes if node.op in _INPUTS}
    fed = {name for node in nodes if node.op.startswith("Iterator") for name in node.inputs}  # Handles, not data.
    inputs = [
        node.name + ":0" * (node.op != "Placeholder") for node in nodes if node.op in _INPUTS and node.name not in fed
    ]
    forward = []
    for node in nodes:
        training = (
            node.op.startswith(_TRAINING) or node.op.endswith("Summary") or node.name.startswith(_TRAINING_SCOPES)
        )
        if not training and live.intersection(node.inputs):
            live.add(node.name)
            forward.append(node)
    used = {name for node in forward for name in node.inputs}
    ends = [node for node in forward if node.name not in used or "out" in node.name.lower()] or forward
    # An output that somebody named is likelier than one that still has its operation's name.
    outputs = [
        node.name for node in sorted(ends, key=lambda n: n.name.split("/")[-1].lower().startswith(n.op[:3].lower()))
    ]
    raise Failure(
        f"in/model.meta is a training graph, so say which part to convert. Likely inputs: {', '.join(inputs[:6])}. "
        f"Likely outputs: {', '.join(outputs[:6])}. For example, with your own shape:\n"
        f'mo_params = {{ input = "{"".join(inputs[:1])}[1,224,224,3]", output = "{"".join(outputs[:1])}" }}'
    )
