"""Tells how each output of an IR is computed, from which `irforge add` chooses an adapter."""

import numpy as np

from ...contracts import Nothing
from ...graphs import inference
from ...graphs.api import Output
from .contracts import HEADS, Head, Heads
from .graph import WEIGHTED
from .origins import Origins, split

_PASSING = frozenset("Convert FakeQuantize Identity Reshape Squeeze Transpose Unsqueeze".split())


def _head(value: Output, origins: Origins) -> Head:
    end = value.get_node()
    while end.get_type_name() in _PASSING:
        end = end.input_value(0).get_node()
    kinds, pending = {}, [value.get_node()]
    while pending:
        if (node := pending.pop()).get_name() not in kinds:
            kinds[node.get_name()] = node.get_type_name()
            if node.get_type_name() not in WEIGHTED:
                pending += [earlier.get_node() for earlier in node.input_values()]
    roots = split(origins.of(value))[0]
    share = float(np.array([root.kind == "probabilities" for root in origins.roots])[roots].mean())
    return {"end": end.get_type_name(), "after": sorted(set(kinds.values())), "probabilities": share}


@HEADS.serve
def run(_: Nothing) -> Heads:
    model = inference.read()
    origins = Origins(model)
    return {"outputs": [_head(result.input_value(0), origins) for result in model.get_results()]}
