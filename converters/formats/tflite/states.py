"""Makes OpenVINO's states of the inputs and outputs that stand for a TFLite model's variables."""

from __future__ import annotations

import numpy as np

from ...graphs.api import Model, ops, ov, shape_of
from .preparing import Prepared


def attach(model: Model, prepared: Prepared) -> Model:
    """Return the model with a state for each variable.

    A state is its variable less the initial value, so it starts at zero as all of irforge's do.
    """
    parameters, results, sinks = model.get_parameters(), model.get_results(), []
    for index, (before, after, content) in enumerate(prepared.variables):
        parameter, result = parameters[before], results[after]
        stored, shape = parameter.get_element_type(), [max(size, 1) for size in shape_of(parameter.output(0)) or ()]
        start = np.resize(np.frombuffer(content, stored.to_dtype()), shape).astype(np.float32)
        read = ops.read_value(ops.constant(np.zeros(shape, np.float32)), f"variable_{index}", np.float32, shape)
        parameter.output(0).replace(ops.convert(ops.add(read, ops.constant(start)), stored).output(0))
        change = ops.subtract(ops.convert(result.input_value(0), np.float32), ops.constant(start))
        sinks.append(ops.assign(change, f"variable_{index}"))
    taken = {variable.before for variable in prepared.variables}
    inputs = [parameter for place, parameter in enumerate(parameters) if place not in taken]
    whole: Model = ov.Model(results[: prepared.outputs], sinks, inputs, model.get_friendly_name())
    return whole
