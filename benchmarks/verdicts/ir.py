"""Edits an IR's .xml and .bin directly, so that all else stays as the converter wrote it."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

_TYPES = {"f16": "<f2", "f32": "<f4", "i8": "i1", "u8": "u1", "i32": "<i4", "i64": "<i8"}
# What may lie between a compressed or quantised constant and its use.
_DECODING = {"Convert", "Multiply", "Subtract", "Reshape"}


def dims(port: Element) -> tuple[int, ...]:
    return tuple(int(dim.text) for dim in port.findall("dim"))


class Ir:
    def __init__(self, xml: Path) -> None:
        self.tree = ElementTree.parse(xml)
        self.bin = bytearray(xml.with_suffix(".bin").read_bytes())
        self.layers = {layer.get("id"): layer for layer in self.tree.find("layers")}
        self.edges = self.tree.find("edges")

    def save(self, xml: Path) -> None:
        xml.parent.mkdir(parents=True, exist_ok=True)
        self.tree.write(xml, xml_declaration=True)
        xml.with_suffix(".bin").write_bytes(self.bin)

    def of_type(self, *types: str) -> list[Element]:
        return [layer for layer in self.layers.values() if layer.get("type") in types]

    def producers(self, layer: Element) -> list[Element]:
        """In the order of its inputs."""
        edges = sorted(self._edges("to", layer), key=lambda edge: int(edge.get("to-port")))
        return [self.layers[edge.get("from-layer")] for edge in edges]

    def consumers(self, layer: Element) -> list[Element]:
        return [self.layers[edge.get("to-layer")] for edge in self._edges("from", layer)]

    def constant(self, layer: Element) -> Element | None:
        """The constant of which `layer` gives the values, if it does."""
        while layer.get("type") in _DECODING:
            layer = self.producers(layer)[0]
        return layer if layer.get("type") == "Const" else None

    def read(self, constant: Element) -> np.ndarray:
        data = constant.find("data")
        start = int(data.get("offset"))
        values = np.frombuffer(self.bin[start : start + int(data.get("size"))], _TYPES[data.get("element_type")])
        return values.reshape(dims(constant.find("output/port")))

    def write(self, constant: Element, values: np.ndarray) -> None:
        """At the end of the file, as equal constants share their bytes."""
        data = constant.find("data")
        raw = values.astype(_TYPES[data.get("element_type")]).tobytes()
        self.bin += bytes(-len(self.bin) % 8)
        data.attrib |= {"offset": str(len(self.bin)), "size": str(len(raw))}
        self.bin += raw

    def add_after(self, layer: Element, values: np.ndarray) -> None:
        """All that read the layer's FP32 output get it with `values` added."""
        port = layer.find("output/port")
        data = {"element_type": "f32", "shape": ",".join(map(str, values.shape))}
        constant = self._new("Const", data, [], values.shape)
        self.write(constant, values)
        add = self._new("Add", {"auto_broadcast": "numpy"}, [dims(port), values.shape], dims(port))
        for edge in self._edges("from", layer):
            edge.attrib |= {"from-layer": add.get("id"), "from-port": "2"}
        for index, source in enumerate((layer, constant)):
            ends = {"from-layer": source.get("id"), "from-port": source.find("output/port").get("id")}
            ElementTree.SubElement(self.edges, "edge", ends | {"to-layer": add.get("id"), "to-port": str(index)})

    def _edges(self, end: str, layer: Element) -> Iterator[Element]:
        return (edge for edge in self.edges if edge.get(f"{end}-layer") == layer.get("id"))

    def _new(self, kind: str, data: dict[str, str], inputs: list[tuple[int, ...]], output: tuple[int, ...]) -> Element:
        number = str(max(map(int, self.layers)) + 1)
        attributes = {"id": number, "name": f"{kind}_{number}_", "type": kind, "version": "opset1"}
        layer = self.layers[number] = ElementTree.SubElement(self.tree.find("layers"), "layer", attributes)
        ElementTree.SubElement(layer, "data", data)
        for side, shapes, first in (("input", inputs, 0), ("output", [output], len(inputs))):
            ports = ElementTree.SubElement(layer, side) if shapes else None
            for index, shape in enumerate(shapes, first):
                port = ElementTree.SubElement(ports, "port", id=str(index), precision="FP32")
                for size in shape:
                    ElementTree.SubElement(port, "dim").text = str(size)
        return layer
