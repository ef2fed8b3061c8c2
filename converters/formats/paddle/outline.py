"""Lists the operations of a Paddle program."""

from ...contracts import OUTLINE, Outline, SourceModel
from .programs import Program


@OUTLINE.serve
def run(request: SourceModel) -> Outline:
    source = Program({**request, "params": {}})
    shapes = {name: list(source.tensors[name].shape) for name in source.inputs}
    return {"inputs": source.inputs, "outputs": source.outputs, "layers": source.layers, "shapes": shapes}
