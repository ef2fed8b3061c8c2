"""Makes a failing graph as small as it can be while it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.random_graphs.graph import Case
from benchmarks.random_graphs.reference import Unfit


def _smaller(case: Case) -> Iterator[Case]:
    values = case.values()
    made = [name for node in case.nodes for name in node.output if values[name].array.dtype.kind != "u"]
    yield from (replace(case, outputs=[name]) for name in made if [name] != case.outputs)
    if case.settings:
        yield replace(case, settings={})
    for node in reversed(case.nodes):  # Its results become inputs.
        if not set(node.output) & set(case.outputs) and all(values[name].array.ndim for name in node.output):
            arrays = {name: values[name].array for name in node.output}
            arrays = {n: a.astype(np.float16).astype(a.dtype) if a.dtype.kind == "f" else a for n, a in arrays.items()}
            yield replace(case, nodes=[other for other in case.nodes if other is not node], inputs=case.inputs | arrays)
    if len(case.outputs) > 2:
        yield from (replace(case, outputs=[other for other in case.outputs if other != name]) for name in case.outputs)
    for key in case.settings if len(case.settings) > 1 else ():
        yield replace(case, settings={other: value for other, value in case.settings.items() if other != key})


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    def still_fails(candidate: Case) -> bool:
        try:
            return fails(candidate)
        except Unfit:
            return False

    while smaller := next(filter(still_fails, map(Case.pruned, _smaller(case))), None):
        case = smaller
    return case
