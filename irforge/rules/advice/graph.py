"""The layers between a model's inputs and its outputs, and where it can be cut."""

import re
from collections.abc import Collection, Iterable

from irforge.converters.contracts import Layer, Outline


def _ordered(outline: Outline, inputs: Collection[str], outputs: Iterable[str]) -> list[Layer]:
    """Return the layers that the outputs need, each after what it reads. A loop's way back is ignored."""
    writers = {name: layer for layer in outline["layers"] for name in layer["outputs"] if name not in inputs}
    seen: set[int] = set()
    found, pending = [], [(writers[name], False) for name in reversed(list(outputs)) if name in writers]
    while pending:
        layer, finished = pending.pop()
        if finished:
            found.append(layer)
        elif id(layer) not in seen:
            seen.add(id(layer))
            pending += [(layer, True), *((writers[n], False) for n in reversed(layer["inputs"]) if n in writers)]
    return found


class Graph:
    """A layer is known by its place in `layers`, which has only those that depend on the data."""

    def __init__(self, outline: Outline, inputs: list[str], outputs: list[str]) -> None:
        written = {name for layer in outline["layers"] for name in layer["outputs"]}
        by_layer = {layer["name"]: layer["outputs"][0] for layer in outline["layers"] if layer["outputs"]}

        def tensor(name: str) -> str:
            return name if name in written else by_layer.get(name, name.removesuffix(":0"))

        self.inputs = list(dict.fromkeys([*map(tensor, inputs), *outline["inputs"]]))
        self.outputs = list(map(tensor, outputs)) or outline["outputs"]
        self.layers: list[Layer] = []
        self._writers: dict[str, int] = {}
        for layer in _ordered(outline, self.inputs, self.outputs):
            if layer["role"] != "shape" and any(n in self._writers or n in self.inputs for n in layer["inputs"]):
                self._writers |= dict.fromkeys(layer["outputs"], len(self.layers))
                self.layers.append(layer)

    def named(self, suspects: Collection[str]) -> set[int]:
        """Return the layers that have one of these names or kinds, or read one of these inputs."""
        words = {word.lower() for suspect in suspects for word in (suspect, *re.split(r"::|\.|-(?=\d)", suspect))}
        return {
            place
            for place, layer in enumerate(self.layers)
            if layer["kind"].lower() in words
            or any(name in suspects for name in (layer["name"], *layer["outputs"]))
            or any(name in suspects for name in layer["inputs"] if name in self.inputs)
        }

    def from_on(self, places: Collection[int]) -> set[int]:
        """Return these layers, and all that depend on them."""
        found = set(places)
        for place, layer in enumerate(self.layers):
            if any(self._writers.get(name) in found for name in layer["inputs"]):
                found.add(place)
        return found

    def without(self, dropped: Collection[int]) -> list[str]:
        """Return the outputs that leave these layers, which include all that depend on them, to the host."""
        wanted = [*self.outputs, *(name for place in sorted(dropped) for name in self.layers[place]["inputs"])]
        found: dict[str, None] = {}
        for name in wanted:  # It grows, as a bundle is replaced by what it was made of.
            if (place := self._writers.get(name)) is not None and place not in dropped and name not in found:
                found[name] = None
                wanted += self.layers[place]["inputs"] if self.layers[place]["role"] == "bundle" else []
        return [name for name in found if self.layers[self._writers[name]]["role"] == "data"]

    def narrows(self) -> list[tuple[int, str]]:
        """Return each tensor through which all of the data passes, with its layer."""
        last_read = {name: place for place, layer in enumerate(self.layers) for name in layer["inputs"]}
        last_read |= dict.fromkeys(self.outputs, len(self.layers))
        found, alive = [], set(self.inputs)
        for place, layer in enumerate(self.layers):
            alive = {name for name in (*alive, *layer["outputs"]) if last_read.get(name, -1) > place}
            if len(alive) == 1 and layer["role"] == "data" and place + 1 < len(self.layers):
                found += [(place, name) for name in alive if name in layer["outputs"]]
        return found
