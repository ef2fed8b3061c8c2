"""Makes a TorchScript module a plain graph from tensors to tensors."""

import re
from typing import Any

import torch

from ...contracts import Layer, Role, TouchesFiles
from ..failures import KeepsState, NeedsTorchExport, NoSuchName
from .failures import ExportedInTraining
from .graph import Input, named

_PACKING = ("prim::TupleConstruct", "prim::ListConstruct")
_SHAPES = ("size", "dim", "len", "numel", "device", "dtype")
_ON_FILES = ("aten::save", "aten::from_file", "debugprims::load_tensor")
_TRAINING = {"aten::dropout": 2, "aten::dropout_": 2, "aten::feature_dropout": 2, "aten::batch_norm": 5}
"""The place of the argument that puts each of these operations in training mode."""


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Value) and value.type().kind() == "TensorType"


def _unpacked(value: Any) -> Any:
    """Return the tuples, lists and dicts that the graph builds, as Python's own."""
    node = value.node()
    items = list(node.inputs())
    if node.kind() in _PACKING:
        return [_unpacked(item) for item in items]
    if node.kind() == "prim::DictConstruct":
        return {key.toIValue(): _unpacked(item) for key, item in zip(items[::2], items[1::2])}
    return value


def _trains(node: Any) -> bool:
    if (place := _TRAINING.get(node.kind())) is None or node.inputsAt(place).toIValue() is not True:
        return False
    other = node.inputsAt(place - 2 if node.kind() == "aten::batch_norm" else 1)  # The running mean, or the rate.
    return other.type().kind() != "NoneType" and (_is_tensor(other) or bool(other.toIValue()))


def _read(node: Any) -> list[Any]:
    """Return a node's inputs, with what its branches and its loop's body take from outside."""
    inner = (nested for block in node.blocks() for nested in (*block.nodes(), block.returnNode()))
    return [*node.inputs(), *(value for nested in inner for value in _read(nested))]


def _changes(value: Any) -> bool:
    """Tell whether an operation writes to the value."""
    kinds = (use.user.kind() for use in value.uses() if use.offset == 0)
    return any(kind == "prim::SetAttr" or re.search("[^_]_$", kind) for kind in kinds)


def _build_in(graph: Any, value: Any, attribute: Any) -> None:
    """Freezing leaves any attribute that might be changed, even one that is only put into a list."""
    if _changes(value):
        raise KeepsState()
    if not isinstance(attribute, torch.jit.ScriptModule):
        with graph.insert_point_guard(next(iter(graph.nodes()))):
            value.replaceAllUsesWith(graph.insertConstant(attribute.detach() if _is_tensor(value) else attribute))
    for node in [use.user for use in value.uses()]:
        if node.kind() != "prim::GetAttr":
            raise KeepsState()
        _build_in(graph, node.output(), getattr(attribute, node.s("name")))
        node.destroy()


class Script:
    def __init__(self, module: Any) -> None:
        for kind in _ON_FILES:  # The host has searched the code's text, in which a name can be disguised.
            if module.inlined_graph.findAllNodes(kind):
                raise TouchesFiles(kind)
        self._whole = module._apply(lambda tensor: tensor.float() if tensor.dtype == torch.bfloat16 else tensor)
        halves = {tensor.dtype for tensor in module.parameters()} == {torch.float16}
        if training := next(filter(_trains, module.inlined_graph.nodes()), None):
            raise ExportedInTraining(training.output().debugName())
        traced = [value.type() if _is_tensor(value) else None for value in module.graph.inputs()][1:]
        for value in (value for value in module.graph.inputs() if _is_tensor(value)):
            value.setType(torch.TensorType.get())  # So that freezing folds no size.
        frozen = torch.jit.freeze(module, optimize_numerics=False) if hasattr(module, "training") else module
        self._graph = graph = frozen.inlined_graph
        _build_in(graph, next(graph.inputs()), module)
        graph.eraseInput(0)
        arguments = module.forward.schema.arguments[1:]
        self.inputs: dict[str, Input] = {}
        self._values = {value.debugName(): value for node in graph.nodes() for value in node.outputs()}
        for index, (value, argument) in reversed(list(enumerate(zip(graph.inputs(), arguments)))):
            if argument.has_default_value() and not _is_tensor(value):
                with graph.insert_point_guard(next(iter(graph.nodes()))):
                    value.replaceAllUsesWith(graph.insertConstant(argument.default_value))
                graph.eraseInput(index)
                continue
            name = re.sub(r"\.\d+$", "", argument.name)
            if value.type().kind() in ("TupleType", "ListType", "DictType"):
                raise NeedsTorchExport(
                    f"The model takes {name} as {value.type()}, and a blob takes only tensors. torch.export makes "
                    "an input of each: export the model with it,"
                )
            example = traced[index]
            dtype = (example and example.dtype()) or (torch.float16 if halves else torch.float32)
            dtype = torch.float32 if dtype == torch.bfloat16 else dtype
            self.inputs = {name: Input(dtype, None, example and example.sizes())} | self.inputs
            self._values[name] = value
        self._end_at(named(_unpacked(next(graph.outputs())), _is_tensor))

    def _end_at(self, ends: dict[str, Any]) -> None:
        graph = self._graph
        self._values |= ends
        self.outputs = list(ends)
        graph.eraseOutput(0)
        packed = graph.appendNode(graph.create("prim::TupleConstruct", list(ends.values()))).output()
        graph.registerOutput(packed.setType(torch.TupleType([value.type() for value in ends.values()])))

    def _value(self, name: str, option: str) -> Any:
        if not _is_tensor(value := self._values.get(name)):
            raise NoSuchName(name, option, list(self.inputs))
        return value

    def cut(self, inputs: list[str], outputs: list[str]) -> None:
        graph, ends = self._graph, {name: self._value(name, "output") for name in outputs or self.outputs}
        values = {name: self._values[name] for name in self.inputs}
        self._end_at(ends)
        for name in (name for name in inputs if name not in values):
            values[name] = graph.addInput().setType(torch.TensorType.get())
            self._value(name, "input").replaceAllUsesWith(values[name])
            self.inputs[name] = Input(torch.float32, None, None)
        torch._C._jit_pass_dce(graph)
        for index, (name, value) in reversed(list(enumerate(values.items()))):
            if not value.uses():
                graph.eraseInput(index)
                del self.inputs[name]
        self._whole = None

    def run(self, tensors: list[Any]) -> list[Any]:
        self._whole = self.convertible() if self._whole is None else self._whole
        with torch.jit.optimized_execution(False):
            return list(named(self._whole(*tensors)).values())

    def convertible(self) -> Any:
        return torch._C._create_function_from_graph("forward", self._graph.copy())

    def layers(self) -> list[Layer]:
        ends = {name: self._values[name].debugName() for name in self.outputs}
        starts = {self._values[name].debugName(): name for name in self.inputs}
        layers: list[Layer] = []
        for node in list(self._graph.nodes())[:-1]:
            outputs, kind = [value.debugName() for value in node.outputs()], node.kind().partition("::")[2]
            inputs = [starts.get(value.debugName(), value.debugName()) for value in _read(node)]
            role: Role = "shape" if kind in _SHAPES else "data" if all(map(_is_tensor, node.outputs())) else "bundle"
            outputs += [name for name, end in ends.items() if end in outputs]
            layers.append(
                Layer(name=outputs[0] if outputs else kind, kind=kind, inputs=inputs, outputs=outputs, role=role)
            )
        return layers
