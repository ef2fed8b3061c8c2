"""Handle constant results. The compiler fails on such an output, and on such a layer if it cannot compute it."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np

from ....graphs import inference
from ....graphs.api import Model, Node, ops, ov
from .making import like, part, reshape
from .reading import consumers, out, shape
from .rescaling import name_new_nodes

_NOT_FUNCTIONS = ("Constant", "Result", "RandomUniform", "Multinomial", "ReadValue", "Assign")


def _is_constant(node: Node) -> bool:
    values = node.input_values()
    fixed = bool(values) and all(value.get_node().get_type_name() == "Constant" for value in values)
    return fixed and node.get_type_name() not in _NOT_FUNCTIONS


@functools.cache
def _core() -> Any:
    """Return a core whose CPU plugin keeps to instructions that nearly all machines have, so that they round alike."""
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
    return inference.new_core()


def _computed(node: Node) -> Any:
    model = ov.Model([ops.result(value) for value in node.outputs()], []).clone()
    try:
        return _core().compile_model(model, "CPU", inference.EXACT)().to_tuple()
    except RuntimeError:  # A rule may still lower it, or it is refused by name.
        return None


def fold_the_rest(model: Model) -> bool:
    """Fold the layers that OpenVINO's own pass leaves, on the CPU plugin. Return whether there were any."""
    changed = False
    for node in model.get_ordered_ops():
        if not _is_constant(node):
            continue
        readers = [value.get_target_inputs() for value in node.outputs()]
        for value, ports, array in zip(node.outputs(), readers, _computed(node) or ()):
            constant, changed = ops.constant(np.array(array)), True
            constant.set_friendly_name(node.get_friendly_name())
            constant.output(0).get_tensor().add_names(value.get_names())
            for port in ports:
                port.replace_source_output(constant.output(0))
    return changed


def anchor_outputs(model: Model) -> bool:
    """Make each constant output come from a stage, as a blob's must: c -> Select(input[0] > 0, c, c)."""
    fixed = [end for end in model.get_results() if end.input_value(0).get_node().get_type_name() == "Constant"]
    inputs = sorted(model.get_parameters(), key=lambda parameter: not consumers(parameter.output(0)))
    if not fixed or not inputs:
        return False
    old = {node.get_name() for node in model.get_ordered_ops()}
    first = part(reshape(inputs[0], [int(np.prod(shape(inputs[0])))]), 0, 0, 1)
    for end in fixed:
        value = end.input_value(0)
        value = out(ops.convert(value, np.int32)) if value.get_element_type() == ov.Type.boolean else value
        chosen = ops.select(ops.greater(first, like(first, 0)), value, value)
        name_new_nodes(chosen, end.input_value(0).get_node().get_friendly_name(), old)
        end.set_argument(0, chosen.output(0))
    return True
