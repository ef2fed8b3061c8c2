"""Read the graph that the compiler dumps as it finishes, for the names that a blob lacks."""

from __future__ import annotations

import re

from ..contracts import BlobNames, NamedBuffer

_NODE = re.compile(r'^ *(\w+) \[\n(?: *\w+=\w+\n)* *label="((?:.*\n)*?.*)"$', re.MULTILINE)
_PRODUCES = re.compile(r'^ *(stage_\w+) -> (data_\w+) \[\n *label="StageOutput', re.MULTILINE)
_READS = re.compile(r'^ *(data_\w+) -> (stage_\w+) \[\n *label="StageInput', re.MULTILINE)
_PORT = re.compile(r"Data (.*?)\\lusage = (?:Input|Output)")
_STAGE = re.compile(r"\[(-?\d+) / -?\d+\] Stage (.*?)\\ltype = (?:\w+\\lorigLayer = \[\\l *name = (.*?)\\l)?")
_DATA = re.compile(
    r"Data (.*?)\\lusage = Intermediate.*?type = (\w+).*?dimsOrder = (\w+).*?dims = \[(.*?)\].*?\\lstrides = \[(.*?)\]"
    r".*?dataLocation = (BSS|CMX)\\ldataOffset = (\d+)\\ldimsLocation = Blob"
)


def _by_axis(text: str, axes: str) -> list[int] | None:
    by_axis = dict(re.findall(r"(\w) : (\d+)", text))
    return [int(by_axis[axis]) for axis in axes] if set(axes) == set(by_axis) else None


def _layers(text: str, nodes: dict[str, str]) -> dict[str, str]:
    """Return each stage's layer. One that the compiler has made goes by the name of the last layer that reads it.

    Lowering gives a tilde to every layer but the ports, so any other is the compiler's.
    """
    ports = {port[1] for label in nodes.values() if (port := _PORT.match(label))}
    layers = {
        node: stage[3] or stage[2].split("@")[0] for node, label in nodes.items() if (stage := _STAGE.match(label))
    }
    places = {node: place for place, node in enumerate(layers)}
    writers = {data: stage for stage, data in _PRODUCES.findall(text)}
    for data, reader in sorted(_READS.findall(text), key=lambda edge: places.get(edge[1], -1), reverse=True):
        layer = layers.get(writer := writers.get(data, ""))
        if layer and "~" not in layer and layer not in ports and reader in layers:
            layers[writer] = layers[reader]
    return layers


def names(text: str) -> BlobNames:
    """Return the names of a blob's layers and tensors.

    `layers` has, for each stage, the layer that it comes from, and then that of any stage beside it. `tensors` has
    those in working memory, each with the stage `after` which it is whole.
    """
    nodes = {node: label.replace("\n", " ") for node, label in _NODE.findall(text)}  # A name may have line breaks.
    named = _layers(text, nodes)
    layers: list[list[str]] = []
    after = {}
    for node, label in nodes.items():
        if stage := _STAGE.match(label):
            if int(stage[1]) == len(layers):
                layers.append([])
            if int(stage[1]) >= 0:
                layers[-1].append(named[node])
            after[node] = len(layers) - 1
    tensors: list[NamedBuffer] = []
    for producer, node in _PRODUCES.findall(text):
        if data := _DATA.match(nodes.get(node, "")):
            name, kind, axes, sizes, steps, place, offset = data.groups()
            shape, strides = _by_axis(sizes, axes), _by_axis(steps, axes)
            if shape and strides and kind == "FP16":
                place, at, last = place.lower(), int(offset), after[producer]
                tensors.append(
                    NamedBuffer(name=name, axes=axes, shape=shape, strides=strides, place=place, offset=at, after=last)
                )
    return {"layers": layers, "tensors": tensors}
