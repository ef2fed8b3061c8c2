"""Makes a program from torch.export a plain graph from tensors to tensors."""

from typing import Any

import torch
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder
from torch.utils import _pytree as pytree

from ...base.walking import reached
from ...contracts import Layer, Role
from ..failures import KeepsState, NoSuchName
from .failures import ExportedInTraining
from .graph import Input, named


def _is_tensor(node: Any) -> bool:
    return isinstance(node, torch.fx.Node) and torch.is_tensor(node.meta.get("val"))


def _input(node: Any) -> Input:
    value = node.meta["val"]
    hints = [size if isinstance(size, int) else size.node.hint for size in value.shape]
    shape = [size if isinstance(size, int) else -1 for size in value.shape]
    return Input(value.dtype, shape, None if None in hints else [int(size) for size in hints])


def _trains(node: Any) -> bool:
    """Tell whether a node is a dropout or a batch normalisation that still does what it does in training."""
    if not (schema := getattr(node.target, "_schema", None)):
        return False
    passed = dict(zip((argument.name for argument in schema.arguments), node.args), **node.kwargs)
    return bool((passed.get("train") and passed.get("p")) or (passed.get("training") and passed.get("running_mean")))


def _writes(node: Any) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


def _functional(program: Any) -> Any:
    """Remove the operations that work in place. A buffer may be overwritten, but not carry a value to the next run."""
    program = program.run_decompositions({})
    signature = program.graph_signature
    changed = set(signature.buffers_to_mutate.values())
    for node in program.graph.find_nodes(op="placeholder"):
        overwrites = (user.target is torch.ops.aten.copy.default and user.args[1] is not node for user in node.users)
        if signature.inputs_to_buffers.get(node.name) in changed and not all(overwrites):
            raise KeepsState()
    return program


def _without_bfloat16(module: Any) -> None:
    def widened(value: Any) -> Any:
        if torch.is_tensor(value) and value.dtype == torch.bfloat16:
            return value.float()
        return torch.float32 if value is torch.bfloat16 else value

    module._apply(widened)
    for node in module.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), widened)
        if "val" in node.meta:
            node.meta["val"] = pytree.tree_map(widened, node.meta["val"])
        if node.op == "get_attr":  # A constant is neither a parameter nor a buffer.
            path, _, name = node.target.rpartition(".")
            owner = module.get_submodule(path)
            setattr(owner, name, widened(getattr(owner, name)))


class Program:
    """OpenVINO applies a write through a view twice, so only `as_it_is` keeps the operations that work in place."""

    def __init__(self, program: Any, *, as_it_is: bool = False) -> None:
        if training := next(filter(_trains, program.graph.nodes), None):
            raise ExportedInTraining(training.name)
        if functional := not as_it_is and any(map(_writes, program.graph.nodes)):
            program = _functional(program)
        self._module = program.module(check_guards=False)
        self._graph = graph = self._module.graph
        graph.set_codegen(torch.fx.graph.CodeGen())
        self._module._forward_pre_hooks.clear()
        _without_bfloat16(self._module)
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default) if functional else ():
            node.replace_all_uses_with(node.args[1])  # It writes an input back, and OpenVINO would drop that output.
            graph.erase_node(node)
        for node in graph.find_nodes(op="placeholder"):
            if not _is_tensor(node) and not node.users:  # Export has built a number's value into the graph.
                graph.erase_node(node)
        ends = pytree.tree_leaves(graph.output_node().args)
        self._ends = named(pytree.tree_unflatten(ends, program.call_spec.out_spec), _is_tensor)
        self._settle()

    def _settle(self) -> None:
        self._graph.output_node().args = (tuple(self._ends.values()),)
        self._module.recompile()
        self.inputs = {node.name: _input(node) for node in self._graph.find_nodes(op="placeholder")}
        self.outputs = list(self._ends)

    def _node(self, name: str, option: str) -> Any:
        tensors = {node.name: node for node in self._graph.nodes if _is_tensor(node)} | self._ends
        if name not in tensors:
            raise NoSuchName(name, option, list(self.inputs))
        return tensors[name]

    def cut(self, inputs: list[str], outputs: list[str]) -> None:
        starts = [self._node(name, "input") for name in inputs]
        self._ends = {name: self._node(name, "output") for name in outputs} or self._ends
        needed = reached(self._ends.values(), lambda node: [] if node in starts else node.all_input_nodes)
        self._graph.output_node().args = (tuple(self._ends.values()),)
        for node in reversed(list(self._graph.nodes)):
            if node in starts and node.op != "placeholder":
                node.op, node.target, node.args, node.kwargs = "placeholder", node.name, (), {}
                next(iter(self._graph.nodes)).prepend(node)
            elif node not in needed and node.op != "output":
                self._graph.erase_node(node)
        self._settle()

    def run(self, tensors: list[Any]) -> list[Any]:
        return list(self._module(*tensors))

    def convertible(self) -> Any:
        return TorchFXPythonDecoder(self._module)

    def layers(self) -> list[Layer]:
        layers: list[Layer] = []
        for node in (node for node in self._graph.nodes if node.op == "call_function"):
            kind = str(getattr(node.target, "__name__", node.target)).partition(".")[0]
            inputs = [earlier.name for earlier in node.all_input_nodes]
            outputs = [node.name, *(name for name, end in self._ends.items() if end is node)]
            is_list = isinstance(node.meta.get("val"), (list, tuple))
            role: Role = "data" if _is_tensor(node) else "bundle" if is_list else "shape"
            layers.append(Layer(name=node.name, kind=kind, inputs=inputs, outputs=outputs, role=role))
        return layers
