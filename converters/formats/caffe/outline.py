"""Lists the layers of a prototxt. Blobs are overwritten in place, so a tensor goes by the layer that wrote it."""

from ...base import prototxt
from ...contracts import OUTLINE, Layer, Outline, SourceModel


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    net = prototxt.load_network("in/model.prototxt")
    inputs, layers = prototxt.values(net, "input"), []
    writers: dict[str, str] = {}
    for layer in prototxt.layers(net):
        name, tops = prototxt.value(layer, "name", ""), prototxt.values(layer, "top")
        if prototxt.kind(layer) == "input":
            inputs += tops
            continue
        read = [writers.get(blob, blob) for blob in prototxt.values(layer, "bottom")]
        kind = prototxt.value(layer, "type", "")
        layers.append(Layer(name=name, kind=kind, inputs=read, outputs=[name], role="bundle" if tops[1:] else "data"))
        writers.update(dict.fromkeys(tops, name))
    used = {name for layer in layers for name in layer["inputs"]}
    outputs = [layer["name"] for layer in layers if layer["name"] not in used]
    return {"inputs": inputs, "outputs": outputs, "layers": layers}
