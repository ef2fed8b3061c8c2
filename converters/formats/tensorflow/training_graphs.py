"""Suggests where to cut a TensorFlow training graph, which has no marked inputs or outputs."""

from pathlib import Path
from typing import NamedTuple

from ...base import protobuf
from ...base.failures import DamagedModel
from ...contracts import Failure, SourceModel

_INPUTS = ("Placeholder", "IteratorGetNext", "QueueDequeueManyV2", "QueueDequeueV2")
_TRAINING = ("Apply", "ResourceApply", "Save", "Restore", "Assign", "NoOp", "Assert", "Iterator")
_TRAINING_SCOPES = ("gradients", "save/", "Adam", "init", "loss", "psnr", "PSNR", "Merge", "mean_squared")


class _Node(NamedTuple):
    name: str
    op: str
    inputs: list[str]


def _nodes(path: str) -> list[_Node]:
    nodes = []
    with protobuf.mapped(Path(path)) as content:
        for graph in protobuf.spans(content, 2):
            for node in protobuf.spans(content, 1, graph):
                name, op, inputs = ([content[s].decode() for s in protobuf.spans(content, n, node)] for n in (1, 2, 3))
                nodes.append(_Node(name[0], op[0], [text.split(":")[0] for text in inputs if text[0] != "^"]))
    return nodes


def require_cuts(request: SourceModel) -> None:
    if request["form"].get("format") != "meta" or "output" in request["params"]:
        return
    try:
        nodes = _nodes(path := f"in/{request['form']['path']}")
    except (ValueError, IndexError) as error:
        raise DamagedModel(path, "its graph cannot be read") from error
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
        f"{path} is a training graph, so say which part to convert. Likely inputs: {', '.join(inputs[:6])}. Likely "
        f"outputs: {', '.join(outputs[:6])}.",
        kind="needs shapes",
        ends=(inputs[:6], outputs[:6]),
    )
