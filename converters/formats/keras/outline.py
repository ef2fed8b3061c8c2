"""Lists the layers of a Keras model. A model that is nested in it counts as a single layer."""

from ...contracts import OUTLINE, Layer, Outline, Shapes, SourceModel
from .files import Network


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    network, layers, shapes = Network({**request, "params": {}}), [], Shapes()
    for layer, inputs, outputs in network.calls:
        read, written = ([network.names[id(tensor)] for tensor in tensors] for tensors in (inputs, outputs))
        shapes.update((name, [size or -1 for size in tensor.shape]) for name, tensor in zip(written, outputs))
        if read:
            layers.append(Layer(name=layer.name, kind=type(layer).__name__, inputs=read, outputs=written, role="data"))
    return {"inputs": list(network.inputs), "outputs": network.outputs, "layers": layers, "shapes": shapes}
