"""The action that tells the source's name for each layer of an IR, and which layers have weights that FP16 clipped."""

import numpy as np

from ...base.half import HALF_MAX
from ...contracts import Nothing
from ...graphs import inference
from ...graphs.api import Node
from .contracts import SOURCE_LAYERS, SourceLayers


def _is_clipped(node: Node) -> bool:
    """A mask is clipped too, to no harm. It is negative, and is never a kernel or a matrix."""
    kind = node.get_type_name()
    weighted = kind == "MatMul" or "Convolution" in kind
    if not weighted and kind not in ("Add", "Subtract", "Multiply", "Divide"):
        return False
    sources = (value.get_node() for value in node.input_values())
    stored = (own.input_value(0).get_node() if own.get_type_name() == "Convert" else own for own in sources)
    arrays = (own.get_data() for own in stored if own.get_type_name() == "Constant")
    return any(((np.abs(a) if weighted else a) == HALF_MAX).any() for a in arrays if a.dtype == np.float16)


@SOURCE_LAYERS.serve
def run(request: Nothing) -> SourceLayers:
    names = inference.source_names(model := inference.read())
    clipped = (node.get_friendly_name() for node in model.get_ordered_ops() if _is_clipped(node))
    return {"names": names, "clipped": list(dict.fromkeys(names.get(name, name) for name in clipped))}
