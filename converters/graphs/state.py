"""Makes a model's hidden state ordinary inputs and outputs.

Today's CPU plugin gives wrong results, with no error, for the ReadValue and Assign pairs that Model Optimizer
makes for Kaldi's splicing, and MYRIAD has no state at all. As plain tensors the state is right everywhere.
"""

from __future__ import annotations

from ..contracts import State
from .api import Model, Node, kind_of, nodes_of, ops, redirect, shape_of


def _shift_register(read: Node, write: Node) -> tuple[Node, int] | None:
    """If a state keeps the last few frames of a tensor, return that tensor's node and the number of earlier frames."""
    joined = write.input_value(0).get_node()
    if joined.get_type_name() != "Concat" or joined.get_input_size() != 2:
        return None
    kept, fresh = joined.input_values()
    if not kept.get_node().get_input_size() or kept.get_node().input_value(0).get_node().get_name() != read.get_name():
        return None
    return fresh.get_node(), (shape_of(kept) or [0])[-1] // (shape_of(fresh) or [1])[-1]


def _holds(model: Model, pairs: list[tuple[Node, Node]]) -> list[int]:
    """Return, for each state, how many runs to keep it at zero.

    The first runs of an utterance only fill the splice buffers. Kaldi starts a recurrence at the first frame that it
    can compute, so a recurrent state must not pick up what those runs give.
    """
    nodes = model.get_ordered_ops()
    upstream: dict[str, set[int]] = {read.get_name(): {index} for index, (read, _) in enumerate(pairs)}
    for node in nodes:
        sources = (upstream[value.get_node().get_name()] for value in node.input_values())
        upstream.setdefault(node.get_name(), set().union(*sources))
    registers = [_shift_register(read, write) for read, write in pairs]
    feeding = [register[0] if register else write for register, (_, write) in zip(registers, pairs)]
    needs = [set(upstream[node.get_name()]) for node in feeding]
    for _ in pairs:
        needs = [direct.union(*(needs[index] for index in direct)) for direct in needs]

    buffers = {
        pairs[i][0].get_name(): register for i, register in enumerate(registers) if register and i not in needs[i]
    }
    ready = {node.get_name(): 0 for node in nodes}
    for _ in range(len(pairs) + 1):
        for node in nodes:
            if (name := node.get_name()) in buffers:
                ready[name] = ready[buffers[name][0].get_name()] + buffers[name][1]
            elif node.get_type_name() != "ReadValue":
                ready[name] = max((ready[value.get_node().get_name()] for value in node.input_values()), default=0)
    return [ready[node.get_name()] if index in needs[index] else 0 for index, node in enumerate(feeding)]


def expose(model: Model, *, spliced: bool = True) -> list[State]:
    """Make each state an input and an output. Return their names, and the runs to hold each at zero.

    Only a model that may be Kaldi's, with its `spliced` frames, has any such runs.
    """
    reads = list(nodes_of(model, "ReadValue"))
    writes = {sink.get_attributes()["variable_id"]: sink for sink in model.get_sinks()}
    pairs = [(read, writes[read.get_attributes()["variable_id"]]) for read in reads]
    if not pairs:
        return []
    states: list[State] = []
    for index, (read, hold) in enumerate(zip(reads, _holds(model, pairs) if spliced else [0] * len(reads))):
        name, shape = f"state_{index}", [max(size, 1) for size in shape_of(read.output(0)) or []]
        parameter = ops.parameter(shape, read.get_element_type(), name=name)
        redirect(read.output(0), parameter)
        parameter.output(0).get_tensor().set_names({name})
        model.add_parameters([parameter])
        states.append({"input": name, "output": f"{name}_next", "hold": hold})
    for state, (_, write) in zip(states, pairs):
        value = write.input_value(0)
        if any(kind_of(consumer) == "Result" for consumer in value.get_target_inputs()):
            value = ops.reshape(value, [-1, *(shape_of(value) or [1])[1:]], False).output(0)  # A tensor of its own.
        value.get_tensor().set_names({state["output"]})
        model.add_results([ops.result(value, name=f"{state['output']}/sink_port_0")])
        model.remove_sink(write)
    for variable in model.get_variables():
        model.remove_variable(variable)
    model.validate_nodes_and_infer_types()
    return states
